#include "common/trace/to_timeline.h"

#include "common/testing/support.h"

namespace streamlab {
namespace {

TEST(ToTimeline, KeepsApartTheIdsThatTwoProcessesShare) {
  const Timeline timeline =
      ToTimeline({.activities = {{"m", "memset", 1, 7, 30, 40, 0, 5},
                                 {"k", "kernel", 0, 7, 20, 25, 1, 5}},
                  .calls = {{"cudaMemsetAsync", 1, 3, 10, 11, 5},
                            {"cudaLaunchKernel", 0, 3, 12, 13, 5}}});
  ASSERT_EQ(timeline.operations.size(), 2);
  EXPECT_EQ(timeline.operations[0].stream, timeline.default_stream);
  EXPECT_NE(timeline.operations[1].stream, timeline.default_stream);
  EXPECT_EQ(timeline.operations[1].kind, DeviceOperation::Kind::kMemset);
  EXPECT_THAT(FindLaunchCalls(timeline), testing::ElementsAre(1, 0));
  EXPECT_NE(timeline.calls[0].thread, timeline.calls[1].thread);
}

}  // namespace
}  // namespace streamlab
