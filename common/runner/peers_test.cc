// Runs Python variants from end to end, with a stand-in for PyTorch.

#include <sys/wait.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "common/base/data_files.h"
#include "common/results/run.h"
#include "common/runner/runner.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;

constexpr char kTorch[] = R"(from unittest import mock
__version__ = "2.9"
backends, device, manual_seed = mock.Mock(), object, mock.Mock()
cuda = mock.Mock(is_available=lambda: False, OutOfMemoryError=MemoryError)
)";

class PeersTest : public testing::Test {
 protected:
  void SetUp() override {
    here_.Write("torch.py", kTorch);
    setenv("BUILD_WORKING_DIRECTORY", here_.path().c_str(), 1);
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    setenv("DIARY", (here_ / "diary").c_str(), 1);
    setenv("PYTHONPATH", here_.path().c_str(), 1);
    setenv("STREAMLAB_PYTHON", FindDataFiles("/bin/python3").at(0).c_str(), 1);
  }

  void TearDown() override {
    EXPECT_TRUE(waitpid(-1, nullptr, WNOHANG) == -1 && errno == ECHILD)
        << "a child is left";
  }

  // Runs the variants that match, and returns their cases by name.
  std::map<std::string, Case> Measure(const std::string& filter,
                                      double max_silence_ms = 60e3) {
    std::filesystem::remove_all(here_ / "out");
    std::ostringstream log;
    RunExperiments(
        {"--peers", "--preset=smoke", "--out=out", "--filter=" + filter},
        {.experiments = FindDataFiles(".studies"),
         .out = log,
         .log = log,
         .max_silence_ms = max_silence_ms});
    const absl::StatusOr<streamlab::Run> run = ReadRun(here_ / "out");
    EXPECT_OK(run) << log.str();
    std::map<std::string, Case> cases;
    for (const Case& result : run.value().cases) {
      cases[result.id.variant] = result;
    }
    return cases;
  }

  const ScratchDirectory here_;
};

TEST_F(PeersTest, AreSampledAmongTheCppVariantsEachInItsOwnProcess) {
  const auto cases = Measure("mixed/(sound|other)");
  for (const char* name : {"sound", "other"}) {
    EXPECT_THAT(cases.at(name).samples_ms, ElementsAre(30, 30, 30));
    EXPECT_EQ(cases.at(name).Label("interleaved"), "yes");
  }
  EXPECT_NE(cases.at("sound").Metric("process"),
            cases.at("other").Metric("process"));
  // A round has each peer once, and the baseline and its control twice each.
  const std::string diary = here_.Read("diary");
  for (int round = 1; round <= 3; ++round) {
    EXPECT_THAT(diary.substr(diary.size() - size_t{6} * round, 6),
                testing::UnorderedElementsAreArray(std::string("ccccso")));
  }
}

TEST_F(PeersTest, SayWhenTheyWereTimedApart) {
  const auto cases = Measure("mixed/(scaled|self_timed|twice|raw|large)");
  EXPECT_THAT(cases.at("scaled").samples_ms, Each(3));
  EXPECT_EQ(cases.at("scaled").Label("interleaved"), "yes");
  EXPECT_THAT(cases.at("raw").samples_ms, ElementsAre(7));
  for (const auto& [name, why] :
       std::map<std::string, std::string>{{"self_timed", "its own samples"},
                                          {"twice", "its own samples"},
                                          {"raw", "its own samples"},
                                          {"large", "bytes of host memory"}}) {
    EXPECT_EQ(cases.at(name).status, CaseStatus::kOk) << name;
    EXPECT_EQ(cases.at(name).Label("interleaved"), "no");
    EXPECT_THAT(cases.at(name).Label("timed_apart"), HasSubstr(why));
  }
}

TEST_F(PeersTest, OnWorkersTakeAsLongAsTheSlowest) {
  EXPECT_THAT(Measure("mixed/pair").at("pair").samples_ms,
              ElementsAre(31, 31, 31));
}

TEST_F(PeersTest, AFaultFailsOnlyItsOwnCase) {
  const auto cases =
      Measure("mixed/(sound|silent|wrong|raises|crashes|on_card)");
  for (const auto& [name, reason] : std::map<std::string, std::string>{
           {"silent", "without answering"},
           {"wrong", "^wrong result: off by 1$"},
           {"raises",
            "torch_peer.py:[0-9]+ in measure .*ValueError: no weights"},
           {"crashes", "died of signal 9"},
           {"crashes_late", "died of signal 9"}}) {
    EXPECT_EQ(cases.at(name).status, CaseStatus::kFailed) << name;
    EXPECT_THAT(cases.at(name).reason, ContainsRegex(reason));
  }
  EXPECT_EQ(cases.at("on_card").status, CaseStatus::kSkipped);
  EXPECT_THAT(cases.at("sound").samples_ms, SizeIs(3));
}

TEST_F(PeersTest, AHangFailsOnlyItsOwnCase) {
  const auto cases = Measure("mixed/hangs", /*max_silence_ms=*/5000);
  EXPECT_THAT(cases.at("hangs").reason, HasSubstr("no sign of life"));
  EXPECT_EQ(cases.at("base").status, CaseStatus::kOk);
}

TEST_F(PeersTest, MayShareAProcessAndAReference) {
  const auto cases = Measure("whole");
  EXPECT_EQ(cases.at("base").Metric("process"),
            cases.at("sound").Metric("process"));
  EXPECT_EQ(cases.at("sound").Metric("tries"), 2);
  EXPECT_THAT(cases.at("base").control_ms, SizeIs(3));
  EXPECT_THAT(cases.at("sound").samples_ms, SizeIs(3));
  EXPECT_EQ(cases.at("wrong").reason, "wrong result: off by 1");
}

TEST_F(PeersTest, FindTheirImportsLoadedInAProcessOfTheirOwn) {
  here_.Write("library.py", R"(
import os
assert "TORCHINDUCTOR_COMPILE_THREADS" in os.environ  # Inductor reads it once.
scripts = 0
)");
  Measure("importing");
  const std::vector<Case> cases = ReadRun(here_ / "out").value().cases;
  EXPECT_THAT(cases, SizeIs(6));
  for (const Case& result : cases) {
    EXPECT_EQ(result.Metric("scripts"), 1) << result.reason;
  }
}

TEST_F(PeersTest, AreSkippedWithoutARecentPythonAndPyTorch) {
  const auto expect_skip = [&](const char* reason) {
    const Case result = Measure("mixed/sound").at("sound");
    EXPECT_EQ(result.status, CaseStatus::kSkipped);
    EXPECT_THAT(result.reason, HasSubstr(reason));
  };
  here_.Write("torch.py", std::string(kTorch) + "__version__ = '2.4'");
  expect_skip("PyTorch 2.4 is too old");
  std::filesystem::remove(here_ / "torch.py");
  expect_skip("PyTorch isn't installed");
  setenv("STREAMLAB_PYTHON", "no_such_python", 1);
  expect_skip("can't start no_such_python");
}

}  // namespace
}  // namespace streamlab
