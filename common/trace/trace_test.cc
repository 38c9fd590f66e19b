#include "common/trace/trace.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "common/cuda/card/bare_kernels.h"
#include "common/cuda/device.h"
#include "common/cuda/owners.h"
#include "common/testing/support.h"
#include "common/trace/processes.h"
#include "common/trace/summary.h"

namespace streamlab {
namespace {

TEST(TraceGpu, SeesEachCopyOnceAndNoOverlapOnOneStream) {
  constexpr int64_t kBytes = 1 << 24;
  ASSERT_OK(StartTracing());
  ASSERT_OK(OpenDevice(0));
  const PinnedBuffer host = PinnedBuffer::Allocate(kBytes).value();
  const DeviceBuffer device = AllocateDevice(kBytes).value();
  const Stream stream = MakeStream();
  CUDA_CHECK(cudaMemcpyAsync(device.get(), host.get(), kBytes,
                             cudaMemcpyDefault, stream.get()));
  CUDA_CHECK(cudaMemcpyAsync(host.get(), device.get(), kBytes,
                             cudaMemcpyDefault, stream.get()));

  const TraceSummary summary =
      Summarize({}, TakeRecordedTrace(), /*with_timeline=*/true);
  EXPECT_THAT(summary.timeline,
              testing::ElementsAre(testing::Field(&Span::kind, "upload"),
                                   testing::Field(&Span::kind, "download")));
  EXPECT_EQ(summary.metrics.at("overlap_fraction"), 0);
  EXPECT_EQ(summary.metrics.at("dropped_records"), 0);
  EXPECT_TRUE(TakeRecordedTrace().processes.at(0).operations.empty());
}

TEST(TraceGpu, TiesEachOperationToItsCallOnTheHostsClock) {
  constexpr int64_t kBytes = 1 << 20;
  ASSERT_OK(StartTracing());
  ASSERT_OK(OpenDevice(0));
  const std::vector<char> pageable(kBytes);
  const DeviceBuffer device = AllocateDevice(kBytes).value();
  const Stream stream = MakeStream();
  LaunchEmptyKernel(stream.get());
  TakeRecordedTrace();

  const int64_t before_ns = TraceClockNs();
  CUDA_CHECK(cudaMemsetAsync(device.get(), 0, kBytes, stream.get()));
  CUDA_CHECK(cudaMemcpyAsync(device.get(), pageable.data(), kBytes,
                             cudaMemcpyDefault, stream.get()));
  LaunchEmptyKernel(stream.get());
  CUDA_CHECK(cudaStreamSynchronize(stream.get()));
  const int64_t after_ns = TraceClockNs();

  const Timeline timeline = JoinProcesses(TakeRecordedTrace());
  std::vector<std::string> names;
  for (const int32_t index : FindLaunchCalls(timeline)) {
    ASSERT_NE(index, kNoIndex);
    names.push_back(timeline.names[timeline.calls[index].name]);
    EXPECT_GT(timeline.calls[index].start_ns, before_ns - 5000);
    EXPECT_LT(timeline.calls[index].end_ns, after_ns + 5000);
  }
  ASSERT_THAT(names, testing::ElementsAre("cudaMemsetAsync", "cudaMemcpyAsync",
                                          "cudaLaunchKernel"));
  EXPECT_EQ(timeline.operations[0].kind, DeviceOperation::Kind::kMemset);
  EXPECT_EQ(timeline.operations[1].bytes, kBytes);
  EXPECT_TRUE(timeline.operations[1].pageable);
  EXPECT_GT(timeline.operations[2].share, 0);
  EXPECT_EQ(std::ranges::count(timeline.calls, HostCall::Kind::kStreamSync,
                               &HostCall::kind),
            1);
}

// A forced flush makes one of these graphs fault.
TEST(TraceGpu, SeesEveryKernelOfOneBranchedGraphAfterAnother) {
  constexpr int kKernels = 12;
  ASSERT_OK(StartTracing());
  ASSERT_OK(OpenDevice(0));
  const Stream trunk = MakeStream();
  std::vector<Stream> branches(kKernels / 2);
  std::ranges::generate(branches, MakeStream);
  const Event marker = MakeEvent();
  const auto order = [&](const Stream& first, const Stream& second) {
    CUDA_CHECK(cudaEventRecord(marker.get(), first.get()));
    CUDA_CHECK(cudaStreamWaitEvent(second.get(), marker.get()));
  };
  for (int round = 0; round < 100; ++round) {
    const GraphExec graph = CaptureGraph(trunk.get(), [&] {
      for (const Stream& branch : branches) order(trunk, branch);
      for (int i = 0; i < kKernels; ++i) {
        LaunchEmptyKernel(branches[i % branches.size()].get());
      }
      for (const Stream& branch : branches) order(branch, trunk);
    });
    for (const int launches : {1, 2}) {
      for (int i = 0; i < launches; ++i) {
        CUDA_CHECK(cudaGraphLaunch(graph.get(), trunk.get()));
        CUDA_CHECK(cudaStreamSynchronize(trunk.get()));
      }
      const Trace trace = TakeRecordedTrace();
      ASSERT_EQ(std::ssize(trace.processes.at(0).operations),
                launches * kKernels)
          << round;
      ASSERT_EQ(trace.dropped, 0) << round;
    }
  }
}

}  // namespace
}  // namespace streamlab
