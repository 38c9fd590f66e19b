#include "common/schedule/quick_proof.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

namespace streamlab {
namespace {

// By stream, its last operation of some kind. That follows all its earlier
// ones.
using Latest = std::map<int, int>;

void Merge(const Latest& from, Latest& into) {
  for (const auto& [stream, op] : from) {
    into[stream] = std::max(into[stream], op);
  }
}

// What any element of a stretch may have been through.
struct History {
  bool written = false;  // Whether all have been.
  Latest writes;
  Latest reads;
};

// By their first elements, the stretches of a buffer.
using Stretches = std::map<int64_t, History>;

// Makes `range` one stretch. Each call adds at most two, so few are ever
// merged.
History& Fuse(Stretches& stretches, const Range& range) {
  const auto cut = [&](int64_t at) {
    return stretches
        .try_emplace(at, std::prev(stretches.upper_bound(at))->second)
        .first;
  };
  const auto end = cut(range.end());
  const auto first = cut(range.offset);
  for (auto next = std::next(first); next != end;
       next = stretches.erase(next)) {
    first->second.written &= next->second.written;
    Merge(next->second.writes, first->second.writes);
    Merge(next->second.reads, first->second.reads);
  }
  return first->second;
}

}  // namespace

bool PassesFastCheck(const Schedule& schedule, const HappensBefore& order) {
  std::vector<Stretches> buffers(schedule.buffers().size(), {{0, {}}});
  for (int op = 0; op < std::ssize(schedule.operations()); ++op) {
    const Operation& operation = schedule.operations()[op];
    if (!operation.is_work()) continue;
    const auto follows = [&](const Latest& others) {
      return std::ranges::all_of(others, [&](const auto& other) {
        return other.second == op || order.Ordered(other.second, op);
      });
    };
    for (const Range& range : operation.work.reads) {
      if (range.count == 0 ||
          schedule.buffers()[range.buffer].role == Role::kInput) {
        continue;
      }
      History& history = Fuse(buffers[range.buffer], range);
      if (!history.written || !follows(history.writes)) return false;
      history.reads[operation.stream_index()] = op;
    }
    for (const Range& range : operation.work.writes) {
      if (range.count == 0) continue;
      History& history = Fuse(buffers[range.buffer], range);
      if (!follows(history.writes) || !follows(history.reads)) return false;
      history = {.written = true, .writes = {{operation.stream_index(), op}}};
    }
    if (!order.Joined(op)) return false;
  }
  for (int i = 0; i < std::ssize(buffers); ++i) {
    const Buffer& buffer = schedule.buffers()[i];
    if (buffer.role == Role::kOutput && buffer.count > 0 &&
        !Fuse(buffers[i], {i, 0, buffer.count}).written) {
      return false;
    }
  }
  return true;
}

}  // namespace streamlab
