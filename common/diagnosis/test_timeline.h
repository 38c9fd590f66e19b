// Makes up the timeline of a program, for tests. It shares no code with the
// simulator: each call takes 5 us, and kernels never slow each other.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_TEST_TIMELINE_H_
#define STREAMLAB_COMMON_DIAGNOSIS_TEST_TIMELINE_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string_view>
#include <utility>

#include "common/timeline/timeline.h"

namespace streamlab {

class TestProgram {
 public:
  static constexpr int64_t kPinnedGbPerS = 20;
  static constexpr int64_t kPageableGbPerS = 4;

  // Three marked steps, each of which ends by waiting for the device.
  static Timeline Trace(const std::function<void(TestProgram&)>& step) {
    TestProgram program;
    for (int count = 0; count < 3; ++count) {
      const int64_t start_ns = program.now_ns_;
      step(program);
      program.SyncDevice();
      program.timeline_.steps.push_back({start_ns, program.now_ns_});
    }
    program.timeline_.Sort();
    return std::move(program.timeline_);
  }

  void Kernel(int32_t stream, int64_t us, float share = 0.01F) {
    Issue("cudaLaunchKernel", us * 1000,
          {.stream = stream, .name = Name("kernel"), .share = share});
  }
  // A launch that takes `stall_us` before it issues its kernel.
  void SlowKernel(std::string_view name, int64_t us, int64_t stall_us) {
    Work(stall_us);
    Issue("cudaLaunchKernel", us * 1000, {.stream = 1, .name = Name(name)});
    timeline_.calls.back().start_ns -= stall_us * 1000;
  }
  void Communicate(int32_t stream, int64_t us) {
    Issue("cudaLaunchKernel", us * 1000,
          {.stream = stream,
           .name = Name("nccl"),
           .share = 1,
           .communicates = true});
  }
  // Pages move for the last `us` of a stream's work.
  void Migrate(int32_t stream, int64_t us, int64_t bytes) {
    timeline_.operations.push_back(
        {{free_ns_[stream] - us * 1000, free_ns_[stream]},
         0,
         bytes,
         0,
         Name("migration"),
         0,
         DeviceOperation::Kind::kMigration});
  }
  void Upload(int32_t stream, int64_t bytes, bool pageable = false) {
    Copy(DeviceOperation::Kind::kUpload, stream, bytes, pageable);
  }
  void Download(int32_t stream, int64_t bytes, bool pageable = false) {
    Copy(DeviceOperation::Kind::kDownload, stream, bytes, pageable);
  }

  // Returns the event.
  int64_t Record(int32_t stream) {
    Call("cudaEventRecord");
    return free_ns_[stream];
  }
  void Wait(int32_t stream, int64_t event) {
    Call("cudaStreamWaitEvent");
    Hold(stream, event);
  }
  // Holds a stream up with no call, as a shared connection does.
  void Hold(int32_t stream, int64_t until_ns) {
    free_ns_[stream] = std::max(free_ns_[stream], until_ns);
  }
  int64_t EndNs(int32_t stream) { return free_ns_[stream]; }

  void SyncEvent(int64_t event) { Call("cudaEventSynchronize", event); }
  void SyncStream(int32_t stream) {
    Call("cudaStreamSynchronize", free_ns_[stream]);
  }
  void SyncDevice() { Call("cudaDeviceSynchronize", last_end_ns_); }
  void Free() { Call("cudaFree", last_end_ns_); }
  void Allocate() { Call("cudaMalloc"); }
  // A call that waits for the card, and then takes `us` more.
  void SlowCall(std::string_view name, int64_t us) {
    Call(name, std::max(now_ns_, last_end_ns_) + us * 1000);
  }
  void Work(int64_t us) { now_ns_ += us * 1000; }

  void Within(HostRange::Kind kind, std::string_view name,
              std::string_view source, const std::function<void()>& body) {
    const int64_t start_ns = now_ns_;
    body();
    timeline_.ranges.push_back(
        {{start_ns, now_ns_ - 1}, 0, Name(name), Name(source), kind});
  }

 private:
  static constexpr int64_t kCallNs = 5000;
  static constexpr int64_t kGapNs = 1000;

  NameId Name(std::string_view name) { return timeline_.names.Add(name); }

  void Call(std::string_view name, int64_t until_ns = 0) {
    const int64_t start_ns = now_ns_;
    now_ns_ = std::max(now_ns_ + kCallNs, until_ns + kGapNs);
    timeline_.calls.push_back(
        {{start_ns, now_ns_}, ++correlation_, 0, Name(name), KindOfCall(name)});
  }

  // Returns the operation's end.
  int64_t Issue(std::string_view call, int64_t length_ns,
                DeviceOperation operation) {
    const int32_t stream = operation.stream;
    Hold(stream, stream == kDefaultStreamId ? last_end_ns_
                                            : free_ns_[kDefaultStreamId]);
    operation.start_ns = std::max(now_ns_ + kCallNs, free_ns_[stream] + kGapNs);
    operation.end_ns = free_ns_[stream] = operation.start_ns + length_ns;
    last_end_ns_ = std::max(last_end_ns_, operation.end_ns);
    Call(call, operation.pageable ? operation.end_ns : 0);
    operation.correlation = correlation_;
    timeline_.operations.push_back(operation);
    return operation.end_ns;
  }

  void Copy(DeviceOperation::Kind kind, int32_t stream, int64_t bytes,
            bool pageable) {
    Hold(stream, engines_free_ns_[kind]);
    engines_free_ns_[kind] =
        Issue("cudaMemcpyAsync",
              kGapNs + bytes / (pageable ? kPageableGbPerS : kPinnedGbPerS),
              {.bytes = bytes,
               .stream = stream,
               .name = Name("copy"),
               .kind = kind,
               .pageable = pageable});
  }

  Timeline timeline_ = {.compiled = true};
  int64_t now_ns_ = 1'000'000;
  int64_t last_end_ns_ = 0;
  int64_t correlation_ = 0;
  std::map<int32_t, int64_t> free_ns_;  // By stream.
  std::map<DeviceOperation::Kind, int64_t> engines_free_ns_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_DIAGNOSIS_TEST_TIMELINE_H_
