#include "analysis/text/caveats.h"

#include <algorithm>
#include <cstddef>
#include <string>

#include "absl/strings/str_cat.h"
#include "analysis/text/placeholders.h"
#include "analysis/text/sentences.h"

namespace streamlab::analysis {

std::string Caveat(const Rows& rows) {
  constexpr size_t kEnoughSamples = 10;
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
  for (const Sentence& sentence : FilledSentences(study, source, templates)) {
    for (const Placeholder& placeholder : sentence.Placeholders()) {
      const Rows more = CasesOf(study, source, placeholder);
      rows.insert(rows.end(), more.begin(), more.end());
    }
  }
  const std::string caveat = Caveat(rows);
  return caveat.empty() ? "" : " " + caveat;
}

}  // namespace streamlab::analysis
