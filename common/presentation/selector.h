// The one way in which sentences, figures, tables and claims name cases.

#ifndef STREAMLAB_COMMON_PRESENTATION_SELECTOR_H_
#define STREAMLAB_COMMON_PRESENTATION_SELECTOR_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/results/records.h"

namespace streamlab {

// "[variant,...] [axis=value ...] [*]". An axis that it leaves out must be at
// the study's centre, if the centre has that axis. The value "*" matches any,
// and a "*" alone does so for every axis that is left out.
struct Selector {
  bool Matches(const CaseId& id, const Params& centre) const;

  // Whether it allows only one value on that axis.
  bool Fixes(const std::string& axis, const Params& centre) const;

  std::vector<std::string> variants;  // With none, any.
  std::map<std::string, std::string> values;
  bool frees_other_axes = false;
};

inline constexpr char kAnyValue[] = "*";

absl::StatusOr<Selector> ParseSelector(std::string_view text);

// Those of `texts` that parse.
std::vector<Selector> ValidSelectors(absl::Span<const std::string> texts);

bool MatchesAny(absl::Span<const Selector> selectors, const CaseId& id,
                const Params& centre);

// The cases of a panel: its `where`, with any value on the axes that it draws.
absl::StatusOr<Selector> SelectorOf(const Presentation::Panel& panel);

// Returns the selectors of a study's headline and timelines.
std::vector<std::string> SelectorsIn(const Presentation& shown);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PRESENTATION_SELECTOR_H_
