// What the planner is given: operations in program order, and the memory that
// they touch.

#ifndef STREAMLAB_COMMON_PLAN_PROGRAM_H_
#define STREAMLAB_COMMON_PLAN_PROGRAM_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/timeline/simulator.h"

namespace streamlab::plan {

// One allocation. Each stream has a pool of its own, as in PyTorch: a block
// comes from the pool of its first operation's stream, and goes back to it.
struct Block {
  enum class Lifetime {
    kExternal,   // Exists before the program, and after it.
    kTemporary,  // Allocated by its first operation, and dead after its last.
    kResult,     // Allocated likewise, and never released.
  };

  int64_t bytes = 0;
  Lifetime lifetime = Lifetime::kExternal;
};

// The bytes [begin, end) of a block.
struct Access {
  int block = 0;
  int64_t begin = 0;
  int64_t end = 0;
  bool writes = false;
};

struct Task {
  std::string name;
  std::vector<Access> accesses;
  // It may touch anything, so it keeps its order with every other task.
  bool opaque = false;
  SimulatedTask::Kind kind = SimulatedTask::Kind::kKernel;
  double alone_ns = 0;  // Its length with the card to itself.
  double share = 0;     // Of the card, from 0 to 1.
  // What a library keeps for each stream that runs such a task, as cuBLAS does.
  int64_t workspace_bytes = 0;
};

// A pool grows in segments, of one size for small blocks and one for the rest.
struct Segments {
  int64_t small_block_bytes = 0;  // The largest block that is small.
  int64_t small_bytes = 1;
  int64_t large_bytes = 1;
};

struct Program {
  std::vector<Block> blocks;
  std::vector<Task> tasks;
  Segments segments;
};

// Everything else in this folder takes a program that has passed this.
absl::Status Validate(const Program& program);

}  // namespace streamlab::plan

#endif  // STREAMLAB_COMMON_PLAN_PROGRAM_H_
