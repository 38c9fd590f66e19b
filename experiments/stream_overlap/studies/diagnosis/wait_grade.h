// Compares the waits between streams that a diagnosis inferred with those of
// the schedule that was traced.

#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_DIAGNOSIS_WAIT_GRADE_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_DIAGNOSIS_WAIT_GRADE_H_

#include "common/diagnosis/history/history.h"
#include "common/schedule/schedule.h"

namespace streamlab {

struct WaitGrade {
  int written = 0;   // The schedule's waits that order two of its operations.
  int found = 0;     // Those of them whose order the diagnosis has too.
  int inferred = 0;  // The diagnosis's waits.
  int right = 0;     // Those of them whose order the schedule has too.
};

// False, and adds nothing, unless the history has one operation for each of the
// schedule's.
bool AddWaitGrade(const Schedule& schedule, const diagnosis::History& history,
                  WaitGrade& grade);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_DIAGNOSIS_WAIT_GRADE_H_
