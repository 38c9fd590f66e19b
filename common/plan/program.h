// A program is what the planner is given: operations in program order, and the
// memory that they touch.

#ifndef STREAMLAB_COMMON_PLAN_PROGRAM_H_
#define STREAMLAB_COMMON_PLAN_PROGRAM_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/timeline/simulator.h"

namespace streamlab::plan {

// A region is one allocation. Each stream has a pool of its own, as in PyTorch:
// a region comes from the pool of its first operation's stream, and goes back
// to it.
struct Region {
  enum class Lifetime {
    kExternal,   // It exists before the program, and after it.
    kTemporary,  // It lives from its first operation to its last.
    kResult,     // It lives from its first operation on.
  };

  int64_t bytes = 0;
  Lifetime lifetime = Lifetime::kExternal;
};

// An access reads or writes the bytes [begin, end) of a region.
struct Access {
  int region = 0;
  int64_t begin = 0;
  int64_t end = 0;
  bool writes = false;
};

// A task is one operation of a program.
struct Task {
  std::string name;
  std::vector<Access> accesses;
  // An opaque task may touch anything, so it keeps its order with every other
  // task.
  bool opaque = false;
  SimulatedTask::Kind kind = SimulatedTask::Kind::kKernel;
  double alone_ns = 0;  // This is its length with the card to itself.
  double share = 0;     // This is its share of the card, from 0 to 1.
  // A library keeps this much for each stream that runs such a task, as cuBLAS
  // does.
  int64_t workspace_bytes = 0;
};

// A pool grows in segments, of one size for small regions and one for the rest.
struct Segments {
  int64_t small_region_bytes = 0;  // A region up to this size is small.
  int64_t small_bytes = 1;
  int64_t large_bytes = 1;
};

struct Program {
  std::vector<Region> regions;
  std::vector<Task> tasks;
  Segments segments;
};

// Everything else in this folder takes a program that has passed this.
absl::Status Validate(const Program& program);

}  // namespace streamlab::plan

#endif  // STREAMLAB_COMMON_PLAN_PROGRAM_H_
