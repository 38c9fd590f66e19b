#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_DISTURBANCE_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_DISTURBANCE_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/results/records.h"

namespace streamlab {

// What else happened to the card while a point was measured. Samples are
// interleaved, so it touches all of the point's cases.
class Disturbance {
 public:
  // True at most ten times a second, since asking the card takes time.
  bool IsDue();

  void NoteThrottling(const std::vector<std::string>& causes);
  void NoteOthers(std::optional<int> processes);

  // Gives a timed case the label `disturbed`, if there was anything.
  void Mark(Case& result) const;

 private:
  double due_ms_ = 0;
  std::set<std::string> throttling_;
  int others_ = 0;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_DISTURBANCE_H_
