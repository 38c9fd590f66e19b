#include "common/trace/processes.h"

#include "common/testing/support.h"

namespace streamlab {
namespace {

using Kind = DeviceOperation::Kind;

// A launch and a copy in two processes, whose ids are all the same.
Trace TwoProcesses() {
  Trace trace = {.dropped = 2};
  trace.processes.resize(2);
  Timeline& first = trace.processes[0];
  first.operations = {{{20, 25}, 5, 0, 7, first.names.Add("k"), 0.5F}};
  first.calls = {{{12, 13}, 5, 0, first.names.Add("cudaLaunchKernel")}};
  Timeline& second = trace.processes[1];
  second.operations = {
      {{30, 40}, 5, 64, 7, second.names.Add("u"), 0, Kind::kUpload, true}};
  second.calls = {{{10, 11},
                   5,
                   0,
                   second.names.Add("cudaMemcpy"),
                   HostCall::Kind::kBlockingCopy}};
  return trace;
}

TEST(JoinProcesses, KeepsApartTheIdsThatTwoProcessesShare) {
  const Timeline timeline = JoinProcesses(TwoProcesses());
  ASSERT_EQ(timeline.operations.size(), 2);
  EXPECT_EQ(timeline.operations[0].stream, timeline.default_stream);
  EXPECT_NE(timeline.operations[1].stream, timeline.default_stream);
  EXPECT_EQ(timeline.names[timeline.operations[1].name], "u");
  EXPECT_THAT(FindLaunchCalls(timeline), testing::ElementsAre(1, 0));
  EXPECT_NE(timeline.calls[0].thread, timeline.calls[1].thread);
}

TEST(PackTrace, CarriesEveryRecordToAnotherTrace) {
  Trace trace = TwoProcesses();
  AddPackedTrace(Json::from_msgpack(Json::to_msgpack(PackTrace(trace))), trace);
  EXPECT_EQ(trace.dropped, 4);
  ASSERT_EQ(trace.processes.size(), 4);
  EXPECT_EQ(trace.processes[2].operations.at(0).share, 0.5F);
  const Timeline& last = trace.processes[3];
  const DeviceOperation& copy = last.operations.at(0);
  EXPECT_EQ(Period(copy), (Period{30, 40}));
  EXPECT_EQ(last.names[copy.name], "u");
  EXPECT_EQ(copy.kind, Kind::kUpload);
  EXPECT_EQ(copy.stream, 7);
  EXPECT_EQ(copy.bytes, 64);
  EXPECT_TRUE(copy.pageable);
  EXPECT_THAT(FindLaunchCalls(last), testing::ElementsAre(0));
  EXPECT_EQ(last.names[last.calls[0].name], "cudaMemcpy");
  EXPECT_EQ(last.calls[0].kind, HostCall::Kind::kBlockingCopy);
}

}  // namespace
}  // namespace streamlab
