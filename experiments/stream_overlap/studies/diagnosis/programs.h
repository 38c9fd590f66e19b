// Small programs with known faults, each as it is and after its cure.

#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_DIAGNOSIS_PROGRAMS_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_DIAGNOSIS_PROGRAMS_H_

#include <string>
#include <variant>
#include <vector>

#include "common/schedule/schedule.h"
#include "kernels/kernels.h"

namespace streamlab {

// Tensors that each go up to the card, through a kernel and back.
struct Transfers {
  int tensors = 8;
  int mib = 16;                   // Of each.
  int repeats = 1;                // Of the kernel's arithmetic.
  Space source = Space::kPinned;  // With kDevice, there is no such copy.
  Space target = Space::kPinned;
  // With a stream for each stage. Otherwise the host waits for each copy.
  bool pipelined = false;
};

// Rounds of a first kernel, then chains of kernels on side streams.
struct Rounds {
  int rounds = 1;
  SpinShape kernel;
  int branches = 0;
  int per_branch = 1;
  double pause_ms = 0;  // The host's own work before each round.
  // The rounds take turns on this many streams. Only for no branches.
  int streams = 1;
  bool reads_back = false;  // The host waits for a value after each round.
};

struct FaultyProgram {
  std::string name;
  std::string cure;  // A key of Diagnosis::what_if.
  std::variant<Transfers, Rounds> shape;
};

const std::vector<FaultyProgram>& FaultyPrograms();

// The cure "graph" changes how the schedule is run, and not the schedule.
Schedule MakeFaultyProgram(const FaultyProgram& program, bool cured,
                           bool small);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_DIAGNOSIS_PROGRAMS_H_
