#include "analysis/traces/chrome_trace.h"

#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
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

std::string EveryKindOfRecord() {
  return TraceText(
      {TraceRecord("user_annotation", "ProfilerStep#1", 0, 100),
       TraceRecord("gpu_user_annotation", "ProfilerStep#1", 0, 100),
       TraceRecord("python_function", "train.py(3): step", 1, 90),
       TraceRecord("cpu_op", "aten::add", 9, 6), LaunchRecords(10),
       TraceRecord("cuda_runtime", "cudaMemcpyAsync", 20, 30,
                   R"("correlation": 21)"),
       TraceRecord("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", 25, 20,
                   R"("device": 0, "stream": 9, "correlation": 21,)"
                   R"( "bytes": 5000000000)"),
       TraceRecord("cuda_runtime", "cudaStreamSynchronize", 60, 2,
                   R"("correlation": 61)"),
       TraceRecord("cuda_sync", "Stream Sync", 60, 1,
                   R"("stream": 9, "correlation": 61, "wait_on_stream": -1)"),
       R"({"ph": "i", "name": "[memory]", "ts": 70, "args": {"Device Type": 1,
           "Device Id": 0, "Total Allocated": 3, "Total Reserved": 4}})"});
}

TEST(ChromeTrace, ReadsEveryKindOfRecord) {
  const absl::StatusOr<LoadedTrace> trace = Load(EveryKindOfRecord());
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

TEST(ChromeTrace, CountsDamagedRecordsAndKeepsTheRest) {
  const absl::StatusOr<LoadedTrace> trace = Load(TraceText(
      {LaunchRecords(0), TraceRecord("cpu_op", R"(C:\dir)", 10, 1),
       TraceRecord("cpu_op", R"(say "a")", 10, 1),
       TraceRecord("kernel", "backwards", 10, -1), LaunchRecords(20)}));
  ASSERT_OK(trace);
  EXPECT_EQ(trace->timeline.operations.size(), 2);
  EXPECT_EQ(trace->damaged_records, 3);
}

TEST(ChromeTrace, SaysWhichCardAndProcessItTook) {
  const std::string cards =
      TraceText({LaunchRecords(0, 0, 5), LaunchRecords(20, 3, 9)});
  EXPECT_EQ(Load(cards).value().device, 3);
  EXPECT_THAT(Load(cards).value().notes,
              ::testing::Contains(HasSubstr("This is card 3, the busiest")));
  EXPECT_EQ(Load(cards, 0).value().timeline.Span().length_ns(), 5000);
  EXPECT_THAT(Load(cards, 1), FailsWith("no work on card 1, only on 0, 3"));

  const absl::StatusOr<LoadedTrace> processes =
      Load(TraceText({LaunchRecords(0, 0, 5, 8), LaunchRecords(20, 0, 5, 9),
                      LaunchRecords(40, 0, 5, 9)}));
  ASSERT_OK(processes);
  EXPECT_EQ(processes->timeline.operations.size(), 2);
  EXPECT_THAT(processes->notes, ElementsAre(HasSubstr("This is process 9")));
}

TEST(ChromeTrace, TellsApartProcessesWhoseCorrelationsAreTheSame) {
  const auto call = [](int64_t start_us, int pid) {
    return TraceRecord("cuda_runtime", "cudaLaunchKernel", start_us, 1,
                       R"("correlation": 5)", pid);
  };
  const auto kernel = [](int64_t start_us, int64_t length_us, int device) {
    return TraceRecord("kernel", "k", start_us, length_us,
                       absl::StrCat(R"("correlation": 5, "device": )", device),
                       device);
  };
  const std::string other_call = TraceRecord("cuda_runtime", "cudaEventRecord",
                                             3, 1, R"("correlation": 5)", 7);
  for (const int device : {0, 1}) {
    // The first two are joined end to end, and the last is sorted by time.
    for (const std::vector<std::string>& records :
         std::vector<std::vector<std::string>>{
             {call(0, 8), kernel(40, 5, 0), call(2, 9), kernel(10, 20, device)},
             {other_call, kernel(10, 20, device), call(2, 9), kernel(40, 5, 0),
              call(0, 8)},
             {call(0, 8), call(2, 9), kernel(5, 5, 0),
              kernel(10, 20, device)}}) {
      const absl::StatusOr<LoadedTrace> trace = Load(TraceText(records));
      ASSERT_OK(trace);
      EXPECT_EQ(trace->timeline.operations.size(), 1);
      EXPECT_EQ(trace->timeline.Span(), (Period{10'000, 30'000}));
      ASSERT_EQ(trace->timeline.calls.size(), 1);
      EXPECT_EQ(trace->timeline.calls[0].start_ns, 2000);
      EXPECT_THAT(trace->notes,
                  ::testing::Contains(HasSubstr("This is process 9")));
    }
  }
}

TEST(ChromeTrace, ReadsPairsOfBeginAndEnd) {
  const absl::StatusOr<LoadedTrace> trace = Load(R"([
{"ph": "E", "pid": 5, "tid": 5, "ts": 0},
{"ph": "B", "cat": "user_annotation", "name": "step", "pid": 5, "tid": 5, "ts": 0},
{"ph": "B", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 5, "tid": 5, "ts": 1},
{"ph": "B", "cat": "kernel", "name": "k", "pid": 0, "tid": 7, "ts": 2,
 "args": {"device": 0, "correlation": 3}},
{"ph": "E", "pid": 5, "tid": 5, "ts": 3, "args": {"correlation": 3}},
{"ph": "B", "cat": "gpu_user_annotation", "name": "a", "pid": 0, "tid": 7, "ts": 4},
{"ph": "E", "name": "k", "pid": 0, "tid": 7, "ts": 6.5},
{"ph": "E", "pid": 5, "tid": 5, "ts": 9}])");
  ASSERT_OK(trace);
  const Timeline& timeline = trace->timeline;
  EXPECT_THAT(timeline.steps, ElementsAre(Period{0, 9000}));
  EXPECT_EQ(timeline.Span(), (Period{2000, 6500}));
  EXPECT_EQ(timeline.names[timeline.operations[0].name], "k");
  EXPECT_THAT(FindLaunchCalls(timeline), ElementsAre(0));
  EXPECT_EQ(trace->damaged_records, 2);  // The halves that have no other.
}

// Three steps of 100 us, each with ten launches, and the marks first.
std::string ThreeSteps() {
  std::vector<std::string> records;
  for (int64_t at = 0; at < 300; at += 100) {
    records.push_back(TraceRecord("user_annotation", "step", at, 96));
  }
  for (int64_t at = 0; at < 300; at += 10) records.push_back(LaunchRecords(at));
  return TraceText(records);
}

TEST(ChromeTrace, UsesOnlyWhatAFileCutShortHasOfBothSides) {
  const std::string text = ThreeSteps();
  const auto cut_at = [&](std::string_view where) {
    return Load(text.substr(0, text.find(where)));
  };
  const LoadedTrace late = cut_at(R"("ts": 234)").value();
  EXPECT_EQ(late.timeline.steps.size(), 2);
  EXPECT_EQ(late.timeline.calls.size(), late.timeline.operations.size());
  EXPECT_THAT(late.notes, ElementsAre(HasSubstr("2 of its 3 marked steps")));
  const LoadedTrace early = cut_at(R"("ts": 50)").value();
  EXPECT_THAT(early.notes, ElementsAre(HasSubstr("less than a step")));
  EXPECT_DOUBLE_EQ(diagnosis::Diagnose(early.timeline).traced_step_ms, 0.049);
  EXPECT_EQ(cut_at("],\n\"traceName").value().timeline.steps.size(), 3);
  EXPECT_THAT(cut_at("cudaLaunchKernel"), FailsWith("is cut short"));
}

TEST(ChromeTrace, LeavesOutAnEarlyStepWhoseRecordsWereCutOff) {
  std::vector<std::string> records;
  for (const int64_t at : {0, 100, 200}) {
    records.push_back(TraceRecord("user_annotation", "step", at, 96));
  }
  for (const int64_t at : {90, 110, 190, 210, 290, 10}) {
    records.push_back(LaunchRecords(at));
  }
  const std::string text = TraceText(records);
  EXPECT_THAT(Load(text.substr(0, text.rfind("cudaLaunchKernel")))
                  .value()
                  .timeline.steps,
              ElementsAre(Period{100'000, 196'000}, Period{200'000, 296'000}));
}

TEST(ChromeTrace, ReadsPyTorchsPythonWriter) {
  const absl::StatusOr<LoadedTrace> trace = Load(absl::StrCat(
      R"({"deviceProperties": [{"id": 0, "name": "X1", "computeMajor": 9,
"computeMinor": 0, "maxThreadsPerMultiprocessor": 66}], "traceEvents": [)",
      LaunchRecords(0), ",",
      TraceRecord("cpu_instant_event", "[memory]", 1, 32'000,
                  R"("Total Reserved": 4, "Device Id": 0, "Device Type": 1)"),
      "]}"));
  ASSERT_OK(trace);
  EXPECT_EQ(trace->card, "X1");
  EXPECT_EQ(trace->timeline.operations[0].share, 0.5);
  ASSERT_EQ(trace->timeline.memory.size(), 1);
  EXPECT_EQ(trace->timeline.memory[0].reserved_bytes, 4);
}

TEST(ChromeTrace, ReadsPyTorchsCuptiMonitor) {
  const auto copy = [](int64_t start_us, const char* kind, const char* from,
                       const char* to) {
    return TraceRecord(
        "gpu_memcpy", "Memcpy", start_us, 1,
        absl::StrFormat(
            R"("device": 0, "copy kind": "%s", "src kind": "%s", "dst kind": "%s")",
            kind, from, to));
  };
  const absl::StatusOr<LoadedTrace> trace = Load(TraceText(
      {copy(0, "HtoD", "pageable", "device"),
       copy(2, "DtoH", "device", "pinned"), copy(4, "PtoP", "device", "device"),
       TraceRecord("overhead", "Lazy Function Loading", 6, 1, "", -1),
       TraceRecord("overhead", "Command Buffer Full", 8, 1, "", -1)}));
  ASSERT_OK(trace);
  const std::vector<DeviceOperation>& copies = trace->timeline.operations;
  ASSERT_EQ(copies.size(), 3);
  EXPECT_EQ(copies[0].kind, Kind::kUpload);
  EXPECT_TRUE(copies[0].pageable);
  EXPECT_EQ(copies[1].kind, Kind::kDownload);
  EXPECT_FALSE(copies[1].pageable);
  EXPECT_TRUE(copies[2].communicates);
  EXPECT_THAT(trace->timeline.module_loads, ElementsAre(Period{6000, 7000}));
}

TEST(ChromeTrace, NamesTheTracesOfOtherFrameworks) {
  EXPECT_THAT(Load(TraceText({TraceRecord("Op", "MatMul", 0, 1)})),
              FailsWith("TensorFlow's timeline"));
  EXPECT_THAT(Load(TraceText({TraceRecord("", "fusion", 0, 1,
                                          R"("kernel_details": "")")})),
              FailsWith("JAX"));
}

TEST(ChromeTrace, LeavesOutWorkFromBeforeTheFirstCall) {
  const absl::StatusOr<LoadedTrace> trace =
      Load(TraceText({TraceRecord("user_annotation", "step 1", 0, 100),
                      TraceRecord("kernel", "earlier", 1, 2, R"("device": 0)"),
                      LaunchRecords(10)}));
  ASSERT_OK(trace);
  EXPECT_EQ(trace->timeline.Span(), (Period{14'000, 19'000}));
  EXPECT_THAT(trace->notes, ElementsAre(HasSubstr("before tracing began")));
}

TEST(ChromeTrace, SaysWhatToDoWithoutCudaActivity) {
  EXPECT_THAT(Load(TraceText({TraceRecord("cpu_op", "aten::add", 0, 1)})),
              FailsWith("ProfilerActivity.CUDA"));
  EXPECT_THAT(
      Load(TraceText({TraceRecord("cuda_runtime", "hipLaunchKernel", 0, 1),
                      TraceRecord("kernel", "k", 1, 1)})),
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
    std::string text = EveryKindOfRecord();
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
