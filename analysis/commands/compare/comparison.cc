#include "analysis/commands/compare/comparison.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/judge/noise.h"
#include "analysis/text/units.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/presentation/overload.h"

namespace streamlab::analysis {
namespace {

struct Changes {
  int verdicts = 0;  // Against a baseline, that both runs have.
  int repeated = 0;
  std::vector<std::string> slower, failing, faster, tolerated, noisy, unjudged,
      flipped, doubted, status, only_old, only_new;
  int same = 0;
  int inconclusive = 0;
  int too_few = 0;             // Of the inconclusive.
  std::vector<double> noises;  // Of each case that could be judged.
};

// What a case's median may change by and not count.
struct Allowance {
  double tolerance = 0;  // A share of the old median.
  double noise = 1;      // A factor, either way.
};

std::string Name(const Row& row) {
  if (!row.source->run.Fact("imported_from").empty() &&
      row.result->labels.contains("name")) {
    return row.result->labels.at("name");
  }
  return row.id().Path() +
         (row.id().params.empty() ? "" : " " + ToString(row.id().params));
}

std::string Status(const Row& row) {
  if (row.overloaded) return kOverloaded;
  const Case& result = *row.result;
  return absl::StrCat(
      ToString(result.status),
      result.reason.empty() ? "" : absl::StrCat(" (", result.reason, ")"));
}

void CompareTimes(const Row& before, const Row& after, Allowance allowed,
                  Changes& changes) {
  const std::optional<Estimate> speedup =
      EstimateSpeedup(before.result->samples_ms, after.result->samples_ms);
  const Verdict verdict = speedup ? Judge(*speedup) : Verdict::kInconclusive;
  const double tolerance = allowed.tolerance;
  const double old_ms = before.median->value;
  const double new_ms = after.median->value;
  const std::string line = absl::StrCat(
      Name(after), ": ", FormatMs(old_ms), " -> ", FormatMs(new_ms),
      speedup ? ", speed-up " + FormatSpeedup(*speedup) : "");
  const bool rose = new_ms > (1 + tolerance) * old_ms;
  if (speedup && speedup->interval) changes.noises.push_back(allowed.noise);
  if ((verdict == Verdict::kFaster || verdict == Verdict::kSlower) &&
      std::max(speedup->value, 1 / speedup->value) <= allowed.noise) {
    changes.noisy.push_back(
        absl::StrCat(line, ", noise ", FormatRatio(allowed.noise)));
    ++changes.inconclusive;
    return;
  }
  switch (verdict) {
    case Verdict::kFaster:
      changes.faster.push_back(line);
      break;
    case Verdict::kSlower:
      (rose ? changes.slower : changes.tolerated).push_back(line);
      break;
    case Verdict::kSame:
      ++changes.same;
      break;
    case Verdict::kInconclusive:
      ++changes.inconclusive;
      if (before.median->interval && after.median->interval) break;
      ++changes.too_few;
      if (rose || old_ms > (1 + tolerance) * new_ms) {
        changes.unjudged.push_back(line);
      }
  }
}

// "Inconclusive" is no conclusion, so a change to or from it is no flip.
void CompareVerdicts(const Row& before, const Row& after, Changes& changes) {
  if (!before.speedup || !after.speedup ||
      before.result->baseline != after.result->baseline) {
    return;
  }
  const Verdict was = Judge(*before.speedup);
  const Verdict is = Judge(*after.speedup);
  if (was == is) return;
  const bool doubted =
      was == Verdict::kInconclusive || is == Verdict::kInconclusive;
  (doubted ? changes.doubted : changes.flipped)
      .push_back(absl::StrCat(
          Name(after), " against ", after.result->baseline, ": ", ToString(was),
          " at ", FormatRatio(before.speedup->value), " -> ", ToString(is),
          " at ", FormatRatio(after.speedup->value)));
}

void CompareRows(const Row& before, const Row& after, Allowance allowed,
                 Changes& changes) {
  if (before.result->status != after.result->status ||
      before.overloaded != after.overloaded) {
    (after.result->status == CaseStatus::kFailed ? changes.failing
     : after.overloaded && before.median         ? changes.slower
                                                 : changes.status)
        .push_back(absl::StrCat(Name(after), ": ", Status(before), " -> ",
                                Status(after)));
  } else if (after.median) {
    CompareTimes(before, after, allowed, changes);
    CompareVerdicts(before, after, changes);
    if (before.speedup && after.speedup && !after.IsBaseline()) {
      ++changes.verdicts;
      if (Judge(*before.speedup) == Judge(*after.speedup)) ++changes.repeated;
    }
  }
}

std::vector<std::string> ProvenanceChanges(const Run& before,
                                           const Run& after) {
  std::set<std::string> keys;
  for (const Run* run : {&before, &after}) {
    for (const auto& [key, value] : run->provenance) keys.insert(key);
  }
  std::vector<std::string> lines;
  for (const std::string& key : keys) {
    const auto fact = [&](const Run& run) {
      return run.provenance.contains(key) ? run.Fact(key) : "(not recorded)";
    };
    if (fact(before) != fact(after)) {
      lines.push_back(
          absl::StrCat(key, ": ", fact(before), " -> ", fact(after)));
    }
  }
  return lines;
}

}  // namespace

absl::StatusOr<Comparison> Compare(const Source& before, const Source& after,
                                   double tolerance) {
  ASSIGN_OR_RETURN(const std::vector<StudyResults> old_studies,
                   Analyse({&before, 1}));
  ASSIGN_OR_RETURN(const std::vector<StudyResults> new_studies,
                   Analyse({&after, 1}));
  std::map<CaseId, const Row*> unmatched;
  for (const StudyResults& study : old_studies) {
    for (const Row& row : study.rows) unmatched[row.id()] = &row;
  }
  std::map<CaseId, double> old_noise = NoiseByCase(before.run);
  std::map<CaseId, double> new_noise = NoiseByCase(after.run);
  Changes changes;
  for (const StudyResults& study : new_studies) {
    for (const Row& row : study.rows) {
      if (const auto match = unmatched.extract(row.id())) {
        CompareRows(
            *match.mapped(), row,
            {tolerance, std::max(old_noise[row.id()], new_noise[row.id()])},
            changes);
      } else if (row.result->status == CaseStatus::kFailed) {
        changes.failing.push_back(Name(row) + ": absent -> " + Status(row));
      } else {
        changes.only_new.push_back(Name(row) +
                                   (row.median ? "" : ": " + Status(row)));
      }
    }
  }
  for (const auto& [id, row] : unmatched) {
    changes.only_old.push_back(Name(*row));
  }

  Comparison comparison = {.regressions = static_cast<int>(
                               changes.slower.size() + changes.failing.size()),
                           .judged = static_cast<int>(changes.noises.size())};
  std::string& text = comparison.text;
  const auto section = [&](std::string_view title,
                           const std::vector<std::string>& lines) {
    if (lines.empty()) return;
    absl::StrAppend(&text, title, " (", lines.size(), "):\n");
    for (const std::string& line : lines) {
      absl::StrAppend(&text, "  ", OneLine(line), "\n");
    }
    text += "\n";
  };
  section("Slower", changes.slower);
  section("Newly failing", changes.failing);
  section("Faster", changes.faster);
  section("Slower, but within the tolerance", changes.tolerated);
  section("Moved, but within the runs' own noise", changes.noisy);
  section("Moved, but with too few samples for a verdict", changes.unjudged);
  section("Conclusions that flipped", changes.flipped);
  section("Inconclusive in only one run", changes.doubted);
  section("Other changes of status", changes.status);
  section("Only in OLD", changes.only_old);
  section("Only in NEW", changes.only_new);
  section("Differences in provenance",
          ProvenanceChanges(before.run, after.run));
  if (before.run.Fact("card") != after.run.Fact("card") ||
      before.run.Fact("driver") != after.run.Fact("driver")) {
    text +=
        "The runs are not from the same card and driver, so a change need not "
        "come from the code.\n";
  }
  if (const std::string build = after.run.Fact("build_id");
      !build.empty() && build == before.run.Fact("build_id")) {
    text += "Both runs are of one build, so no change comes from the code.\n";
  }
  if (!changes.noises.empty()) {
    absl::StrAppend(
        &text, "The runs' own noise, in their samples and controls, is ",
        FormatRatio(Median(changes.noises)),
        " for the median case and at most ",
        FormatRatio(std::ranges::max(changes.noises)),
        ". A change counts only beyond its case's noise. Runs aren't "
        "interleaved, so a load that lasts through one of them looks like a "
        "change.\n");
  }
  if (changes.verdicts > 0) {
    absl::StrAppend(&text, "Verdicts against the baseline that repeat: ",
                    changes.repeated, " of ", changes.verdicts, ".\n");
  }
  if (changes.too_few > 0) {
    absl::StrAppend(
        &text, "Too few samples to judge ", Count(changes.too_few, "case"),
        ": it takes ", kMinSamples,
        " on each side (--preset=quick, or --benchmark_repetitions=",
        kMinSamples, ").\n");
  }
  absl::StrAppend(&text, Count(comparison.regressions, "regression"), "; ",
                  changes.faster.size(), " faster, ", changes.same,
                  " the same, ", changes.inconclusive, " inconclusive.\n");
  return comparison;
}

}  // namespace streamlab::analysis
