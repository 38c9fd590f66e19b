// CUDA calls that are said to stop streams from overlapping, and their cures.

#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_CANDIDATE_CALLS_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_CANDIDATE_CALLS_H_

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/cuda/owners.h"

namespace streamlab {

// What a call may use. When it is made, `busy` is running a kernel.
struct CallContext {
  static constexpr size_t kBytes = 4 << 20;  // Of each buffer and allocation.

  Stream busy;
  Stream next;   // Gets the second kernel, after the call.
  Stream spare;  // Gets nothing else.
  float* device = nullptr;
  float* pinned = nullptr;
  float* pageable = nullptr;

  // What a call's set-up leaves for it, or it leaves for its clean-up.
  void* allocation = nullptr;
  const void* kernel = nullptr;
  cudaLibrary_t library = nullptr;
  cudaEvent_t event = nullptr;
};

// `before` and `after` run on an idle card, outside the clock.
struct Call {
  using Action = std::function<void(CallContext&)>;

  Action before = [](CallContext&) {};
  Action make = [](CallContext&) {};
  Action after = [](CallContext&) {};
};

struct CandidateCall {
  std::string name;
  Call call;
  std::string cure;
  std::optional<Call> cured;  // None if the cure is to leave the call out.
  // Whether the context has cudaStreamCreate's streams, or non-blocking ones.
  bool blocking_streams = true;
};

const std::vector<CandidateCall>& CandidateCalls();

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_LIB_CANDIDATE_CALLS_H_
