#include "analysis/traces/chrome_trace.h"

#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"
#include "analysis/traces/test_trace.h"
#include "common/base/status_macros.h"
#include "common/diagnosis/diagnosis.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Kind = DeviceOperation::Kind;

absl::StatusOr<LoadedTrace> Load(std::string_view text,
                                 std::optional<int64_t> device = {}) {
  Recording recording;
  RETURN_IF_ERROR(ReadChromeTrace(
      [&](char* into, size_t space) -> absl::StatusOr<size_t> {
        const size_t count = text.copy(into, space);
        text.remove_prefix(count);
        return count;
      },
      recording));
  return std::move(recording).Choose(device);
}

std::string EveryKindOfEvent() {
  return TraceText(
      {TraceEvent("user_annotation", "ProfilerStep#1", 0, 100),
       TraceEvent("gpu_user_annotation", "ProfilerStep#1", 0, 100),
       TraceEvent("python_function", "train.py(3): step", 1, 90),
       TraceEvent("cpu_op", "aten::add", 9, 6), LaunchEvents(10),
       TraceEvent("cuda_runtime", "cudaMemcpyAsync", 20, 30,
                  R"("correlation": 21)"),
       TraceEvent("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 25, 20,
                  R"("device": 0, "stream": 9, "correlation": 21,)"
                  R"( "bytes": 5000000000)"),
       TraceEvent("cuda_runtime", "cudaStreamSynchronize", 60, 2,
                  R"("correlation": 61)"),
       TraceEvent("cuda_sync", "Stream Sync", 60, 1,
                  R"("stream": 9, "correlation": 61, "wait_on_stream": -1)"),
       R"({"ph": "i", "name": "[memory]", "ts": 70, "args": {"Device Type": 1,
           "Device Id": 0, "Total Allocated": 3, "Total Reserved": 4}})"});
}

TEST(ChromeTrace, ReadsEveryKindOfEvent) {
  const absl::StatusOr<LoadedTrace> trace = Load(EveryKindOfEvent());
  ASSERT_OK(trace);
  EXPECT_EQ(trace->card, "X1");
  EXPECT_THAT(trace->notes, ElementsAre());
  const Timeline& timeline = trace->timeline;
  EXPECT_THAT(timeline.steps, ElementsAre(Period{0, 100'000}));
  ASSERT_EQ(timeline.operations.size(), 2);
  EXPECT_EQ(timeline.operations[0].share, 0.5);
  const DeviceOperation& copy = timeline.operations[1];
  EXPECT_EQ(copy.kind, Kind::kDownload);
  EXPECT_TRUE(copy.pageable);
  EXPECT_EQ(copy.bytes, 5'000'000'000);
  EXPECT_EQ(copy.stream, 9);
  EXPECT_THAT(FindLaunchCalls(timeline), ElementsAre(0, 1));
  EXPECT_EQ(timeline.calls.back().kind, HostCall::Kind::kStreamSync);
  ASSERT_EQ(timeline.ranges.size(), 2);
  EXPECT_EQ(timeline.names[timeline.ranges[0].source], "train.py(3): step");
  ASSERT_EQ(timeline.waits.size(), 1);
  EXPECT_EQ(timeline.waits[0].source_stream, std::nullopt);
  ASSERT_EQ(timeline.memory.size(), 1);
  EXPECT_EQ(timeline.memory[0].reserved_bytes, 4);
}

TEST(ChromeTrace, ReadsTheCategoriesOf2021) {
  const absl::StatusOr<LoadedTrace> trace = Load(R"json([
{"ph": "X", "cat": "Operator", "name": "enumerate(DataLoader)#Iter.__next__",
 "pid": 5, "tid": "5", "ts": 1623142623636426, "dur": 2, "args": {"Call stack":
 "/x/site-packages/torch/data.py(5): f;run.py(8): g;run.py(20): main"}},
{"ph": "X", "cat": "Runtime", "name": "cudaMemcpyAsync", "pid": 5, "tid": "5",
 "ts": 1623142623636430, "dur": 2, "args": {"correlation": 1}},
{"ph": "X", "cat": "Memcpy", "name": "Memcpy HtoD (Pinned -> Device)", "pid": 0,
 "tid": "stream 7", "ts": 1623142623636433, "dur": 0,
 "args": {"device": 0, "correlation": 1}}])json");
  ASSERT_OK(trace);
  const Timeline& timeline = trace->timeline;
  EXPECT_EQ(timeline.operations[0].kind, Kind::kUpload);
  EXPECT_FALSE(timeline.operations[0].pageable);
  EXPECT_EQ(timeline.operations[0].stream, 7);
  EXPECT_THAT(FindLaunchCalls(timeline), ElementsAre(0));
  ASSERT_EQ(timeline.ranges.size(), 1);
  EXPECT_EQ(timeline.ranges[0].kind, HostRange::Kind::kDataLoader);
  EXPECT_EQ(timeline.names[timeline.ranges[0].source], "run.py(8): g");
}

TEST(ChromeTrace, ReadsATraceThatStreamlabWroteWithoutCalls) {
  const absl::StatusOr<LoadedTrace> trace = Load(R"({"traceEvents":[
{"args":{"name":"process 0"},"name":"process_name","ph":"M","pid":10000},
{"cat":"upload","dur":2.5,"name":"upload 4096 B","ph":"X","pid":10000,
 "tid":10001,"ts":0.0},
{"cat":"kernel","dur":1.0,"name":"k","ph":"X","pid":10000,"tid":10002,"ts":3.0}
]})");
  ASSERT_OK(trace);
  const Timeline& timeline = trace->timeline;
  ASSERT_EQ(timeline.operations.size(), 2);
  EXPECT_EQ(timeline.operations[0].bytes, 4096);
  EXPECT_NE(timeline.operations[0].stream, timeline.operations[1].stream);
  EXPECT_EQ(timeline.Span(), (Period{0, 4000}));
}

TEST(ChromeTrace, ReadsATraceThatAnotherToolSavedAgain) {
  const absl::StatusOr<LoadedTrace> trace = Load(R"json({
"deviceProperties": [{"id": 1.0, "name": "X\u00e9", "numSms": 4.0}],
"traceEvents": [
{"ph": "X", "cat": "cpu_op", "name": "to", "pid": 5.0, "tid": 5.0, "ts": 0.0,
 "dur": 9.0, "args": {"Call stack": "caf\u00e9\/run.py(8): g"}},
{"ph": "X", "cat": "cuda_runtime", "name": "cudaMemcpyAsync", "pid": 5, "tid": 5,
 "ts": 1.0, "dur": 2.0, "args": {"correlation": 3.0}},
{"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD", "ts": 4.0, "dur": 10.0,
 "args": {"device": 1.0, "stream": 9.0, "correlation": 3, "bytes": 4096.0}}]})json");
  ASSERT_OK(trace);
  EXPECT_EQ(trace->device, 1);
  EXPECT_EQ(trace->card, "X\u00e9");
  const Timeline& timeline = trace->timeline;
  EXPECT_EQ(timeline.Span(), (Period{4000, 14'000}));
  EXPECT_EQ(timeline.operations[0].stream, 9);
  EXPECT_EQ(timeline.operations[0].bytes, 4096);
  EXPECT_THAT(FindLaunchCalls(timeline), ElementsAre(0));
  ASSERT_EQ(timeline.ranges.size(), 1);
  EXPECT_EQ(timeline.ranges[0].thread, timeline.calls[0].thread);
  EXPECT_EQ(timeline.names[timeline.ranges[0].source],
            "caf\u00e9/run.py(8): g");
}

TEST(ChromeTrace, CountsDamagedEventsAndKeepsTheRest) {
  const absl::StatusOr<LoadedTrace> trace = Load(
      TraceText({LaunchEvents(0), TraceEvent("cpu_op", R"(C:\dir)", 10, 1),
                 TraceEvent("cpu_op", R"(say "a")", 10, 1),
                 TraceEvent("kernel", "backwards", 10, -1), LaunchEvents(20)}));
  ASSERT_OK(trace);
  EXPECT_EQ(trace->timeline.operations.size(), 2);
  EXPECT_EQ(trace->damaged_events, 3);
}

TEST(ChromeTrace, SaysWhichCardAndProcessItTook) {
  const std::string cards =
      TraceText({LaunchEvents(0, 0, 5), LaunchEvents(20, 3, 9)});
  EXPECT_EQ(Load(cards).value().device, 3);
  EXPECT_THAT(Load(cards).value().notes,
              ::testing::Contains(HasSubstr("This is card 3, the busiest")));
  EXPECT_EQ(Load(cards, 0).value().timeline.Span().length_ns(), 5000);
  EXPECT_THAT(Load(cards, 1), FailsWith("no work on card 1, only on 0, 3"));

  const absl::StatusOr<LoadedTrace> processes =
      Load(TraceText({LaunchEvents(0, 0, 5, 8), LaunchEvents(20, 0, 5, 9),
                      LaunchEvents(40, 0, 5, 9)}));
  ASSERT_OK(processes);
  EXPECT_EQ(processes->timeline.operations.size(), 2);
  EXPECT_THAT(processes->notes, ElementsAre(HasSubstr("This is process 9")));
}

TEST(ChromeTrace, LeavesOutWorkFromBeforeTheFirstCall) {
  const absl::StatusOr<LoadedTrace> trace =
      Load(TraceText({TraceEvent("user_annotation", "step 1", 0, 100),
                      TraceEvent("kernel", "earlier", 1, 2, R"("device": 0)"),
                      LaunchEvents(10)}));
  ASSERT_OK(trace);
  EXPECT_EQ(trace->timeline.Span(), (Period{14'000, 19'000}));
  EXPECT_THAT(trace->notes, ElementsAre(HasSubstr("before tracing began")));
}

TEST(ChromeTrace, SaysWhatToDoWithoutCudaActivity) {
  EXPECT_THAT(Load(TraceText({TraceEvent("cpu_op", "aten::add", 0, 1)})),
              FailsWith("ProfilerActivity.CUDA"));
  EXPECT_THAT(
      Load(TraceText({TraceEvent("cuda_runtime", "hipLaunchKernel", 0, 1),
                      TraceEvent("kernel", "k", 1, 1)})),
      FailsWith("AMD"));
}

// Under the sanitizers, this also shows that nothing is read out of bounds.
TEST(ChromeTrace, GivesAnErrorOrADiagnosisAfterAnyEdits) {
  constexpr std::string_view kPieces[] = {
      "\"", "\\",   "{",     "}",    "[",
      "]",  ",",    ":",     "-",    "0",
      "",   "\xff", "1e300", "null", "999999999999999",
      "\n"};
  std::mt19937 random(1);
  int diagnosed = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    std::string text = EveryKindOfEvent();
    for (int edit = 0; edit <= trial % 8; ++edit) {
      text.replace(random() % text.size(), random() % 3,
                   kPieces[random() % std::size(kPieces)]);
    }
    const absl::StatusOr<LoadedTrace> trace = Load(text);
    if (!trace.ok()) continue;
    ++diagnosed;
    EXPECT_GE(diagnosis::Diagnose(trace->timeline).step_ms, 0) << text;
  }
  EXPECT_GT(diagnosed, 1200);
}

TEST(MicrosecondsToNs, KeepsEveryDigit) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    const auto ns = static_cast<int64_t>(random() >> (3 + trial % 60));
    const std::string text = absl::StrFormat("%d.%03d", ns / 1000, ns % 1000);
    EXPECT_EQ(MicrosecondsToNs(text), ns) << text;
    EXPECT_EQ(MicrosecondsToNs("-" + text), -ns) << text;
  }
  EXPECT_EQ(MicrosecondsToNs("1.5"), 1500);
  EXPECT_EQ(MicrosecondsToNs("0.0019999"), 2);
  EXPECT_EQ(MicrosecondsToNs("1.5e+2"), 150'000);
  for (const char* text :
       {"", "null", "1.x", "nan", "inf", "1e30", "9223372036854775807"}) {
    EXPECT_EQ(MicrosecondsToNs(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace streamlab::analysis
