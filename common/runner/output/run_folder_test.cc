// Interruptions, --resume and --shard, through the whole runner.

#include "common/runner/output/run_folder.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "common/base/data_files.h"
#include "common/results/folders.h"
#include "common/results/run_writer.h"
#include "common/runner/runner.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using Words = std::vector<std::string>;

class RunFolderTest : public testing::Test {
 protected:
  void SetUp() override {
    setenv("BUILD_WORKING_DIRECTORY", here_.path().c_str(), 1);
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
  }
  void TearDown() override { unsetenv("STREAMLAB_DATA_FILES"); }

  // Three points of four cases, with processes among them.
  int Execute(Words more = {}) {
    more.insert(more.begin(),
                {"--filter=sound", "processor=cpu", "count=20,40,60",
                 "--preset=smoke", "--out=out"});
    return ExecuteJust(more);
  }

  int ExecuteJust(const Words& arguments) {
    log_.str("");
    std::ostringstream out;
    return RunExperiments(
        arguments, {.experiments = experiments_, .out = out, .log = log_});
  }

  std::string Lines() const {
    return ReadFile(here_ / "out/faulty.jsonl").value_or("");
  }
  ::streamlab::Run Read(const std::string& folder = "out") const {
    return ReadRun(here_ / folder).value();
  }

  void ExpectResumeToFinish() {
    const std::string before = Lines();
    ASSERT_EQ(Execute({"--resume"}), 0) << log_.str();
    EXPECT_TRUE(Lines().starts_with(before));
    EXPECT_THAT(Read().cases, SizeIs(12));
    EXPECT_THAT(Read().warnings, IsEmpty());
  }

  const std::vector<std::filesystem::path> experiments_ =
      FindDataFiles(".studies");
  const ScratchDirectory here_;
  std::ostringstream log_;
};

TEST_F(RunFolderTest, ASignalLosesOnlyThePointInFlightAndLeavesNoChild) {
  for (const int signal : {SIGINT, SIGTERM, SIGKILL}) {
    std::filesystem::remove_all(here_ / "out");
    std::filesystem::remove(here_ / "stalled");
    const pid_t runner = fork();
    if (runner == 0) {
      setpgid(0, 0);
      std::signal(SIGINT, SIG_DFL);
      setenv("STALL", (here_ / "stalled").c_str(), 1);
      _exit(Execute());
    }
    while (!std::filesystem::exists(here_ / "stalled")) {
      absl::SleepFor(absl::Milliseconds(2));
    }
    kill(signal == SIGINT ? -runner : runner, signal);
    while (wait(nullptr) > 0) {  // It would hang on a child that was left.
    }
    EXPECT_THAT(Read().cases, SizeIs(8));
    EXPECT_THAT(Read().warnings,
                testing::ElementsAre(HasSubstr("only 8 of its 12 cases")));
    ExpectResumeToFinish();
    EXPECT_EQ(Read().Fact("resumed"), "1");
  }
}

TEST_F(RunFolderTest, APointThatWasSuspendedIsMeasuredAgain) {
  const pid_t runner = fork();
  if (runner == 0) {
    setpgid(0, 0);
    setenv("STALL", (here_ / "stalled").c_str(), 1);
    _exit(Execute());
  }
  while (!std::filesystem::exists(here_ / "stalled")) {
    absl::SleepFor(absl::Milliseconds(2));
  }
  kill(-runner, SIGSTOP);
  int status = 0;
  waitpid(runner, &status, WUNTRACED);
  here_.Write("stalled.over", "");
  kill(-runner, SIGCONT);
  waitpid(runner, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_THAT(Read().cases, SizeIs(12));
  // Each of two threads and two processes adds a byte, in each attempt.
  EXPECT_THAT(here_.Read("stalled"), SizeIs(2 * 4));
}

TEST_F(RunFolderTest, TheBenchmarkFileOfAResumedRunHoldsEveryPoint) {
  const auto times = [&] {
    std::multiset<std::pair<std::string, float>> rows;
    for (const Json& row :
         Json(Json::parse(here_.Read("all.json"))["benchmarks"])) {
      if (row["run_type"] == "iteration") {
        rows.emplace(row["name"], row["real_time"]);
      }
    }
    return rows;
  };
  ASSERT_EQ(Execute({"--benchmark_out=all.json"}), 0);
  const auto whole = times();
  ASSERT_THAT(whole, SizeIs(3 * (4 + 2) * 3));  // With controls and floors.
  ASSERT_EQ(Execute({"--benchmark_out=all.json", "--resume"}), 0);
  EXPECT_EQ(times(), whole);
  here_.Write("out/faulty.jsonl", Lines().substr(0, Lines().size() - 30));
  ASSERT_EQ(Execute({"--benchmark_out=all.json", "--resume"}), 0);
  EXPECT_THAT(times(), SizeIs(whole.size()));
}

TEST_F(RunFolderTest, AFullDiskLeavesWholePointsAndSaysHowToGoOn) {
  ASSERT_EQ(Execute(), 0);
  const size_t whole = Lines().size();
  std::filesystem::remove_all(here_ / "out");
  rlimit limit = {};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit tight = {whole * 5 / 6, limit.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const int status = Execute();
  setrlimit(RLIMIT_FSIZE, &limit);
  EXPECT_EQ(status, 2);
  EXPECT_THAT(log_.str(),
              testing::ContainsRegex("can't write .*faulty.jsonl.*--resume"));
  EXPECT_THAT(Read().cases, SizeIs(8));
  ExpectResumeToFinish();
}

TEST_F(RunFolderTest, APointThatWasHalfWrittenIsMeasuredAgain) {
  ASSERT_EQ(Execute(), 0);
  here_.Write("out/faulty.jsonl", Lines().substr(0, Lines().size() - 30));
  ASSERT_EQ(Execute({"--resume"}), 0) << log_.str();
  EXPECT_EQ(log_.str().find("count=40"), std::string::npos);
  EXPECT_THAT(Read().cases, SizeIs(12));
}

TEST_F(RunFolderTest, ResumingStartsWhatNeverBeganAndLeavesWhatHasEnded) {
  ExpectResumeToFinish();
  const std::string described = here_.Read("out/run.json");
  ExpectResumeToFinish();
  EXPECT_EQ(here_.Read("out/run.json"), described);
  here_.Write(
      "out/run.json",
      absl::StrReplaceAll(described, {{"\"seed\": 1", "\"seed\": 1.0"}}));
  ExpectResumeToFinish();
  for (const char* stub : {"", "{}\n"}) {
    std::filesystem::remove_all(here_ / "out");
    here_.Write("out/run.json", stub);
    ExpectResumeToFinish();
  }
}

TEST_F(RunFolderTest, RefusesAnotherCardBuildOrFlagsAndChangesNothing) {
  ASSERT_EQ(Execute(), 0);
  const std::string described = here_.Read("out/run.json");
  const std::string lines = Lines();
  for (const char* flag : {"--seed=2", "--trace", "--preset=quick",
                           "--filter=twin", "--shard=1/2"}) {
    EXPECT_EQ(Execute({"--resume", flag}), 2) << flag;
    EXPECT_THAT(log_.str(), HasSubstr("--resume: the "));
  }
  EXPECT_EQ(here_.Read("out/run.json"), described);
  for (const auto& [edit, cause] :
       {std::pair(R"("card": "X1", "build_id": ")", "the card was \"X1\""),
        std::pair(R"("build_id": "old)", "the build was \"old")}) {
    here_.Write("out/run.json",
                absl::StrReplaceAll(described, {{R"("build_id": ")", edit}}));
    EXPECT_EQ(Execute({"--resume"}), 2);
    EXPECT_THAT(log_.str(), HasSubstr(cause));
  }
  EXPECT_EQ(Lines(), lines);
}

TEST_F(RunFolderTest, CountsPeersAndWorkloadsAsPartOfTheBuild) {
  here_.Write("files/peer.py", "old");
  here_.Write("files/layers.toml", "old");
  setenv("STREAMLAB_DATA_FILES", (here_ / "files").c_str(), 1);
  ASSERT_EQ(Execute(), 0);
  for (const char* file : {"files/peer.py", "files/layers.toml"}) {
    here_.Write(file, "new");
    EXPECT_EQ(Execute({"--resume"}), 2) << file;
    EXPECT_THAT(log_.str(), HasSubstr("the build was"));
    here_.Write(file, "old");
    EXPECT_EQ(Execute({"--resume"}), 0) << file;
  }
}

TEST_F(RunFolderTest, RefusesAFolderThatIsBeingWritten) {
  const auto other = RunWriter::Reopen(here_ / "out");
  EXPECT_EQ(Execute({"--resume"}), 2);
  EXPECT_THAT(log_.str(), HasSubstr("being written by another run"));
}

TEST_F(RunFolderTest, ShardsMakeUpTheRunAndKeepComparisonsWhole) {
  std::vector<RunInFolder> parts;
  for (int shard = 1; shard <= 4; ++shard) {
    const std::string folder = absl::StrCat("all/", shard);
    ASSERT_EQ(
        ExecuteJust({"--filter=twin|witness", "processor=cpu",
                     absl::StrCat("--shard=", shard, "/4"), "--out=" + folder}),
        0)
        << log_.str();
    parts.push_back({Read(folder)});
  }
  EXPECT_THAT(parts[0].run.cases,
              SizeIs(4));  // The calibration, and what needs it.
  EXPECT_THAT(parts[1].run.cases, SizeIs(2));
  EXPECT_THAT(parts[3].run.cases, IsEmpty());
  const std::vector<::streamlab::Run> joined = JoinFolders(parts);
  ASSERT_THAT(joined, SizeIs(1));
  EXPECT_THAT(joined[0].cases, SizeIs(8));
  EXPECT_THAT(joined[0].warnings, IsEmpty());
  for (const char* bad : {"0/4", "5/4", "2", "a/b", "1/0"}) {
    EXPECT_EQ(ExecuteJust({absl::StrCat("--shard=", bad)}), 2);
    EXPECT_THAT(log_.str(), HasSubstr("I from 1 to N"));
  }
}

}  // namespace
}  // namespace streamlab
