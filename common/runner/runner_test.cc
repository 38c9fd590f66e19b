#include "common/runner/runner.h"

#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "common/base/data_files.h"
#include "common/results/json.h"
#include "common/results/run.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

class RunnerTest : public testing::Test {
 protected:
  void SetUp() override {
    setenv("BUILD_WORKING_DIRECTORY", here_.path().c_str(), 1);
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
  }

  void TearDown() override {
    EXPECT_TRUE(waitpid(-1, nullptr, WNOHANG) == -1 && errno == ECHILD)
        << "a child is left";
  }

  int Execute(const std::vector<std::string>& arguments,
              double max_silence_ms = 60e3) {
    out_.str("");
    log_.str("");
    return RunExperiments(arguments, {.experiments = FindDataFiles(".studies"),
                                      .recorded_runs = recorded_,
                                      .out = out_,
                                      .log = log_,
                                      .max_silence_ms = max_silence_ms,
                                      .summaries = summaries_});
  }

  // By variant, the last case in the folder "out".
  std::map<std::string, Case> Cases() const {
    const auto run = ReadRun(here_ / "out").value();
    std::map<std::string, Case> cases;
    for (const Case& result : run.cases) cases[result.id.variant] = result;
    return cases;
  }

  const ScratchDirectory here_;
  std::vector<std::filesystem::path> recorded_;
  Summaries summaries_;
  std::ostringstream out_;
  std::ostringstream log_;
};

TEST_F(RunnerTest, GivesEachPointItsEnvironmentAndItsCalibration) {
  setenv("WITNESS", "the user's", 1);
  ASSERT_EQ(Execute({"--filter=witness", "--out=out"}), 0) << log_.str();
  const std::vector<Case> cases = ReadRun(here_ / "out").value().cases;
  ASSERT_THAT(cases, SizeIs(4));
  for (const Case& result : cases) {
    EXPECT_EQ(result.labels.at("variable"),
              ToString(result.id.params.at("count")));
    EXPECT_EQ(result.Metric("calibration_cases"),
              result.id.study == "witness" ? 2 : 0);
    EXPECT_EQ(result.Metric("probed"), 4);
    EXPECT_THAT(result.blocks, testing::ElementsAre(Block{3, "K", 1, 2}));
  }
  EXPECT_NE(cases[2].Metric("process"), cases[3].Metric("process"));
}

TEST_F(RunnerTest, ObservesADemonstrationAndDoesNotFail) {
  ASSERT_EQ(Execute({"--filter=demonstration", "--out=out"}), 0) << log_.str();
  const std::map<std::string, Case> cases = Cases();
  for (const char* variant : {"racy", "lazy"}) {
    EXPECT_EQ(cases.at(variant).status, CaseStatus::kObserved);
    EXPECT_THAT(cases.at(variant).samples_ms, SizeIs(0));
  }
  EXPECT_THAT(cases.at("racy").reason, AllOf(HasSubstr("race on y[0, 200)"),
                                             HasSubstr("right this time")));
  EXPECT_THAT(cases.at("lazy").reason,
              HasSubstr("no race. It gave a wrong result: y[0]"));
}

TEST_F(RunnerTest, EachVariantOfAPointHasAFateOfItsOwn) {
  EXPECT_EQ(Execute({"--filter=mixed", "--out=out"}), 1);
  const std::map<std::string, Case> cases = Cases();
  EXPECT_EQ(cases.at("base").status, CaseStatus::kSkipped);
  EXPECT_EQ(cases.at("on_cpu").status, CaseStatus::kOk);
  EXPECT_EQ(cases.at("sometimes").Metric("wrong_fraction"), 0.25);
  EXPECT_EQ(cases.at("lacking").status, CaseStatus::kSkipped);
  EXPECT_EQ(cases.at("failing").status, CaseStatus::kFailed);
  EXPECT_EQ(cases.at("failing_shown").status, CaseStatus::kObserved);
  EXPECT_EQ(cases.at("failing_shown").labels.at("error"), "it broke");
}

TEST_F(RunnerTest, WantOfMemoryCostsOnlyWhatDoesNotFit) {
  ASSERT_EQ(Execute({"--filter=cramped", "layout=nchw", "--out=out"}), 0)
      << log_.str();
  const std::map<std::string, Case> cases = Cases();
  EXPECT_EQ(cases.at("base").status, CaseStatus::kOk);
  EXPECT_EQ(cases.at("base").Metric("floor_ms"), std::nullopt);
  EXPECT_EQ(ToString(cases.at("base").id.params), "layout=NCHW");
  EXPECT_EQ(cases.at("plain").Metric("reported"), 7);
  EXPECT_EQ(cases.at("runs_out").status, CaseStatus::kSkipped);
  EXPECT_EQ(cases.at("runs_out").reason, "no room");
}

TEST_F(RunnerTest, MeasuresADisturbedPointOnceMore) {
  for (const int times : {0, 1, 9}) {
    std::filesystem::remove_all(here_ / "out");
    EXPECT_EQ(Execute({"--filter=unsteady", "times=" + std::to_string(times),
                       "--out=out"}),
              1);
    const Case base = Cases().at("base");
    EXPECT_EQ(base.Metric("measurement"), times == 0 ? 1 : 2);
    EXPECT_EQ(base.Label("measured_again"), times == 0 ? "" : "it was hot");
    EXPECT_EQ(base.Label("disturbed"), times == 9 ? "it was hot" : "");
    EXPECT_EQ(Cases().at("failing").status, CaseStatus::kFailed);
  }
}

TEST_F(RunnerTest, StoresNoHomeFolder) {
  EXPECT_EQ(Execute({"--filter=unsteady", "--out=out"}), 1);
  EXPECT_THAT(here_.Read("out/faulty.jsonl"),
              AllOf(HasSubstr("~/weights"), Not(HasSubstr("kim"))));
}

TEST_F(RunnerTest, FindsAMissingPeerBeforeItMeasures) {
  EXPECT_EQ(Execute({"--filter=cramped", "--peers", "--out=out"}), 2);
  EXPECT_THAT(log_.str(), HasSubstr("no torch/torch_peer.py"));
  EXPECT_FALSE(std::filesystem::exists(here_ / "out"));
}

TEST_F(RunnerTest, ResumingSparesAFileThatIsNoRun) {
  here_.Write("out/run.json", R"({"my": "settings"})");
  EXPECT_EQ(Execute({"--filter=twin", "--resume", "--out=out"}), 2);
  EXPECT_THAT(log_.str(), HasSubstr("describes no run"));
  EXPECT_EQ(here_.Read("out/run.json"), R"({"my": "settings"})");
}

TEST_F(RunnerTest, TheDoctorMeasuresNothing) {
  EXPECT_EQ(Execute({"--doctor"}), 0);
  EXPECT_THAT(out_.str(), ContainsRegex("PROBLEM +card"));
  EXPECT_EQ(Execute({"--doctor", "--require_gpu"}), 2);
  EXPECT_FALSE(std::filesystem::exists(here_ / "runs"));
}

TEST_F(RunnerTest, SaysWhichFlagsHaveNoEffect) {
  EXPECT_EQ(Execute({"--filter=twin", "--preset=smoke", "--mps", "--peers"}),
            0);
  EXPECT_THAT(log_.str(), AllOf(HasSubstr("--mps has no effect: no selected"),
                                HasSubstr("--peers has no effect")));
  EXPECT_EQ(Execute({"--filter=cramped", "--list", "--peers", "--trace"}), 0);
  EXPECT_EQ(log_.str(), "Notice: --trace has no effect: nothing is measured\n");
}

TEST_F(RunnerTest, SaysWhyAPaperSelectsNothing) {
  EXPECT_EQ(Execute({"--paper=nobody"}), 2);
  EXPECT_THAT(log_.str(), ContainsRegex("unknown paper; choose from .*harris"));
  EXPECT_EQ(Execute({"--paper", "Harris"}), 2);
  EXPECT_THAT(log_.str(), HasSubstr("they are in stream_overlap/copy_compute"));
}

TEST_F(RunnerTest, MeasuresSoundCasesAndSaysWhereTheyAre) {
  ASSERT_EQ(Execute({"--filter=sound", "--preset=smoke", "--out=out"}), 0)
      << log_.str();
  const std::map<std::string, Case> cases = Cases();
  EXPECT_THAT(cases, SizeIs(4));
  for (const auto& [variant, result] : cases) {
    EXPECT_THAT(result.samples_ms, SizeIs(3)) << variant;
  }
  EXPECT_THAT(cases.at("base").control_ms, SizeIs(3));
  EXPECT_GT(cases.at("twin").Metric("floor_ms"), 0);
  EXPECT_THAT(out_.str(), AllOf(HasSubstr("Cases: 4 ok, 0 failed"),
                                HasSubstr((here_ / "out").string())));
  EXPECT_THAT(here_.Read("out/run.json"),
              Not(HasSubstr(here_.path().string())));
}

TEST_F(RunnerTest, AFaultFailsItsOwnCaseAndTheRestGoOn) {
  EXPECT_EQ(Execute({"--filter=broken", "--preset=smoke", "--out=out"}, 5000),
            1);
  const std::map<std::string, Case> cases = Cases();
  const std::map<std::string, std::string> failures = {
      {"wrong", "wrong result: y[1]"},
      {"lazy", "nan"},
      {"race", "race on y[0, 100)"},
      {"too_few", "y[2] is missing"},
      {"hang", "no sign of life"},
      {"crash", "process died of signal 9"},
      {"crash_in_threads", "process died of signal 9"},
      {"crash_in_processes", "worker 0 died of signal 9"},
      {"hang_in_threads", "worker 0 gave no answer"},
      {"hang_in_processes", "worker 0 gave no answer"}};
  for (const auto& [variant, reason] : failures) {
    EXPECT_EQ(cases.at(variant).status, CaseStatus::kFailed) << variant;
    EXPECT_THAT(cases.at(variant).reason, HasSubstr(reason));
    EXPECT_THAT(cases.at(variant).samples_ms, SizeIs(0));
  }
  EXPECT_EQ(cases.at("base").status, CaseStatus::kOk);
  EXPECT_EQ(cases.at("last").status, CaseStatus::kOk);
}

TEST_F(RunnerTest, SkipsWhatDoesNotFit) {
  EXPECT_EQ(Execute({"--filter=huge", "--out=out"}), 0);
  EXPECT_EQ(Cases().at("huge").status, CaseStatus::kSkipped);
  EXPECT_THAT(Cases().at("huge").reason,
              ContainsRegex(
                  "needs [0-9]+ bytes .* host memory, and [0-9]+ .* are free"));
}

TEST_F(RunnerTest, WithoutAGpuRecordedTimesStandApart) {
  recorded_ = {"old"};
  summaries_.recorded_tables = [](const streamlab::Run&,
                                  Summaries::Folders recorded) {
    return "777 ms in " + recorded[0].string();
  };
  summaries_.tables = [](const streamlab::Run& run) {
    return run.LackedAGpu(run.cases.at(0)) ? "not timed" : "timed";
  };
  EXPECT_EQ(
      Execute({"--filter=sound", "processor=gpu", "--out=out", "--trace"}), 0);
  EXPECT_THAT(
      out_.str(),
      ContainsRegex(
          "777 ms in old.*Measured here: no GPU.*not timed.*Cases: 0 ok"));
  EXPECT_THAT(log_.str(), AllOf(HasSubstr("checked, but not timed: no "),
                                HasSubstr("No traces")));
  EXPECT_EQ(Cases().at("base").status, CaseStatus::kSkipped);
  EXPECT_THAT(here_.Read("out/faulty.jsonl"), Not(HasSubstr("777")));
}

TEST_F(RunnerTest, MisuseGetsOneLineAndLeavesNoRun) {
  here_.Write("file", "");
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"--bogus", "unknown flag --bogus"},
      {"--benchmark_bogus=1", "--benchmark_bogus"},
      {"--benchmark_time_unit=years", "choose ns, us, ms or s"},
      {"bogus=1",
       "unknown axis bogus; the selected studies have count, layout, "
       "processor, times"},
      {"count=10000", "out of range"},
      {"--device=99", "--device=99 can't be used: no"},
      {"--filter=nothing", "matches no"},
      {"--require_gpu", "--require_gpu: no "},
      {"--out=file/below", "can't create"}};
  for (const auto& [argument, cause] : mistakes) {
    EXPECT_EQ(Execute({argument}), 2) << argument;
    EXPECT_THAT(log_.str(), HasSubstr(cause));
    EXPECT_EQ(std::ranges::count(log_.str(), '\n'), 1) << log_.str();
  }
  EXPECT_FALSE(std::filesystem::exists(here_ / "runs"));
}

TEST_F(RunnerTest, NeverOverwritesARun) {
  ASSERT_EQ(
      Execute({"--filter=twin", "--out=out", "--benchmark_out=absent/file"}),
      2);
  ASSERT_EQ(Execute({"--filter=twin", "--out=out"}), 0);
  const std::string before = here_.Read("out/faulty.jsonl");
  EXPECT_EQ(Execute({"--filter=twin", "--out=out"}), 2);
  EXPECT_EQ(here_.Read("out/faulty.jsonl"), before);
  for (int i = 0; i < 3; ++i) {
    ASSERT_EQ(Execute({"--filter=twin", "--preset=smoke"}), 0);
  }
  EXPECT_EQ(std::ranges::distance(
                std::filesystem::directory_iterator(here_ / "runs")),
            3);
}

TEST_F(RunnerTest, GoogleBenchmarksFlagsSpanAllPoints) {
  ASSERT_EQ(
      Execute({"--benchmark_filter=sound/twin", "processor=cpu", "--out=out",
               "--benchmark_out=all.json", "--benchmark_repetitions=4",
               "--benchmark_min_time=0.0001s", "--benchmark_format=csv"}),
      0);
  const Json rows = Json::parse(here_.Read("all.json"))["benchmarks"];
  // Two points of two variants, a floor and a control.
  EXPECT_EQ(
      std::ranges::count_if(
          rows, [](const Json& row) { return row["run_type"] == "iteration"; }),
      2 * 4 * 4);
  EXPECT_THAT(Cases().at("twin").samples_ms, SizeIs(4));
  EXPECT_EQ(out_.str().rfind("name,iterations"), 0);
}

TEST_F(RunnerTest, ListsAndExplainsWithoutRunning) {
  EXPECT_EQ(Execute({"--list", "--filter=race", "count=20"}), 0);
  EXPECT_EQ(out_.str(),
            "faulty/broken/base count=20\nfaulty/broken/race count=20\n");
  EXPECT_EQ(Execute({"--explain", "--filter=race", "count=20"}), 0);
  EXPECT_THAT(out_.str(), AllOf(HasSubstr("no race"),
                                HasSubstr("PROBLEM: race on y[0, 20)")));
  EXPECT_FALSE(std::filesystem::exists(here_ / "runs"));
}

}  // namespace
}  // namespace streamlab
