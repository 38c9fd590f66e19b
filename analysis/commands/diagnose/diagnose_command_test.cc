#include "analysis/commands/diagnose/diagnose_command.h"

#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"
#include "analysis/commands/report/report_command.h"
#include "analysis/traces/test_trace.h"
#include "common/results/json.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Diagnose : public testing::Test {
 protected:
  // A step of 10.1 ms, nearly all of it a pageable download of 20 MB.
  std::string WriteTrace(std::string_view name = "aten::to") const {
    return scratch_.Write(
        "trace.json",
        TraceText({TraceRecord("user_annotation", "ProfilerStep#1", 0, 10'100),
                   LaunchRecords(10), TraceRecord("cpu_op", name, 29, 10'060),
                   TraceRecord("cuda_runtime", "cudaMemcpyAsync", 30, 10'050,
                               R"("correlation": 31)"),
                   TraceRecord("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)",
                               40, 10'000,
                               R"("device": 0, "stream": 7, "correlation": 31,)"
                               R"( "bytes": 20000000)")}));
  }

  int Run(const std::vector<std::string>& arguments) {
    out_.str("");
    errors_.str("");
    return DiagnoseCommand(arguments, out_, errors_);
  }

  const ScratchDirectory scratch_;
  std::ostringstream out_;
  std::ostringstream errors_;
};

TEST_F(Diagnose, NamesTheCallTheCureAndTheStudyOnOneScreen) {
  ASSERT_EQ(Run({WriteTrace()}), 0) << errors_.str();
  EXPECT_THAT(
      out_.str(),
      AllOf(HasSubstr("1. Pageable copies: predicted "),
            HasSubstr("cudaMemcpyAsync"), HasSubstr("aten::to"),
            HasSubstr("pin_memory"), HasSubstr("cudaMallocHost"),
            HasSubstr("stream_overlap/diagnosis"),
            HasSubstr("Would more streams help? No"), HasSubstr("assumed")));
  const std::vector<std::string> lines = absl::StrSplit(out_.str(), '\n');
  EXPECT_LE(lines.size(), 40);
  for (const std::string& line : lines) EXPECT_LE(line.size(), 100) << line;
}

TEST_F(Diagnose, PrintsOneJsonObjectEvenWithAPage) {
  ASSERT_EQ(
      Run({WriteTrace(), "--json", "--bus=5,10,5", "--out", scratch_ / "page"}),
      0);
  const Json json = Json::parse(out_.str());
  EXPECT_EQ(json["schema"], 1);
  EXPECT_EQ(json["kernels"], 1);
  EXPECT_EQ(json["span_ms"], 10.026);
  EXPECT_EQ(json["busy_ms"], 10.005);
  EXPECT_NEAR(json["step_ms"], 10.1, 0.1);
  EXPECT_EQ(json["findings"][0]["cause"], "pageable_copies");
  EXPECT_EQ(json["findings"][0]["cure"], "pinned");
  EXPECT_NEAR(json["what_if"]["pinned"], 2, 0.1);
  EXPECT_EQ(json["what_if"].size(), 5);
}

TEST_F(Diagnose, KeepsNamesAsText) {
  const std::string trace =
      WriteTrace(R"(</text><script>&\u001b[2J\n\u009b\u202e)");
  ASSERT_EQ(Run({trace, "--out", scratch_.path()}), 0);
  EXPECT_THAT(out_.str(),
              AllOf(HasSubstr("</text><script>&"), Not(HasSubstr("\x1b")),
                    Not(HasSubstr("\u009b"))));
  EXPECT_THAT(
      scratch_.Read("diagnosis.html"),
      AllOf(HasSubstr("&lt;script&gt;&amp;"), Not(HasSubstr("<script>")),
            Not(HasSubstr("\x1b")), Not(HasSubstr("src=\"http"))));
}

TEST_F(Diagnose, KeepsHomeFoldersOutOfPagesAndJson) {
  const std::string frame =
      "/home/alice/" + std::string(80, 'a') + ".py(3): step";
  const std::string trace = scratch_.Write(
      "frames.json", TraceText({TraceRecord("python_function", frame, 0, 9000),
                                TraceRecord("user_annotation",
                                            "read /Users/alice/data", 0, 9000),
                                LaunchRecords(0), LaunchRecords(8000)}));
  ASSERT_EQ(Run({trace, "--json", "--out", scratch_.path()}), 0);
  for (const std::string& text :
       {out_.str(), scratch_.Read("diagnosis.html")}) {
    EXPECT_THAT(text, AllOf(HasSubstr("~/aaa"), HasSubstr("read ~/data"),
                            Not(HasSubstr("alice"))));
  }
}

TEST_F(Diagnose, AdvisesWorkersOnlyForALoader) {
  const auto advice = [&](std::string_view range) {
    Run({scratch_.Write(
        "work.json", TraceText({LaunchRecords(0),
                                TraceRecord("user_annotation", range, 10, 7000),
                                LaunchRecords(8000)}))});
    return out_.str();
  };
  EXPECT_THAT(advice("schedule"), AllOf(HasSubstr("1. Other host work"),
                                        Not(HasSubstr("DataLoader"))));
  EXPECT_THAT(advice("enumerate(DataLoader)#Iter.__next__"),
              HasSubstr("num_workers"));
}

TEST_F(Diagnose, SaysToWarmUpAndNamesCommunication) {
  const std::string trace = scratch_.Write(
      "cold.json",
      TraceText({LaunchRecords(0),
                 TraceRecord("cuda_runtime", "cudaFree", 9, 599'991),
                 LaunchRecords(600'000, 0, 1000),
                 TraceRecord("kernel", "ncclDevKernel_AllReduce", 600'504, 2000,
                             R"("device": 0, "stream": 9)")}));
  ASSERT_EQ(Run({trace, "--out", scratch_.path()}), 0);
  for (const std::string& text :
       {out_.str(), scratch_.Read("diagnosis.html")}) {
    EXPECT_THAT(text,
                AllOf(HasSubstr("Cold start: warm up"), HasSubstr("warmup=2"),
                      HasSubstr("500 us of that (25%) overlaps compute"),
                      Not(HasSubstr(".item()"))));
  }
  ASSERT_EQ(Run({trace, "--json"}), 0);
  const Json json = Json::parse(out_.str());
  EXPECT_EQ(json["findings"][0]["cause"], "cold_start");
  EXPECT_NEAR(json["traced_step_ms"], 602.5, 0.1);
  EXPECT_NEAR(json["parts_ms"]["cold_start"], 600, 0.1);
  EXPECT_NEAR(json["parts_ms"]["communication"], 1.5, 1e-6);
  EXPECT_NEAR(json["step_ms"], 2.5, 0.1);
}

TEST_F(Diagnose, DoesNotSayThatKernelsOfUnknownShapeLeaveRoom) {
  const auto kernel = [](int64_t start_us) {
    return TraceRecord("kernel", "k", start_us, 1000, R"("device": 0)");
  };
  ASSERT_EQ(
      Run({scratch_.Write("bare.json", TraceText({kernel(0), kernel(1001)}))}),
      0);
  EXPECT_THAT(out_.str(), AllOf(HasSubstr("help? The trace can't tell"),
                                Not(HasSubstr("leave room"))));
}

TEST_F(Diagnose, WarnsOfQueuedWorkThatDidNotRun) {
  const std::string trace = scratch_.Write(
      "gap.json",
      TraceText(
          {TraceRecord("user_annotation", "step", 0, 100),
           LaunchRecords(0, 0, 1000),
           TraceRecord("cuda_runtime", "cudaLaunchKernel", 10, 3,
                       R"("correlation": 11)"),
           TraceRecord("kernel", "late", 6004, 1000,
                       R"("device": 0, "stream": 7, "correlation": 11)")}));
  ASSERT_EQ(Run({trace, "--json"}), 0);
  EXPECT_THAT(out_.str(),
              AllOf(HasSubstr("For 5.00 ms of a step, work is queued"),
                    HasSubstr("marks, which take 100 us each")));
}

TEST_F(Diagnose, ReplacesOnlyItsOwnPage) {
  const std::vector<std::string> arguments = {WriteTrace(), "--out",
                                              scratch_.path()};
  EXPECT_EQ(Run(arguments), 0);
  EXPECT_EQ(Run(arguments), 0);
  scratch_.Write("diagnosis.html", "notes");
  EXPECT_EQ(Run(arguments), 2);
  EXPECT_EQ(scratch_.Read("diagnosis.html"), "notes");
}

TEST_F(Diagnose, NamesTheCauseOfMisuse) {
  EXPECT_EQ(Run({}), 2);
  EXPECT_THAT(errors_.str(), HasSubstr("name one trace"));
  for (const char* flag : {"--bus=1,2", "--bus=0,1,1", "--device=first"}) {
    EXPECT_EQ(Run({WriteTrace(), flag}), 2);
    EXPECT_THAT(errors_.str(), HasSubstr(flag));
  }
  EXPECT_EQ(Run({WriteTrace(), "--device=1"}), 2);
  EXPECT_THAT(errors_.str(), HasSubstr("no work on card 1"));
}

TEST_F(Diagnose, IsWhereTheReportSendsATrace) {
  EXPECT_EQ(ReportCommand({WriteTrace(), "--out", scratch_ / "report"}, out_,
                          errors_),
            2);
  EXPECT_THAT(errors_.str(), HasSubstr("//analysis:diagnose"));
}

}  // namespace
}  // namespace streamlab::analysis
