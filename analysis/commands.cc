#include "analysis/commands.h"

#include <cmath>
#include <filesystem>
#include <map>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "analysis/advice.h"
#include "analysis/amounts.h"
#include "analysis/comparison.h"
#include "analysis/inputs.h"
#include "analysis/report.h"
#include "common/base/data_files.h"
#include "common/base/files.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {
namespace {

namespace fs = std::filesystem;

constexpr char kReportUsage[] =
    R"(Turns runs into a report: REPORT.md, index.html, tables/ and figures/.

  tools/bazel run //analysis -- [RUN_OR_FILE...] [--out=DIR] [--nofigures]

  RUN_OR_FILE   A run's folder, a .jsonl file of a run, or Google Benchmark's
                JSON. By default, the recorded runs in analysis/results.
  --out=DIR     Where the report goes. By default, report.
  --nofigures   Leaves out the figures, which take most of the time.
)";

constexpr char kCompareUsage[] =
    R"(Lists what changed between two runs, and exits 1 on a regression or a new
failure, and 2 if it could judge nothing.

  tools/bazel run //analysis:compare -- OLD NEW [--tolerance=PERCENT]

  OLD, NEW              Each a run's folder, a .jsonl file of a run, or Google
                        Benchmark's JSON.
  --tolerance=PERCENT   How much slower a case may get and not be a regression.
                        By default, 2.
)";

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
  RUN            A run with stream_overlap's calibration, to fit the model to.
                 By default, each recorded run.
)";

// Abseil's parser isn't used: it exits 1 on misuse, which means a regression.
struct Arguments {
  std::vector<fs::path> paths;
  std::map<std::string, std::string> values;  // Starts as the defaults.
  std::map<std::string, bool> switches;
};

absl::Status Parse(absl::Span<const std::string> words, Arguments& parsed) {
  parsed.switches["--help"] = false;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string word = words[i] == "-h" ? "--help" : words[i];
    auto [flag, value] = std::pair<std::string, std::string>(
        absl::StrSplit(word, absl::MaxSplits('=', 1)));
    if (word.empty()) return absl::InvalidArgumentError("an argument is empty");
    if (!word.starts_with('-')) {
      parsed.paths.push_back(UserPath(word));
    } else if (parsed.switches.contains(word)) {
      parsed.switches[word] = true;
    } else if (!parsed.values.contains(flag)) {
      return absl::InvalidArgumentError(
          absl::StrCat("unknown flag ", word, "; see --help"));
    } else {
      if (flag == word && i + 1 < words.size() &&
          !words[i + 1].starts_with("--")) {
        value = words[++i];
      }
      if (value.empty()) {
        return absl::InvalidArgumentError(flag + " needs a value");
      }
      parsed.values[flag] = value;
    }
  }
  return absl::OkStatus();
}

void Warn(absl::Span<const std::string> warnings, std::ostream& errors) {
  for (const std::string& warning : warnings) {
    errors << "warning: " << OneLine(warning) << "\n";
  }
}

absl::StatusOr<std::vector<Source>> ReadAndWarn(
    absl::Span<const fs::path> paths, std::ostream& errors) {
  ASSIGN_OR_RETURN(std::vector<Source> sources, ReadSources(paths));
  for (const Source& source : sources) Warn(source.run.warnings, errors);
  return sources;
}

absl::StatusOr<std::vector<Source>> ReadOrRecorded(std::vector<fs::path> paths,
                                                   std::ostream& errors) {
  if (paths.empty()) paths = RecordedRuns();
  if (paths.empty()) {
    return absl::NotFoundError(
        "analysis/results holds no recorded run; name a run's folder");
  }
  return ReadAndWarn(paths, errors);
}

absl::StatusOr<int> WriteReport(absl::Span<const std::string> words,
                                std::ostream& out, std::ostream& errors) {
  Arguments arguments = {.values = {{"--out", "report"}},
                         .switches = {{"--nofigures", false}}};
  RETURN_IF_ERROR(Parse(words, arguments));
  if (arguments.switches["--help"]) {
    out << kReportUsage;
    return 0;
  }
  ASSIGN_OR_RETURN(const std::vector<Source> sources,
                   ReadOrRecorded(arguments.paths, errors));
  ASSIGN_OR_RETURN(
      Report report,
      MakeReport(sources, arguments.switches["--nofigures"] ? Figures::kOmit
                                                            : Figures::kDraw));
  Warn(report.warnings, errors);
  const fs::path folder = UserPath(arguments.values["--out"]);
  RETURN_IF_ERROR(Publish(std::move(report.files), folder));
  out << "Wrote " << (folder / "REPORT.md").string()
      << " and index.html beside it.\n";
  return 0;
}

absl::StatusOr<int> PrintComparison(absl::Span<const std::string> words,
                                    std::ostream& out, std::ostream& errors) {
  Arguments arguments = {.values = {{"--tolerance", "2"}}};
  RETURN_IF_ERROR(Parse(words, arguments));
  if (arguments.switches["--help"]) {
    out << kCompareUsage;
    return 0;
  }
  double percent = 0;
  if (!absl::SimpleAtod(absl::StripSuffix(arguments.values["--tolerance"], "%"),
                        &percent) ||
      !std::isfinite(percent) || percent < 0) {
    return absl::InvalidArgumentError(
        "--tolerance must be a percentage, such as 5");
  }
  if (arguments.paths.size() != 2) {
    return absl::InvalidArgumentError("give two runs, OLD and NEW; see --help");
  }
  ASSIGN_OR_RETURN(const std::vector<Source> before,
                   ReadAndWarn({arguments.paths[0]}, errors));
  ASSIGN_OR_RETURN(const std::vector<Source> after,
                   ReadAndWarn({arguments.paths[1]}, errors));
  if (before.size() != 1 || after.size() != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat(arguments.paths[before.size() != 1 ? 0 : 1].string(),
                     " holds several runs; name one of them"));
  }
  ASSIGN_OR_RETURN(const Comparison comparison,
                   Compare(before[0], after[0], percent / 100));
  out << comparison.text;
  if (comparison.regressions > 0) return 1;
  if (comparison.judged > 0) return 0;
  return absl::FailedPreconditionError(
      absl::StrCat("nothing could be judged: no case has ", kMinSamples,
                   " samples in both runs"));
}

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

absl::StatusOr<int> PrintAdvice(absl::Span<const std::string> words,
                                std::ostream& out, std::ostream& errors) {
  Arguments arguments = {.values = {{"--up", ""},
                                    {"--down", ""},
                                    {"--kernel", ""},
                                    {"--memory", ""},
                                    {"--chunks", ""},
                                    {"--bus", ""}}};
  RETURN_IF_ERROR(Parse(JoinUnits(words), arguments));
  if (arguments.switches["--help"]) {
    out << kAdviseUsage;
    return 0;
  }
  const auto read = [&](const std::string& flag,
                        auto parse) -> decltype(parse("")) {
    const std::string& typed = arguments.values[flag];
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
  if (!arguments.values["--memory"].empty()) {
    ASSIGN_OR_RETURN(given.budget_bytes, read("--memory", ParseBytes));
  }
  if (!arguments.values["--chunks"].empty()) {
    ASSIGN_OR_RETURN(given.chunks, read("--chunks", [](std::string_view typed) {
                       return ParseCount(typed, kMaxAdvisedChunks);
                     }));
  }
  if (!arguments.values["--bus"].empty()) {
    ASSIGN_OR_RETURN(given.bus, read("--bus", ParseBusRates));
  }
  if (job.up_bytes + job.down_bytes == 0) {
    return absl::InvalidArgumentError(
        "--up and --down are both 0, so there is no copy to overlap");
  }
  ASSIGN_OR_RETURN(const std::vector<Source> sources,
                   ReadOrRecorded(arguments.paths, errors));
  std::vector<std::string> texts;
  absl::Status failure;
  for (const Source& source : sources) {
    const absl::StatusOr<std::string> text = Advise(source, job, given);
    failure.Update(text.status());
    if (text.ok()) texts.push_back(*text);
  }
  // A recorded card may lack the calibration, but a run that was named may not.
  if (texts.empty() || !arguments.paths.empty()) RETURN_IF_ERROR(failure);
  out << absl::StrJoin(texts, "\n");
  return 0;
}

int ExitStatus(absl::StatusOr<int> result, std::ostream& out,
               std::ostream& errors) {
  if (!out.flush()) {
    result = absl::DataLossError("can't write to standard output");
  }
  if (!result.ok()) {
    errors << "error: " << OneLine(result.status().message()) << "\n";
  }
  return result.value_or(2);
}

}  // namespace

int ReportCommand(absl::Span<const std::string> arguments, std::ostream& out,
                  std::ostream& errors) {
  return ExitStatus(WriteReport(arguments, out, errors), out, errors);
}

int CompareCommand(absl::Span<const std::string> arguments, std::ostream& out,
                   std::ostream& errors) {
  return ExitStatus(PrintComparison(arguments, out, errors), out, errors);
}

int AdviseCommand(absl::Span<const std::string> arguments, std::ostream& out,
                  std::ostream& errors) {
  return ExitStatus(PrintAdvice(arguments, out, errors), out, errors);
}

}  // namespace streamlab::analysis
