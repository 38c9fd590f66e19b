#include "common/harness/protocol/options.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/files.h"
#include "common/base/status_macros.h"
#include "common/input/command_line.h"
#include "re2/re2.h"

namespace streamlab {
namespace {

constexpr std::string_view kPresets[] = {"smoke", "quick", "paper"};

absl::Status Misuse(std::string_view flag, std::string_view value,
                    std::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat("--", flag, "=", value, ": ", cause));
}

absl::Status Compile(std::string_view flag, std::string_view pattern,
                     std::shared_ptr<const RE2>& regex) {
  regex = std::make_shared<RE2>(pattern, RE2::Quiet);
  if (regex->ok()) return absl::OkStatus();
  return Misuse(flag, pattern, "not a regular expression: " + regex->error());
}

constexpr std::pair<const char*, bool Options::*> kSwitches[] = {
    {"list", &Options::list},       {"benchmark_list_tests", &Options::list},
    {"explain", &Options::explain}, {"require_gpu", &Options::require_gpu},
    {"trace", &Options::trace},     {"peers", &Options::peers},
    {"mps", &Options::mps},         {"resume", &Options::resume},
    {"doctor", &Options::doctor},   {"tables", &Options::tables}};

// Reads a value as Google Benchmark does, for which an empty one is true.
bool IsTruthy(std::string_view value) {
  return !RE2::FullMatch(value, "(?i)0|f|n|false|no|off");
}

// Sets `sampling` from a flag. NotFound means that the flag is of another kind.
absl::Status SetSamplingFlag(std::string_view name, std::string_view value,
                             Sampling& sampling) {
  constexpr const char* kSeconds = R"(([0-9]*\.?[0-9]+(?:e-?[0-9])?)s?)";
  double seconds = 0;
  if (name == "benchmark_repetitions") {
    if (!RE2::FullMatch(value, "([1-9][0-9]{0,4})", &sampling.samples)) {
      return Misuse(name, value, "needs a count from 1 to 99999");
    }
  } else if (name == "benchmark_min_time") {
    sampling.executions = 1;
    if (!RE2::FullMatch(value, "([1-9][0-9]{0,8})x", &sampling.executions) &&
        !RE2::FullMatch(value, kSeconds, &seconds)) {
      return Misuse(name, value,
                    "needs seconds, as in 0.1s, or iterations, as in 10x");
    }
    sampling.least_ms = 1e3 * seconds;
  } else if (name == "benchmark_min_warmup_time") {
    if (!RE2::FullMatch(value, kSeconds, &seconds)) {
      return Misuse(name, value, "needs seconds, as in 0.1");
    }
    sampling.warm_up_ms = 1e3 * seconds;
  } else if (name == "benchmark_enable_random_interleaving") {
    sampling.interleaved = IsTruthy(value);
  } else if (name == "benchmark_dry_run") {
    sampling.dry_run = IsTruthy(value);
  } else {
    return absl::NotFoundError(name);
  }
  return absl::OkStatus();
}

absl::Status SetBenchmarkFlag(const std::string& argument, Options& options) {
  auto [name, value] =
      std::pair<std::string_view, std::string_view>(absl::StrSplit(
          absl::StripPrefix(argument, "--"), absl::MaxSplits('=', 1)));
  if (absl::Status set = SetSamplingFlag(name, value, options.sampling);
      !absl::IsNotFound(set)) {
    options.sampling_flags.push_back(argument);
    return set;
  }
  if (name == "benchmark_filter") {
    options.benchmark_filter_excludes = absl::ConsumePrefix(&value, "-");
    return Compile(name, value == "all" ? "" : value, options.benchmark_filter);
  }
  if (name == "benchmark_out") {
    if (value.empty()) return Misuse(name, value, "needs a file");
    options.benchmark_out = value;
  } else if (name == "benchmark_format" || name == "benchmark_out_format") {
    if (!RE2::FullMatch(value, "json|csv|console")) {
      return Misuse(name, value, "choose json, csv or console");
    }
    (name == "benchmark_format" ? options.benchmark_display
                                : options.benchmark_file)
        .format = value;
  } else if (name == "benchmark_report_aggregates_only") {
    options.benchmark_file.aggregates_only = IsTruthy(value);
  } else if (name == "benchmark_display_aggregates_only") {
    options.benchmark_display.aggregates_only = IsTruthy(value);
  } else if (name == "benchmark_time_unit") {
    if (!RE2::FullMatch(value, "[num]?s")) {
      return Misuse(name, value, "choose ns, us, ms or s");
    }
    options.benchmark_time_unit = value;
  } else if (name == "benchmark_context") {
    for (const std::string_view pair : absl::StrSplit(value, ',')) {
      if (std::ranges::count(pair, '=') != 1) {
        return Misuse(name, value, "needs KEY=VALUE, with commas between");
      }
      options.benchmark_context.insert(
          std::pair<std::string, std::string>(absl::StrSplit(pair, '=')));
    }
  } else if (RE2::FullMatch(
                 name, "benchmark_(color|counters_tabular|perf_counters)")) {
    options.notices.push_back(absl::StrCat(
        "--", name, " has no effect: the reports have no colour or counters"));
  } else {
    return absl::InvalidArgumentError(absl::StrCat("unknown flag --", name));
  }
  return absl::OkStatus();
}

absl::Status SetFlag(std::string_view name, std::string_view value,
                     Options& options) {
  if (name == "filter") return Compile(name, value, options.filter);
  if (name == "out") {
    options.out = value;
  } else if (name == "workload") {
    options.workload = value;
  } else if (name == "job") {
    if (!RE2::FullMatch(value, R"((?s)(.+):([\pL_][\pL\pN_]*))",
                        &options.job_file, &options.job_name)) {
      return Misuse(name, value,
                    "needs a file and a function, as in model.py:make");
    }
  } else if (name == "shard") {
    if (!RE2::FullMatch(value, R"( *(\d+) */ *(\d{1,5}) *)", &options.shard,
                        &options.shards) ||
        options.shard < 1 || options.shard > options.shards) {
      return Misuse(name, value, "needs I/N with I from 1 to N, as in 2/8");
    }
  } else if (name == "paper") {
    options.paper = value;
  } else if (name == "preset") {
    const auto* preset =
        std::ranges::find(kPresets, absl::AsciiStrToLower(value));
    if (preset == std::end(kPresets)) {
      return Misuse(name, value,
                    "unknown preset; choose smoke, quick or paper");
    }
    options.preset = static_cast<Preset>(preset - kPresets);
  } else if (name == "device" ? !absl::SimpleAtoi(value, &options.device) ||
                                    options.device < 0
                              : !absl::SimpleAtoi(value, &options.seed)) {
    return Misuse(name, value, "needs a whole number from 0");
  }
  return absl::OkStatus();
}

absl::Status SetAxis(const std::string& argument, Options& options) {
  const size_t equals = argument.find('=');
  if (equals == std::string::npos || equals == 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", argument, "' is neither a flag nor AXIS=V1,V2; see --help"));
  }
  const auto [axis, is_new] =
      options.axes.try_emplace(argument.substr(0, equals));
  if (!is_new) {
    return absl::InvalidArgumentError(
        absl::StrCat("the axis ", axis->first, " is given twice"));
  }
  for (const std::string_view value :
       absl::StrSplit(std::string_view(argument).substr(equals + 1), ',')) {
    axis->second.emplace_back(absl::StripAsciiWhitespace(value));
  }
  return absl::OkStatus();
}

}  // namespace

std::string_view ToString(Preset preset) {
  return kPresets[static_cast<int>(preset)];
}

std::string Options::Job() const {
  return job_file.empty() ? "" : UserPath(job_file).string() + ":" + job_name;
}

std::string BenchmarkName(const CaseId& id) {
  std::string name = id.Path();
  for (const auto& [axis, value] : id.params) {
    absl::StrAppend(&name, "/", axis, ":", ToString(value));
  }
  return name;
}

bool Options::Selects(const CaseId& id) const {
  return (!filter || RE2::PartialMatch(id.Path(), *filter)) &&
         (!benchmark_filter ||
          RE2::PartialMatch(BenchmarkName(id), *benchmark_filter) !=
              benchmark_filter_excludes);
}

absl::StatusOr<Options> ParseOptions(absl::Span<const std::string> arguments) {
  Syntax syntax = {.with_values = {"preset", "filter", "out", "device", "seed",
                                   "paper", "workload", "job", "shard"},
                   .passed_on = "--benchmark_"};
  for (const auto& [name, member] : kSwitches) {
    syntax.switches.emplace_back(name);
  }
  ASSIGN_OR_RETURN(const CommandLine line, ParseCommandLine(arguments, syntax));
  Options options = {.help = line.switched_on.contains("help"),
                     .notices = line.notices};
  for (const auto& [name, member] : kSwitches) {
    options.*member |= line.switched_on.contains(name);
  }
  for (const auto& [name, value] : line.values) {
    RETURN_IF_ERROR(SetFlag(name, value, options));
  }
  for (const std::string& word : line.operands) {
    RETURN_IF_ERROR(SetAxis(word, options));
  }
  for (const std::string& flag : line.passed_on) {
    RETURN_IF_ERROR(SetBenchmarkFlag(flag, options));
  }
  if (options.sampling.dry_run) options.sampling = {.samples = 1};
  options.benchmark_display.aggregates_only |=
      options.benchmark_file.aggregates_only;
  if (!options.job_file.empty() && !options.workload.empty()) {
    return absl::InvalidArgumentError("give --job or --workload, not both");
  }
  if (options.resume && options.out.empty()) {
    return absl::InvalidArgumentError(
        "--resume needs the run's folder, as --out=DIR");
  }
  return options;
}

std::string_view Usage() {
  return R"(Runs streamlab's experiments, and prints a table for each study.

  --preset=NAME    smoke, quick (the default) or paper
  --filter=REGEX   only the cases whose experiment/study/variant matches,
                   with their baselines
  AXIS=V1,V2       replace the values of an axis, as in batch=1,32
  --paper=NAME     only the cases that test a paper's claims
  --workload=FILE  only your own layers, from a TOML file
  --job=FILE:NAME  only your own PyTorch model, from a function in a Python file
  --peers          add the same jobs in PyTorch
  --mps            add the variants that start a private MPS daemon
  --out=DIR        a folder for the results; by default a new one under runs/
  --resume         finish the run in --out, or start it if there is none
  --shard=I/N      run only part I of N, counted from 1
  --doctor         check the card, the driver and the libraries, and run nothing
  --tables         end a run of all experiments with their tables
  --list           print the cases, and run nothing
  --explain        print each case's schedule and its check, and run nothing
  --trace          add a pass that records what ran beside what
  --require_gpu    stop if there is no GPU, and don't skip its cases
  --device=N       the GPU to use (0)
  --seed=N         the seed of the inputs (1)
  --benchmark_*    Google Benchmark's flags, such as --benchmark_out=FILE

Exit status: 0 all is well, 1 a case failed, 2 misuse.
)";
}

}  // namespace streamlab
