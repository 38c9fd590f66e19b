#include "analysis/commands/diagnose/diagnose_command.h"

#include <filesystem>
#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "analysis/commands/advise/amounts.h"
#include "analysis/commands/command.h"
#include "analysis/commands/diagnose/account.h"
#include "analysis/commands/diagnose/cure_words.h"
#include "analysis/commands/diagnose/outputs.h"
#include "analysis/commands/diagnose/timeline_picture.h"
#include "analysis/traces/trace_file.h"
#include "common/base/files.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/diagnosis/diagnosis.h"

namespace streamlab::analysis {
namespace {

constexpr char kDiagnoseUsage[] =
    R"(Reads a profiler's trace, names what limits it, and predicts each cure. Needs no GPU.

  tools/bazel run //analysis:diagnose -- TRACE [--out=DIR] [--json]
                                         [--bus=UP,DOWN,BOTH] [--device=N]

  TRACE      PyTorch's or streamlab's trace, plain or gzipped, or the SQLite
             export of Nsight Systems. docs/diagnose.md shows how to make one.
  --out      Also writes DIR/diagnosis.html, with the timelines.
  --json     Prints one JSON object in place of the text.
  --bus      The rates of pinned copies in GB/s: up, down, and each way while
             both are busy. By default the trace's own, or else an assumption.
  --device   The card, in a trace of several. By default, the busiest.
)";

absl::StatusOr<std::filesystem::path> WritePage(
    const std::filesystem::path& folder, const std::string& html) {
  std::filesystem::path page = folder / "diagnosis.html";
  if (Exists(page) && !absl::StrContains(ReadFile(page).value_or(""),
                                         absl::StrCat("<title>", kPageTitle))) {
    return absl::AlreadyExistsError(
        page.string() +
        " was not written by diagnose, and would be lost; move it, or choose "
        "another --out");
  }
  RETURN_IF_ERROR(MakeDirectories(folder));
  RETURN_IF_ERROR(WriteFile(page, html, WriteMode::kAtomic));
  return page;
}

absl::StatusOr<int> PrintDiagnosis(const CommandLine& line, std::ostream& out,
                                   std::ostream& errors) {
  if (line.operands.size() != 1) {
    return absl::InvalidArgumentError("name one trace; see --help");
  }
  std::optional<BusRates> bus;
  if (const std::string typed = line.Value("bus"); !typed.empty()) {
    const absl::StatusOr<BusRates> rates = ParseBusRates(typed);
    if (!rates.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("--bus=", typed, ": ", rates.status().message()));
    }
    bus = *rates;
  }
  std::optional<int64_t> device;
  if (const std::string typed = line.Value("device");
      !typed.empty() && !absl::SimpleAtoi(typed, &device.emplace())) {
    return absl::InvalidArgumentError(
        absl::StrCat("--device=", typed, ": give a card's number, such as 0"));
  }
  ASSIGN_OR_RETURN(const CureWords words, ReadCureWords());
  const std::filesystem::path path = UserPath(line.operands[0]);
  ASSIGN_OR_RETURN(LoadedTrace trace, ReadTraceFile(path, device));
  if (diagnosis::InferFullKernels(trace.timeline)) {
    trace.notes.emplace_back(
        "The trace gives no launch shapes. Its kernels held each other up, so "
        "each is taken to fill the SMs.");
  }
  const diagnosis::Diagnosis found = diagnosis::Diagnose(trace.timeline, bus);
  const Account account =
      MakeAccount(path.filename().string(), trace, found, words);
  const bool as_json = line.switched_on.contains("json");
  std::filesystem::path page;
  if (!line.Value("out").empty()) {
    ASSIGN_OR_RETURN(
        page, WritePage(UserPath(line.Value("out")),
                        ToPage(account, DrawTimelines(trace.timeline, found))));
  }
  out << (as_json ? ToJsonText(trace, found, account) : ToScreen(account));
  if (!page.empty()) {
    (as_json ? errors : out) << "Wrote " << OneLine(page.string()) << "\n";
  }
  return 0;
}

}  // namespace

int DiagnoseCommand(absl::Span<const std::string> arguments, std::ostream& out,
                    std::ostream& errors) {
  return RunCommand(
      {kDiagnoseUsage, {{"out", "bus", "device"}, {"json"}}, PrintDiagnosis},
      arguments, out, errors);
}

}  // namespace streamlab::analysis
