#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "analysis/commands/advise/advise_command.h"
#include "analysis/commands/compare/compare_command.h"
#include "analysis/commands/report/report_command.h"
#include "analysis/formats/publish.h"
#include "common/model/test_calibration.h"
#include "common/results/serialize.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

namespace fs = std::filesystem;

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::string Line(const std::string& study, const std::string& variant,
                 const std::string& params, double ms) {
  return absl::StrFormat(
      R"({"schema": 1, "experiment": "e", "study": "%s", "variant": "%s", "baseline": "serial", "params": {%s}, "status": "ok", "samples_ms": [%g, %g, %g, %g, %g], "metrics": {"floor_ms": 0.5}})"
      "\n",
      study, variant, params, ms, ms, ms, ms * 1.001, ms * 0.999);
}

bool HasChild(pid_t parent) {
  const std::string line = absl::StrFormat("PPid:\t%d", parent);
  for (const fs::path& process : fs::directory_iterator("/proc")) {
    std::ifstream status(process / "status");
    for (std::string each; std::getline(status, each);) {
      if (each == line) return true;
    }
  }
  return false;
}

class Commands : public testing::Test {
 protected:
  Commands() {
    setenv("BUILD_WORKING_DIRECTORY", folder_.path().c_str(), 1);
    folder_.Write("run/e.jsonl", Line("s", "serial", R"("n": 3)", 2));
    folder_.Write("run/e.torch.jsonl",
                  Line("s", "torch_eager", R"("n": 3)", 1));
    folder_.Write(
        "run/run.json",
        R"({"card": "X1", "command": "runner n=3,4 other=1", "studies": [{"experiment": "e", "study": "s", "answers": {"Q4": ["It gains {speedup torch_eager}."]}}]})");
  }

  int Call(decltype(ReportCommand) command,
           const std::vector<std::string>& arguments) {
    printed_.str("");
    return command(arguments, printed_, printed_);
  }

  Files ReadReport(const std::string& name) const {
    Files files;
    for (const std::string_view file : absl::StrSplit(
             folder_.Read(name + "/" + kManifest), '\n', absl::SkipEmpty())) {
      files[std::string(file)] = folder_.Read((fs::path(name) / file).string());
    }
    return files;
  }

  const ScratchDirectory folder_;
  std::ostringstream printed_;
};

TEST_F(Commands, AnswersFromTheDataHoweverTheRunIsNamed) {
  ASSERT_EQ(Call(ReportCommand, {"run", "--nofigures"}), 0) << printed_.str();
  const Files report = ReadReport("report");
  EXPECT_THAT(
      report.at("REPORT.md"),
      AllOf(
          HasSubstr("branches?\n\nIt gains 2.00x. This rests on as few as 5 "
                    "samples. Some of these cases were timed separately."),
          Not(HasSubstr("memory?")), Not(HasSubstr("Published claims")),
          HasSubstr("//experiments/e -- --filter='^e/s/.*' --peers n=3,4\n")));
  for (std::vector<std::string> arguments :
       std::vector<std::vector<std::string>>{
           {"run/run.json"},
           {"run/e.jsonl", "run/e.torch.jsonl"},
           {"run/e.jsonl", "run/", "./run"}}) {
    arguments.insert(arguments.end(), {"--nofigures", "--out", "again"});
    ASSERT_EQ(Call(ReportCommand, arguments), 0) << printed_.str();
    EXPECT_EQ(ReadReport("again"), report) << arguments[0];
  }
}

TEST_F(Commands, TakesTheWorkspacesWordsAndQuestionsOverTheRuns) {
  folder_.Write("experiments/e/studies/s.toml",
                "[answers]\nQ6 = ['Reworded: {time serial}.']");
  folder_.Write("experiments/e/questions.toml",
                "[[question]]\nid = 'Q6'\ntext = 'A sixth?'");
  setenv("BUILD_WORKSPACE_DIRECTORY", folder_.path().c_str(), 1);
  const int status = Call(ReportCommand, {"run", "--nofigures"});
  unsetenv("BUILD_WORKSPACE_DIRECTORY");
  ASSERT_EQ(status, 0) << printed_.str();
  EXPECT_THAT(ReadReport("report").at("REPORT.md"),
              AllOf(HasSubstr("A sixth?\n\nReworded: 2.00 ms."),
                    Not(HasSubstr("It gains"))));
}

TEST_F(Commands, RefusesAMistypedPlaceholderInAStudysFile) {
  folder_.Write("experiments/e/studies/s.toml", "finding = '{time seriel}.'");
  setenv("BUILD_WORKSPACE_DIRECTORY", folder_.path().c_str(), 1);
  const int status = Call(ReportCommand, {"run", "--nofigures"});
  unsetenv("BUILD_WORKSPACE_DIRECTORY");
  EXPECT_EQ(status, 2);
  EXPECT_EQ(printed_.str(),
            "error: e/studies/s.toml: in \"{time seriel}.\": unknown variant "
            "seriel; did you mean serial?\n");
}

TEST_F(Commands, DrawsEveryKindOfFigureTheSameWayWithNamesAsText) {
  const std::string odd = R"(<script>_$\\x{ \u0001)";
  std::string lines =
      Line("../../up", odd, "", 0) + Line("huge", "serial", "", 1e300);
  for (const std::string& variant : {std::string("serial"), odd}) {
    for (int n = 1; n <= 4; ++n) {
      lines += Line("lines", variant, absl::StrFormat(R"("n": %d)", n), n);
      lines += Line("heat", variant,
                    absl::StrFormat(R"("n": %d, "m": %d)", n % 2, n / 3), n);
    }
  }
  for (const std::string run : {"one", "two"}) {
    folder_.Write(run + "/e.jsonl", lines);
    folder_.Write(
        run + "/traces/summaries.jsonl",
        R"({"schema": 1, "experiment": "e", "study": "lines", "variant": "serial", "params": {"n": 1}, "timeline": [[0, 0, "kernel", 0, 5]]})");
  }
  ASSERT_EQ(Call(ReportCommand, {"one", "--out=a/report"}), 0)
      << printed_.str();

  folder_.Write("matplotlib.py", "raise SystemExit(1)");
  setenv("PYTHONPATH", folder_.path().c_str(), 1);
  setenv("MATPLOTLIBRC",
         folder_.Write("matplotlibrc", "lines.linewidth: 9").c_str(), 1);
  setenv("MPLBACKEND", "none such", 1);
  ASSERT_EQ(Call(ReportCommand, {"two", "--out=b"}), 0) << printed_.str();

  const Files report = ReadReport("a/report");
  EXPECT_TRUE(report == ReadReport("b"));
  EXPECT_THAT(report.at("figures/e.lines.svg"),
              HasSubstr("&lt;script&gt;_$\\x{"));
  EXPECT_TRUE(report.at("figures/e.heat.pdf").starts_with("%PDF"));
  EXPECT_TRUE(report.contains("figures/e.lines.timeline.svg"));
  EXPECT_THAT(
      report.at("index.html"),
      AllOf(HasSubstr("src=\"data:image/svg+xml"), Not(HasSubstr("http"))));
  for (const auto& [name, bytes] : report) {
    EXPECT_THAT(name, Not(HasSubstr("..")));
    if (!name.ends_with(".csv")) {
      EXPECT_EQ(bytes.find("<script"), std::string::npos) << name;
    }
  }
}

TEST_F(Commands, WarnsOfACutLineWithoutItsPath) {
  folder_.Write("run/f.jsonl", "{\"sche");
  ASSERT_EQ(Call(ReportCommand, {"run", "--nofigures"}), 0);
  EXPECT_THAT(printed_.str(),
              HasSubstr("run/f.jsonl:1: the last line is cut short"));
  EXPECT_THAT(folder_.Read("report/REPORT.md"),
              HasSubstr("X1: f.jsonl:1: the last line is cut short"));
}

TEST_F(Commands, RefusesInOneLineAndKeepsTheOldReport) {
  ASSERT_EQ(Call(ReportCommand, {"run", "--nofigures"}), 0);
  const Files report = ReadReport("report");
  folder_.Write("bad.jsonl", Line("s", "serial", "", -1));
  folder_.Write("empty.jsonl", "");
  folder_.Write("other.json", "{}");
  for (const auto& [argument, cause] :
       {std::pair("bad.jsonl",
                  "bad.jsonl:1: \"samples_ms\" holds a negative time"),
        {"empty.jsonl", "holds no cases"},
        {"other.json", "neither"},
        {"absent", "can't read"},
        {"--oops", "unknown flag"},
        {"--out=", "needs a value"}}) {
    EXPECT_EQ(Call(ReportCommand, {"run", argument}), 2);
    EXPECT_THAT(
        printed_.str(),
        AllOf(HasSubstr(cause), testing::MatchesRegex("error: [^\n]*\n")));
    EXPECT_EQ(ReadReport("report"), report);
  }
}

TEST_F(Commands, CompareExitsOneOnlyOnARegression) {
  folder_.Write("slow.jsonl", Line("s", "serial", R"("n": 3)", 3));
  EXPECT_EQ(Call(CompareCommand, {"run", "run"}), 0);
  EXPECT_EQ(Call(CompareCommand, {"run", "slow.jsonl"}), 1);
  EXPECT_EQ(Call(CompareCommand, {"slow.jsonl", "run"}), 0);
  EXPECT_EQ(Call(CompareCommand, {"run", "slow.jsonl", "--tolerance=60"}), 0);
  EXPECT_EQ(Call(CompareCommand, {"run", "run", "--tolerance=nan"}), 2);
  EXPECT_EQ(Call(CompareCommand, {"run"}), 2);
}

TEST_F(Commands, CompareExitsTwoIfItJudgesOrPrintsNothing) {
  folder_.Write("other.jsonl", Line("t", "serial", "", 2));
  EXPECT_EQ(Call(CompareCommand, {"run", "other.jsonl"}), 2);
  EXPECT_THAT(printed_.str(), HasSubstr("error: nothing could be judged"));
  std::ofstream full("/dev/full");
  EXPECT_EQ(CompareCommand({"run", "run"}, full, printed_), 2);
}

TEST_F(Commands, ImportsABenchmarkWhateverItsCountersAreCalled) {
  folder_.Write(
      "b.json",
      R"({"benchmarks": [{"name": "BM_x", "real_time": 1, "time_unit": "ms", "samples_ms": 3, "schema": 1}]})");
  EXPECT_EQ(Call(ReportCommand, {"b.json", "--nofigures"}), 0)
      << printed_.str();
}

TEST_F(Commands, AKilledReportLeavesNoProcessAndNoFile) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  folder_.Write("tmp/mine", "");
  const pid_t report = fork();
  if (report == 0) {
    setenv("TMPDIR", (folder_ / "tmp").c_str(), 1);
    _exit(Call(ReportCommand, {"run"}));
  }
  while (!HasChild(report)) ASSERT_EQ(waitpid(report, nullptr, WNOHANG), 0);
  kill(report, SIGKILL);
  for (int status = 0; wait(&status) > 0;) EXPECT_NE(status, 0);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_ / "tmp"), {}), 1);
  EXPECT_FALSE(fs::exists(folder_ / "report"));
}

TEST_F(Commands, AdviseTakesSizesAsTypedAndNamesEachMistake) {
  std::string lines;
  for (const Case& result : TestCalibration()) {
    lines += Dump(ToJson(result)) + "\n";
  }
  folder_.Write("fitted/stream_overlap.jsonl", lines);
  EXPECT_EQ(Call(AdviseCommand, {"--up=1.5", "GiB", "--down", "4e8", "--kernel",
                                 "5", "ms", "--memory=64 MB", "fitted"}),
            0);
  EXPECT_THAT(
      printed_.str(),
      HasSubstr("up_bytes=1610612736 down_bytes=400000000 kernel_us=5000 "));

  // 64 layers of 1.6 GB, each with 100 ms of kernel.
  EXPECT_EQ(Call(AdviseCommand, {"--up=102.4GB", "--down=0", "--kernel=6.4s",
                                 "--chunks=64", "--bus=16", "GB/s", "fitted"}),
            0);
  EXPECT_THAT(printed_.str(), AllOf(HasSubstr("speed-up  1.97x"),
                                    HasSubstr("chunks=64 depth=2")));

  const std::pair<std::vector<std::string>, const char*> mistakes[] = {
      {{"--up=1MB", "--down=0", "--kernel=0", "--chunks=0"},
       "--chunks=0: needs a whole"},
      {{"--up=1MB", "--kernel=1ms"}, "--down is missing"},
      {{"--up=lots", "--down=0", "--kernel=1ms"}, "--up=lots: write it like"},
      {{"--up=0", "--down=0", "--kernel=1ms"}, "no copy to overlap"},
      {{"--up=1MB", "--down=0", "--kernel=5"}, "--kernel=5: a time needs"},
      {{"--up=1MB", "--down=0", "--kernel=0", "run"}, "too few cases"}};
  for (const auto& [arguments, cause] : mistakes) {
    EXPECT_EQ(Call(AdviseCommand, arguments), 2);
    EXPECT_THAT(printed_.str(), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace streamlab::analysis
