#include "analysis/commands/compare/compare_command.h"

#include <cmath>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "analysis/commands/command.h"
#include "analysis/commands/compare/comparison.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {
namespace {

constexpr char kCompareUsage[] =
    R"(Lists what changed between two runs, and exits 1 on a regression or a new
failure, and 2 if it could judge nothing.

  tools/bazel run //analysis:compare -- OLD NEW [--tolerance=PERCENT]

  OLD, NEW              Each a run's folder, a .jsonl file of a run, or Google
                        Benchmark's JSON.
  --tolerance=PERCENT   How much slower a case may get and not be a regression.
                        By default, 2.
)";

absl::StatusOr<int> PrintComparison(const CommandLine& line, std::ostream& out,
                                    std::ostream& errors) {
  double percent = 2;
  if ((line.values.contains("tolerance") &&
       !absl::SimpleAtod(absl::StripSuffix(line.Value("tolerance"), "%"),
                         &percent)) ||
      !std::isfinite(percent) || percent < 0) {
    return absl::InvalidArgumentError(
        "--tolerance must be a percentage, such as 5");
  }
  if (line.operands.size() != 2) {
    return absl::InvalidArgumentError("give two runs, OLD and NEW; see --help");
  }
  ASSIGN_OR_RETURN(const std::vector<Source> before,
                   ReadAndWarn({line.operands[0]}, errors));
  ASSIGN_OR_RETURN(const std::vector<Source> after,
                   ReadAndWarn({line.operands[1]}, errors));
  if (before.size() != 1 || after.size() != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat(line.operands[before.size() != 1 ? 0 : 1],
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

}  // namespace

int CompareCommand(absl::Span<const std::string> arguments, std::ostream& out,
                   std::ostream& errors) {
  return RunCommand({kCompareUsage, {{"tolerance"}}, PrintComparison},
                    arguments, out, errors);
}

}  // namespace streamlab::analysis
