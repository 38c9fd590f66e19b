// Parses the templates of findings and answers. docs/presentation.md has the
// syntax, and analysis/text fills them.

#ifndef STREAMLAB_COMMON_PRESENTATION_SENTENCE_H_
#define STREAMLAB_COMMON_PRESENTATION_SENTENCE_H_

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "common/presentation/selector.h"

namespace streamlab {

// What stands between braces, as in "speedup streams batch=1".
struct Placeholder {
  enum class Function {
    kValue,  // Of one case.
    kBestSpeedup,
    kPaysUntil,
    kLead,
    kLeast,
    kWhich,
    kMedian,  // These three are over all cases, and have no selector.
    kP90,
    kMax,
  };

  std::string text;
  Function function = Function::kValue;
  // "time", "speedup", "verdict", "floor", "limit", a metric or a label.
  std::string quantity;
  std::string argument;  // kLead's own variant, or the label that kWhich wants.
  Selector selector;
};

// A condition of a sentence. It is written "{if VALUE [/ VALUE] <= NUMBER}",
// the same with ">=", or "{if VALUE == TEXT}".
struct Condition {
  enum class Relation { kAtMost, kAtLeast, kIs };

  Placeholder value;
  std::optional<Placeholder> over;
  Relation relation = Relation::kIs;
  std::string expected;
  double bound = 0;  // `expected` as a number, unless the relation is kIs.
};

// A parsed template: its text and placeholders in order, and its conditions.
struct Sentence {
  // Returns the placeholders of its conditions, and then those among its
  // pieces.
  std::vector<Placeholder> Placeholders() const;

  std::vector<std::variant<std::string, Placeholder>> pieces;
  std::vector<Condition> conditions;  // It is true only where all of them are.
};

absl::StatusOr<Placeholder> ParsePlaceholder(std::string_view text);
absl::StatusOr<Sentence> ParseSentence(std::string_view text);

// Returns the selector of a kLead's own case.
Selector LeaderOf(const Placeholder& lead);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PRESENTATION_SENTENCE_H_
