#include "experiments/stream_overlap/lib/candidate_calls.h"

#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "experiments/stream_overlap/lib/unused_kernels.h"
#include "kernels/spin.h"

namespace streamlab {
namespace {

constexpr size_t kBytes = CallContext::kBytes;

void Malloc(CallContext& s) { CUDA_CHECK(cudaMalloc(&s.allocation, kBytes)); }
void Free(CallContext& s) { CUDA_CHECK(cudaFree(s.allocation)); }
void MallocAsync(CallContext& s) {
  CUDA_CHECK(cudaMallocAsync(&s.allocation, kBytes, s.spare.get()));
}
void FreeAsync(CallContext& s) {
  CUDA_CHECK(cudaFreeAsync(s.allocation, s.spare.get()));
}
void MallocHost(CallContext& s) {
  CUDA_CHECK(cudaMallocHost(&s.allocation, kBytes));
}
void FreeHost(CallContext& s) { CUDA_CHECK(cudaFreeHost(s.allocation)); }
void Memset(CallContext& s) { CUDA_CHECK(cudaMemset(s.device, 0, kBytes)); }
void MemsetAsync(CallContext& s) {
  CUDA_CHECK(cudaMemsetAsync(s.device, 0, kBytes, s.spare.get()));
}

// A copy that follows the running kernel in its stream.
Call Copy(float* CallContext::* from, float* CallContext::* to) {
  return {.make = [=](CallContext& s) {
    CUDA_CHECK(cudaMemcpyAsync(s.*to, s.*from, kBytes, cudaMemcpyDefault,
                               s.busy.get()));
  }};
}

// A kernel that ends at once, on that stream or else the spare one.
Call LaunchOn(cudaStream_t stream = nullptr) {
  return {.make = [=](CallContext& s) {
    LaunchSpin({}, s.device, nullptr,
               stream != nullptr ? stream : s.spare.get());
  }};
}

void TakeUnusedKernel(CallContext& s) {
  static int used = 0;
  CHECK_LT(used, kUnusedKernels)
      << "every kernel has had its first launch; ask for fewer samples";
  s.kernel = UnusedKernel(used++);
}

// Under lazy loading, this leaves the card untouched until the launch.
void OpenModule(CallContext& s) {
  constexpr char kPtx[] =
      ".version 6.4\n.target sm_75\n.address_size 64\n.visible .entry "
      "nothing() { ret; }\n";
  CUDA_CHECK(cudaLibraryLoadData(&s.library, kPtx, nullptr, nullptr, 0, nullptr,
                                 nullptr, 0));
  cudaKernel_t kernel = nullptr;
  CUDA_CHECK(cudaLibraryGetKernel(&kernel, s.library, "nothing"));
  s.kernel = kernel;
}

void CloseModule(CallContext& s) { CUDA_CHECK(cudaLibraryUnload(s.library)); }

void LaunchKernel(CallContext& s) {
  CUDA_CHECK(cudaLaunchKernel(s.kernel, 1, 1, nullptr, 0, s.spare.get()));
}

CandidateCall FirstLaunch(const char* name, const Call& call) {
  Call warmed = call;
  warmed.before = [call](CallContext& s) {
    call.before(s);
    call.make(s);
  };
  return {name, call, "launch it once beforehand", warmed};
}

Call RecordEvent(unsigned flags) {
  return {
      .before =
          [=](CallContext& s) {
            CUDA_CHECK(cudaEventCreateWithFlags(&s.event, flags));
          },
      .make =
          [](CallContext& s) {
            CUDA_CHECK(cudaEventRecord(s.event, s.busy.get()));
          },
      .after = [](CallContext& s) { CUDA_CHECK(cudaEventDestroy(s.event)); }};
}

std::vector<CandidateCall> MakeCandidateCalls() {
  return {
      {"malloc",
       {.make = Malloc, .after = Free},
       "cudaMallocAsync",
       Call{.make = MallocAsync, .after = FreeAsync}},
      {"free",
       {.before = Malloc, .make = Free},
       "cudaFreeAsync",
       Call{.before = MallocAsync, .make = FreeAsync}},
      {"pinned_malloc",
       {.make = MallocHost, .after = FreeHost},
       "allocate beforehand"},
      {"pinned_free",
       {.before = MallocHost, .make = FreeHost},
       "keep it for reuse"},
      {"memset",
       {.make = Memset},
       "cudaMemsetAsync on a stream",
       Call{.make = MemsetAsync}},
      {"pageable_upload", Copy(&CallContext::pageable, &CallContext::device),
       "pinned memory", Copy(&CallContext::pinned, &CallContext::device)},
      {"pageable_download", Copy(&CallContext::device, &CallContext::pageable),
       "pinned memory", Copy(&CallContext::device, &CallContext::pinned)},
      {"default_stream", LaunchOn(cudaStreamLegacy), "a stream of its own",
       LaunchOn()},
      {.name = "default_nonblocking",
       .call = LaunchOn(cudaStreamLegacy),
       .cure = "a stream of its own",
       .blocking_streams = false},
      // What stream 0 means under nvcc's --default-stream=per-thread.
      {"default_per_thread", LaunchOn(cudaStreamPerThread),
       "a stream of its own"},
      FirstLaunch("first_launch", {TakeUnusedKernel, LaunchKernel}),
      FirstLaunch("first_in_module", {OpenModule, LaunchKernel, CloseModule}),
      {"timing_event", RecordEvent(cudaEventDefault), "cudaEventDisableTiming",
       RecordEvent(cudaEventDisableTiming)}};
}

}  // namespace

const std::vector<CandidateCall>& CandidateCalls() {
  static const absl::NoDestructor<std::vector<CandidateCall>> candidates(
      MakeCandidateCalls());
  return *candidates;
}

}  // namespace streamlab
