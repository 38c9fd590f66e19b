#include "common/runner/peers.h"

#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/results/run_writer.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// A stand-in for a peer, in the shell's language.
constexpr char kScript[] = R"(out=$2; shift 8
for case; do
  case $case in
  *torch_crash*) printf '{"half' >>"$out"; echo 'out of memory' >&2; exit 3 ;;
  *torch_hang*) exec sleep 100 ;;
  *torch_absent*) echo "No module named 'torch'" >&2; exit 1 ;;
  esac
  echo "$case" | sed 's/"samples_ms":\[/&2/' >>"$out"
done)";

// "status: reason" of each case.
std::vector<std::string> Outcomes(const std::vector<std::string>& peers,
                                  const char* python = "sh",
                                  const std::string& no_gpu = "") {
  setenv("STREAMLAB_PYTHON", python, 1);
  const ScratchDirectory folder;
  ExperimentProcess experiment("e.studies", {}, 0);
  std::ostringstream log;
  EXPECT_OK(RunPeers({.items = {{.experiment = &experiment,
                                 .study = "s",
                                 .variants = {"serial"},
                                 .peers = peers}}},
                     {{folder.Write("e/torch_peer.py", kScript)},
                      {},
                      no_gpu,
                      /*timeout_ms=*/2000,
                      log},
                     RunWriter::Claim(folder / "run").value()));
  std::vector<std::string> outcomes;
  const Run run = ReadRun(folder / "run/e.torch.jsonl").value();
  for (const Case& result : run.cases) {
    EXPECT_EQ(result.baseline, "serial");
    outcomes.push_back(
        absl::StrCat(ToString(result.status), ": ", result.reason));
  }
  return outcomes;
}

TEST(Peers, ACrashOrAHangFailsOnlyItsOwnCase) {
  EXPECT_THAT(
      Outcomes({"torch_a", "torch_crash", "torch_b", "torch_hang", "torch_c"}),
      ElementsAre(
          "ok: ", "failed: the peer exited with status 3: out of memory",
          "ok: ", HasSubstr("failed: the peer died"), "ok: "));
}

TEST(Peers, AreSkippedWithoutPythonPyTorchOrAGpu) {
  EXPECT_THAT(Outcomes({"torch_a"}, "no_such_python"),
              ElementsAre(HasSubstr("skipped: can't start no_such_python")));
  EXPECT_THAT(Outcomes({"torch_absent", "torch_a"}),
              testing::Each(HasSubstr("skipped: PyTorch isn't installed")));
  EXPECT_THAT(Outcomes({"torch_a"}, "sh", "no driver"),
              ElementsAre("skipped: no driver"));
}

}  // namespace
}  // namespace streamlab
