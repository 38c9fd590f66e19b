#include "analysis/traces/call_matching.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/strings/match.h"
#include "common/timeline/timeline.h"

namespace streamlab::analysis {
namespace {

// By this much a record can seem to start before its call.
constexpr int64_t kClockSkewNs = 1'000'000;

bool CanIssue(const Correlated& call, const Correlated& record) {
  return call.sort == record.sort || (call.sort == Correlated::Sort::kGraph &&
                                      record.sort != Correlated::Sort::kOther);
}

// The records of one correlation and sort, and how many have been matched.
struct RecordCount {
  size_t all = 0;
  size_t matched = 0;
};

void FillFromNeighbours(std::vector<int32_t>& matches) {
  const auto known = [](int32_t match) { return match != kNoIndex; };
  for (auto first = matches.begin(); first != matches.end();) {
    first = std::find_if_not(first, matches.end(), known);
    const auto last = std::find_if(first, matches.end(), known);
    const auto middle = first == matches.begin() ? first
                        : last == matches.end()  ? last
                                                 : first + (last - first) / 2;
    if (first != matches.begin()) std::fill(first, middle, *(first - 1));
    if (last != matches.end()) std::fill(middle, last, *last);
    first = last;
  }
}

}  // namespace

Correlated::Sort SortOfCall(std::string_view name) {
  using enum Correlated::Sort;
  if (absl::StrContains(name, "GraphLaunch")) return kGraph;
  if (absl::StrContains(name, "Launch") && absl::StrContains(name, "Kernel")) {
    return kKernel;
  }
  if (absl::StrContains(name, "Memcpy")) return kCopy;
  return absl::StrContains(name, "Memset") ? kMemset : kOther;
}

std::vector<int32_t> MatchCalls(absl::Span<const Correlated> records,
                                absl::Span<const Correlated> calls) {
  std::unordered_map<int64_t, std::vector<int32_t>> calls_of;
  for (int32_t index = 0; index < std::ssize(calls); ++index) {
    calls_of[calls[index].correlation].push_back(index);
  }
  calls_of.erase(0);
  const auto key = [](const Correlated& record) {
    return static_cast<uint64_t>(record.correlation) << 3 |
           static_cast<uint64_t>(record.sort);
  };
  std::unordered_map<uint64_t, RecordCount> counts;
  for (const Correlated& record : records) ++counts[key(record)].all;

  std::vector<int32_t> matches;
  matches.reserve(records.size());
  for (const Correlated& record : records) {
    std::vector<int32_t> able = calls_of[record.correlation];
    const auto unable = [&](int32_t call) {
      return !CanIssue(calls[call], record);
    };
    // Old traces name some launches "INVALID".
    if (!std::ranges::all_of(able, unable)) std::erase_if(able, unable);
    if (able.empty()) {
      matches.push_back(kNoIndex);
      continue;
    }
    // Whether traces were joined end to end or sorted by time, records come in
    // the order of their calls.
    RecordCount& count = counts[key(record)];
    int32_t match = able[count.matched++ * able.size() / count.all];
    const auto is_later = [&](int32_t call) {
      return calls[call].start_ns > record.start_ns + kClockSkewNs;
    };
    if (count.all % able.size() != 0 || is_later(match)) {
      // They don't pair up, so it takes the last call that came before it.
      for (const int32_t call : able) {
        if (calls[call].start_ns <= record.start_ns &&
            (calls[match].start_ns > record.start_ns ||
             calls[call].start_ns > calls[match].start_ns)) {
          match = call;
        }
      }
    }
    matches.push_back(match);
  }
  FillFromNeighbours(matches);
  return matches;
}

}  // namespace streamlab::analysis
