// The posted arrangement: each step starts a thread to upload the next tensor,
// one to compute this one, and one to download the last.

#ifndef STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_THREE_THREADS_H_
#define STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_THREE_THREADS_H_

#include <array>
#include <cstdint>
#include <functional>
#include <thread>

#include "experiments/async_prefetch/lib/tensors.h"

namespace streamlab {

enum class ThreadRole { kUpload, kCompute, kDownload };

inline constexpr int kThreadsPerStep = 3;

// For `visits` visits, steps go from 0 to `visits` + 1. Each thread that has a
// visit calls `work` on the caller's device.
std::array<std::jthread, kThreadsPerStep> StartStep(
    int64_t step, int64_t visits,
    const std::function<void(ThreadRole, int64_t visit)>& work);

// That arrangement in fixed slots, and free of races. A step ends only when all
// three streams have, so that none takes a tensor from another too soon.
PlainJob ThreeThreads(const Job& job, const NamedBuffers& buffers);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_THREE_THREADS_H_
