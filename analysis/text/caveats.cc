#include "analysis/text/caveats.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <variant>

#include "absl/strings/str_cat.h"
#include "analysis/text/placeholders.h"
#include "analysis/text/sentences.h"
#include "common/results/drift.h"

namespace streamlab::analysis {
namespace {

bool HasFewSamples(const StudyResults& study, const Source& source,
                   const Placeholder& placeholder) {
  return std::ranges::any_of(
      CasesOf(study, source, placeholder), [](const Row* row) {
        return row->median && row->result->samples_ms.size() < kEnoughSamples;
      });
}

}  // namespace

std::string Caveat(const Rows& rows) {
  size_t fewest = kEnoughSamples;
  bool disturbed = false;
  for (const Row* row : rows) {
    if (row->median) fewest = std::min(fewest, row->result->samples_ms.size());
    disturbed |= !row->Label("disturbed").empty();
  }
  const bool few = fewest < kEnoughSamples;
  if (!few && !disturbed) return "";
  return absl::StrCat("This rests on ", disturbed ? "a disturbed case" : "",
                      disturbed && few ? ", and on " : "",
                      few ? absl::StrCat("as few as ", fewest,
                                         fewest == 1 ? " sample" : " samples")
                          : "",
                      ".");
}

std::string CaveatAfter(const StudyResults& study, const Source& source,
                        absl::Span<const std::string> templates) {
  Rows rows;
  bool timed_apart = false;
  for (const Sentence& sentence : FilledSentences(study, source, templates)) {
    for (const Placeholder& placeholder : sentence.Placeholders()) {
      const Rows more = CasesOf(study, source, placeholder);
      rows.insert(rows.end(), more.begin(), more.end());
      const std::string& name = placeholder.quantity;
      const bool of_time =
          placeholder.function == Placeholder::Function::kLead ||
          name == "time" || name == "speedup" || name.ends_with("_per_s");
      timed_apart |= of_time && std::ranges::any_of(more, [](const Row* row) {
                       return row->median && !WasInterleaved(*row->result);
                     });
    }
  }
  const std::string caveat = Caveat(rows);
  return absl::StrCat(
      caveat.empty() ? "" : " ", caveat,
      timed_apart ? " Some of these cases were timed separately." : "");
}

bool RestsOnFewSamples(const StudyResults& study, const Source& source,
                       absl::Span<const std::string> templates) {
  for (const Sentence& sentence : FilledSentences(study, source, templates)) {
    for (const Placeholder& placeholder : sentence.Placeholders()) {
      if (HasFewSamples(study, source, placeholder)) return true;
    }
  }
  return false;
}

bool QuotesFewSamples(const StudyResults& study, const Source& source,
                      const Sentence& sentence) {
  for (const auto& piece : sentence.pieces) {
    const auto* placeholder = std::get_if<Placeholder>(&piece);
    if (placeholder != nullptr && HasFewSamples(study, source, *placeholder)) {
      return true;
    }
  }
  return false;
}

}  // namespace streamlab::analysis
