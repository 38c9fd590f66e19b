// The CUDA link is the Link that runs on a real card. It owns the prefetcher's
// streams, events and memory.

#ifndef STREAMLAB_COMMON_PREFETCH_CUDA_LINK_H_
#define STREAMLAB_COMMON_PREFETCH_CUDA_LINK_H_

#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/prefetch/link.h"
#include "common/prefetch/planner.h"

namespace streamlab::prefetch {

// A link to the calling thread's current device. It lives in other people's
// programs, so every CUDA error comes back as a status, and none aborts.
// `memory`, if given, is the device budget, and must outlive the link.
absl::StatusOr<std::unique_ptr<Link>> MakeCudaLink(const Limits& limits,
                                                   void* memory = nullptr);

// Makes `device` current, and lets this thread query events while another one
// captures a graph.
absl::Status AttachBackgroundThread(int device);

}  // namespace streamlab::prefetch

#endif  // STREAMLAB_COMMON_PREFETCH_CUDA_LINK_H_
