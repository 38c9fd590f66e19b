#include "common/timeline/timeline.h"

#include <vector>

#include "gtest/gtest.h"

namespace streamlab {
namespace {

TEST(TimelineTest, KnowsACallByAnyOfItsNames) {
  using enum HostCall::Kind;
  const auto kind = [](const char* name) {
    return KindOfCall(PlainCallName(name));
  };
  EXPECT_EQ(kind("cudaMemcpy_ptds_v7000"), kBlockingCopy);
  EXPECT_EQ(kind("cuMemcpyDtoH_v2"), kBlockingCopy);
  EXPECT_EQ(kind("cudaMemcpy2DAsync"), kOther);
  EXPECT_EQ(kind("cudaEventRecordWithFlags"), kRecord);
  EXPECT_EQ(kind("cuCtxSynchronize"), kDeviceSync);
  EXPECT_EQ(kind("cudaFreeHost"), kFree);
  EXPECT_EQ(kind("cudaFreeAsync"), kOther);
  EXPECT_EQ(kind("INVALID"), kOther);
}

TEST(TimelineTest, MatchesOperationsWithCalls) {
  Timeline timeline;
  timeline.calls = {{{0, 9}, 5}, {{1, 8}, 5}, {{10, 11}, 0}, {{12, 13}, 3}};
  timeline.operations = {
      {{20, 21}, 3}, {{22, 23}, 5}, {{24, 25}, 0}, {{26, 27}, 4}};
  EXPECT_EQ(FindLaunchCalls(timeline), (std::vector{3, 0, kNoIndex, kNoIndex}));
}

TEST(TimelineTest, BusyTimeIsAUnionWithinTheWindow) {
  Timeline timeline;
  timeline.operations = {
      {{30, 50}}, {{0, 20}}, {{5, 10}}, {{15, 25}}, {{60, 70}}};
  timeline.Sort();
  EXPECT_EQ(timeline.Span(), (Period{0, 70}));
  EXPECT_EQ(BusyNs(timeline, {2, 40}, [](const auto&) { return true; }), 33);
}

TEST(IsCommunicationKernel, GoesByTheFunctionAndItsNamespace) {
  for (const char* name :
       {"ncclDevKernel_SendRecv(ncclDevComm*)",
        "void deep_ep::intranode::dispatch<8>(int4*)",
        "void vllm::cross_device_reduce_1stage<half, 2>(int)",
        "(anonymous namespace)::one_shot_all_reduce_kernel<float>()"}) {
    EXPECT_TRUE(IsCommunicationKernel(name)) << name;
  }
  for (const char* name :
       {"void at::native::reduce_kernel<512>(int)", "scale(ncclDataType_t)",
        "triton_poi_fused_add_all_reduce_0", "all_gather_gemm_kernel", ""}) {
    EXPECT_FALSE(IsCommunicationKernel(name)) << name;
  }
}

}  // namespace
}  // namespace streamlab
