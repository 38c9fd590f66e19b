#include "common/schedule/checker.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "common/schedule/happens_before.h"
#include "common/schedule/quick_proof.h"

namespace streamlab {
namespace {

// By stream, the operations that touched something, in issue order.
using Accesses = std::map<int, std::vector<int>>;

// A stretch of a buffer inside which no range starts or ends.
struct Segment {
  Range range;
  Accesses reads;
  Accesses writes;
};

std::vector<std::vector<Segment>> CutIntoSegments(const Schedule& schedule) {
  std::vector<std::set<int64_t>> cuts;
  for (const Buffer& buffer : schedule.buffers()) {
    cuts.push_back({0, buffer.count});
  }
  for (const Operation& op : schedule.operations()) {
    for (const auto* ranges : {&op.work.reads, &op.work.writes}) {
      for (const Range& range : *ranges) {
        cuts[range.buffer].insert({range.offset, range.end()});
      }
    }
  }
  std::vector<std::vector<Segment>> segments(cuts.size());
  for (int buffer = 0; buffer < std::ssize(cuts); ++buffer) {
    int64_t start = 0;
    for (const int64_t end : cuts[buffer] | std::views::drop(1)) {
      segments[buffer].push_back({.range = {buffer, start, end - start}});
      start = end;
    }
  }
  return segments;
}

class Checker {
 public:
  Checker(const Schedule& schedule, const HappensBefore& order, int limit)
      : schedule_(schedule),
        order_(order),
        segments_(CutIntoSegments(schedule)),
        limit_(limit) {}

  std::vector<Problem> Run() {
    for (int op = 0; op < std::ssize(schedule_.operations()) && !Full(); ++op) {
      if (schedule_.operations()[op].is_work()) Visit(op);
    }
    for (size_t buffer = 0; buffer < segments_.size(); ++buffer) {
      if (schedule_.buffers()[buffer].role != Role::kOutput) continue;
      for (const Segment& segment : segments_[buffer]) {
        if (segment.writes.empty()) {
          Report({.kind = Problem::Kind::kUnwrittenOutput,
                  .range = segment.range});
          break;
        }
      }
    }
    return problems_;
  }

 private:
  void Visit(int op) {
    const Operation& operation = schedule_.operations()[op];
    reported_.clear();
    for (const Range& range : operation.work.reads) {
      // Inputs are never written, so reading one is always safe.
      if (schedule_.buffers()[range.buffer].role == Role::kInput) continue;
      for (Segment& segment : SegmentsOf(range)) {
        FindRaces(op, segment.writes, segment.range);
        if (!AnyOrderedBefore(op, segment.writes)) {
          Report({.kind = Problem::Kind::kUnwrittenRead,
                  .operation = op,
                  .range = segment.range});
        }
        segment.reads[operation.stream_index()].push_back(op);
      }
    }
    for (const Range& range : operation.work.writes) {
      for (Segment& segment : SegmentsOf(range)) {
        FindRaces(op, segment.writes, segment.range);
        FindRaces(op, segment.reads, segment.range);
        segment.writes[operation.stream_index()].push_back(op);
      }
    }
    if (!order_.Joined(op)) {
      Report({.kind = Problem::Kind::kUnjoined, .operation = op});
    }
  }

  absl::Span<Segment> SegmentsOf(const Range& range) {
    std::vector<Segment>& all = segments_[range.buffer];
    const auto first_from = [&](int64_t offset) {
      return std::ranges::partition_point(all,
                                          [&](const Segment& segment) {
                                            return segment.range.offset <
                                                   offset;
                                          }) -
             all.begin();
    };
    const int64_t first = first_from(range.offset);
    return absl::MakeSpan(all).subspan(first, first_from(range.end()) - first);
  }

  // A stream runs in order, so those of its operations that `op` doesn't follow
  // are its latest ones. A sound schedule costs one look per stream.
  void FindRaces(int op, const Accesses& accesses, const Range& range) {
    for (const auto& [stream, others] : accesses) {
      for (const int other : std::views::reverse(others)) {
        if (other == op || order_.Ordered(other, op) || Full()) break;
        Report({.kind = Problem::Kind::kRace,
                .operation = op,
                .other = other,
                .range = range});
      }
    }
  }

  bool AnyOrderedBefore(int op, const Accesses& accesses) const {
    return std::ranges::any_of(accesses, [&](const auto& on_stream) {
      return order_.Ordered(on_stream.second.front(), op);
    });
  }

  void Report(const Problem& problem) {
    const bool is_new = problem.operation < 0 ||
                        reported_.emplace(problem.kind, problem.other).second;
    if (is_new && !Full()) problems_.push_back(problem);
  }

  bool Full() const { return std::ssize(problems_) >= limit_; }

  const Schedule& schedule_;
  const HappensBefore& order_;
  std::vector<std::vector<Segment>> segments_;  // By buffer.
  const int limit_;
  std::set<std::tuple<Problem::Kind, int>>
      reported_;  // For the current operation.
  std::vector<Problem> problems_;
};

}  // namespace

std::vector<Problem> Check(const Schedule& schedule, int limit) {
  const HappensBefore order(schedule);
  if (PassesFastCheck(schedule, order)) return {};
  return Checker(schedule, order, limit).Run();
}

std::string Describe(const Schedule& schedule, const Problem& problem) {
  switch (problem.kind) {
    case Problem::Kind::kRace:
      return absl::StrCat("race on ", schedule.Describe(problem.range),
                          ": nothing orders ", schedule.Describe(problem.other),
                          " before ", schedule.Describe(problem.operation));
    case Problem::Kind::kUnwrittenRead:
      return absl::StrCat(schedule.Describe(problem.range),
                          " may be unwritten when read by ",
                          schedule.Describe(problem.operation));
    case Problem::Kind::kUnjoined:
      return "the host never waits for " + schedule.Describe(problem.operation);
    case Problem::Kind::kUnwrittenOutput:
      break;
  }
  return "nothing writes the output " + schedule.Describe(problem.range);
}

}  // namespace streamlab
