// Predicts when each task of a program runs.
//
// - A host thread issues its tasks in order, as a stream runs its own.
// - Kernels run side by side. While their shares add up to more than 1, all are
// slowed by that sum. Those of high priority are served first, and the rest
//   share what they leave.
// - Each direction of the bus has one engine, which takes copies as they become
//   ready. While both engines work, each has the rate `both`.

#ifndef STREAMLAB_COMMON_TIMELINE_SIMULATOR_H_
#define STREAMLAB_COMMON_TIMELINE_SIMULATOR_H_

#include <algorithm>
#include <cstdint>
#include <vector>

namespace streamlab {

// In GB/s, which is bytes in a nanosecond.
struct BusRates {
  bool operator==(const BusRates&) const = default;

  // The speed of a direction while the other is busy, as a share of its own.
  double SharedSpeed(bool upload) const {
    return std::min(1.0, both / (upload ? up : down));
  }

  double up = 0;
  double down = 0;
  double both = 0;  // Of each direction, while the other is busy.
};

struct SimulatedTask {
  enum class Kind : uint8_t {
    kHostWait,  // Has no stream. Its thread stops until its sources have ended.
    kKernel,
    kUpload,
    kDownload,
  };

  Kind kind = Kind::kKernel;
  int32_t thread = 0;  // Both are numbered from 0.
  int32_t stream = 0;
  float host_ns = 0;     // The thread's work before it issues the task.
  float latency_ns = 0;  // The least time from its issue to its start.
  float gap_ns = 0;      // The least from the end of what it waits for.
  float alone_ns = 0;    // Its length with the card to itself.
  float share = 0;       // Of a kernel: from 0 to 1.
  bool high_priority = false;
};

struct SimulatedProgram {
  // `task` starts after `source`, an earlier task, has ended.
  struct Wait {
    int32_t task;
    int32_t source;
  };

  std::vector<SimulatedTask> tasks;
  std::vector<Wait> waits;
  BusRates bus = {1, 1, 1};  // Only their ratios matter.
};

struct Simulation {
  struct Times {
    double start_ns = 0;  // For a host wait, when its thread reached it.
    double end_ns = 0;
  };

  std::vector<Times> tasks;
  double end_ns = 0;  // Every thread starts at 0.
};

// Takes O(n log n) time in the tasks and waits.
Simulation Simulate(const SimulatedProgram& program);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TIMELINE_SIMULATOR_H_
