// PyTorch doesn't say which process an operation or a wait belongs to, but it
// does for their calls. Each process counts its correlations from the same
// start, so in a trace of several a correlation can have a call in each.

#ifndef STREAMLAB_ANALYSIS_TRACES_CALL_MATCHING_H_
#define STREAMLAB_ANALYSIS_TRACES_CALL_MATCHING_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"

namespace streamlab::analysis {

// A call, or what the card recorded of one.
struct Correlated {
  // What the call does. A record matches only a call of its sort, or a graph's.
  enum class Sort : uint8_t { kKernel, kCopy, kMemset, kGraph, kOther };

  int64_t correlation = 0;
  int64_t start_ns = 0;
  Sort sort = Sort::kOther;
};

Correlated::Sort SortOfCall(std::string_view name);

// The index of each record's call. Both lists are in the file's order, and
// `calls` has at most one of a correlation for each process. A record with no
// call gets that of the nearest record that has one, or else kNoIndex.
std::vector<int32_t> MatchCalls(absl::Span<const Correlated> records,
                                absl::Span<const Correlated> calls);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TRACES_CALL_MATCHING_H_
