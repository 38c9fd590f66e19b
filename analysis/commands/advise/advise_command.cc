#include "analysis/commands/advise/advise_command.h"

#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/commands/advise/advice.h"
#include "analysis/commands/advise/amounts.h"
#include "analysis/commands/command.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {
namespace {

constexpr char kAdviseUsage[] =
    R"(Predicts how best to cut up an upload, a kernel and a download. Needs no GPU.

  tools/bazel run //analysis:advise -- --up=SIZE --down=SIZE --kernel=TIME
                                       [--memory=SIZE] [--chunks=N]
                                       [--bus=RATE] [RUN...]

  --up, --down   The bytes to upload and to download: 400MB, 1.5 GiB, 4e8 or 0.
  --kernel       The kernel's time on all of the data: 5ms, 250us or 1.5s.
  --memory       The device memory that the buffers may take. By default, any.
  --chunks       A fixed number of chunks, such as a model's layers. By default,
                 the best number.
  --bus          The bus's rate in GB/s, in place of the run's: 16, 16GB/s, or
                 UP,DOWN,BOTH. The last is each way's while both are busy.
  RUN            A run with the model's calibration, to fit the model to.
                 By default, each recorded run.
)";

// Joins a unit to the flag before it, since a shell splits --up=1.5 GiB.
std::vector<std::string> JoinUnits(absl::Span<const std::string> words) {
  std::vector<std::string> joined;
  for (const std::string& word : words) {
    const bool is_unit =
        !word.empty() && !absl::ascii_isdigit(word.back()) &&
        (ParseBytes("1" + word).ok() || ParseMilliseconds("1" + word).ok() ||
         ParseBusRates("1" + word).ok());
    if (is_unit && !joined.empty() && !joined.back().empty() &&
        absl::ascii_isdigit(joined.back().back())) {
      absl::StrAppend(&joined.back(), " ", word);
    } else {
      joined.push_back(word);
    }
  }
  return joined;
}

absl::StatusOr<int> PrintAdvice(const CommandLine& line, std::ostream& out,
                                std::ostream& errors) {
  const auto read = [&](const std::string& flag,
                        auto parse) -> decltype(parse("")) {
    const std::string typed = line.Value(flag.substr(2));
    if (typed.empty()) {
      return absl::InvalidArgumentError(flag + " is missing; see --help");
    }
    const auto value = parse(typed);
    if (value.ok()) return *value;
    return absl::InvalidArgumentError(
        absl::StrCat(flag, "=", typed, ": ", value.status().message()));
  };
  PipelineJob job;
  Constraints given;
  ASSIGN_OR_RETURN(job.up_bytes, read("--up", ParseBytes));
  ASSIGN_OR_RETURN(job.down_bytes, read("--down", ParseBytes));
  ASSIGN_OR_RETURN(job.kernel_ms, read("--kernel", ParseMilliseconds));
  if (!line.Value("memory").empty()) {
    ASSIGN_OR_RETURN(given.budget_bytes, read("--memory", ParseBytes));
  }
  if (!line.Value("chunks").empty()) {
    ASSIGN_OR_RETURN(given.chunks, read("--chunks", [](std::string_view typed) {
                       return ParseCount(typed, kMaxAdvisedChunks);
                     }));
  }
  if (!line.Value("bus").empty()) {
    ASSIGN_OR_RETURN(given.bus, read("--bus", ParseBusRates));
  }
  if (job.up_bytes + job.down_bytes == 0) {
    return absl::InvalidArgumentError(
        "--up and --down are both 0, so there is no copy to overlap");
  }
  ASSIGN_OR_RETURN(const std::vector<Source> sources,
                   ReadAndWarn(line.operands, errors));
  std::vector<std::string> texts;
  absl::Status failure;
  for (const Source& source : sources) {
    const absl::StatusOr<std::string> text = Advise(source, job, given);
    failure.Update(text.status());
    if (text.ok()) texts.push_back(*text);
  }
  // A recorded card may lack the calibration, but a run that was named may not.
  if (texts.empty() || !line.operands.empty()) RETURN_IF_ERROR(failure);
  out << absl::StrJoin(texts, "\n");
  return 0;
}

}  // namespace

int AdviseCommand(absl::Span<const std::string> arguments, std::ostream& out,
                  std::ostream& errors) {
  return RunCommand({kAdviseUsage,
                     {{"up", "down", "kernel", "memory", "chunks", "bus"}},
                     PrintAdvice},
                    JoinUnits(arguments), out, errors);
}

}  // namespace streamlab::analysis
