// Reads a claim's `theirs`, which people type as they find it in a paper.
// papers/README.md lists the spellings.

#ifndef STREAMLAB_COMMON_PRESENTATION_PUBLISHED_VALUE_H_
#define STREAMLAB_COMMON_PRESENTATION_PUBLISHED_VALUE_H_

#include <optional>

#include "absl/status/statusor.h"
#include "common/presentation/papers.h"
#include "common/results/statistics.h"

namespace streamlab {

struct PublishedValue {
  // Their value or range, in our unit. A bound or a phrase has none.
  std::optional<Interval> ends;
  // Whether it is a phrase with a number in it that is not read as their value.
  bool has_unread_number = false;
};

// It is an error if `theirs` is a mistyped number, or has two readings.
absl::StatusOr<PublishedValue> ReadPublishedValue(const Claim& claim);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PRESENTATION_PUBLISHED_VALUE_H_
