#include "common/schedule/check/history.h"

#include <algorithm>
#include <compare>
#include <cstdint>
#include <numeric>
#include <optional>
#include <tuple>

#include "common/schedule/range.h"

namespace streamlab::check {
namespace {

// Returns the first byte of `bytes` at or after `at`, as if its rows went on
// for ever. `at` is not before its start.
int64_t NextByte(const Range& bytes, int64_t at) {
  if (!bytes.is_strided()) return at;
  const int64_t column = (at - bytes.offset) % bytes.pitch;
  return column < bytes.width ? at : at + bytes.pitch - column;
}

std::optional<int64_t> FirstSharedByte(const Range& a, const Range& b) {
  const int64_t end = std::min(a.end(), b.end());
  int64_t at = std::max(a.offset, b.offset);
  if (at >= end) return std::nullopt;
  // Each turn reaches a new row of `a`, and after this many the rows of the two
  // lie as they did at first.
  int64_t turns = 3;
  if (a.is_strided() && b.is_strided() && a.pitch != b.pitch) {
    turns += b.pitch / std::gcd(a.pitch, b.pitch);
  }
  for (; turns > 0 && at < end; --turns) {
    const int64_t in_a = NextByte(a, at);
    at = NextByte(b, in_a);
    if (at < end && NextByte(a, at) == at) return at;
  }
  return std::nullopt;
}

// A treap is balanced if its nodes' priorities look random.
uint64_t PriorityOf(int node) {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  const uint64_t bits = (node + uint64_t{1}) * kOdd;
  return (bits ^ (bits >> 32)) * kOdd;
}

}  // namespace

void History::Bounds::Include(const Bounds& other) {
  begin = std::min(begin, other.begin);
  end = std::max(end, other.end);
  first_column = std::min(first_column, other.first_column);
  end_column = std::max(end_column, other.end_column);
  count = std::max(count, other.count);
  rank = std::max(rank, other.rank);
}

History::Bounds History::BoundsOf(const Entry& entry) const {
  const int64_t column = ColumnOf(entry.bytes);
  return {.begin = entry.bytes.offset,
          .end = entry.bytes.end(),
          .first_column = column,
          .end_column = column + entry.bytes.width,
          .count = entry.count,
          .rank = entry.rank};
}

bool History::SharesColumn(const Bounds& bounds, const Range& bytes) const {
  if (pitch_ == 0) return true;
  const int64_t width =
      bytes.pitch == pitch_ ? bytes.width : bytes.end() - bytes.offset;
  const int64_t column = ColumnOf(bytes);
  for (const int64_t first : {column - pitch_, column, column + pitch_}) {
    if (first < bounds.end_column && bounds.first_column - first < width) {
      return true;
    }
  }
  return false;
}

void History::Add(const Entry& entry) {
  root_ = Insert(root_, entry, BoundsOf(entry));
  all_ = nodes_[root_].bounds;
}

int History::Insert(int top, const Entry& entry, const Bounds& bounds) {
  if (top < 0) {
    nodes_.push_back({.entry = entry, .bounds = bounds});
    return static_cast<int>(nodes_.size()) - 1;
  }
  nodes_[top].bounds.Include(bounds);
  const Entry& held = nodes_[top].entry;
  const int64_t held_column = ColumnOf(held.bytes);
  const std::strong_ordering order =
      std::tie(bounds.first_column, entry.bytes.offset, entry.id, entry.rank,
               entry.bytes.count, entry.bytes.width) <=>
      std::tie(held_column, held.bytes.offset, held.id, held.rank,
               held.bytes.count, held.bytes.width);
  if (std::is_eq(order)) {
    nodes_[top].entry = entry;
    return top;
  }
  const int side = std::is_lt(order) ? 0 : 1;
  const int child = Insert(nodes_[top].children[side], entry, bounds);
  Node& node = nodes_[top];
  if (PriorityOf(child) <= PriorityOf(top)) {
    node.children[side] = child;
    return top;
  }
  // The child rotates to the top.
  node.children[side] = nodes_[child].children[1 - side];
  nodes_[child].children[1 - side] = top;
  nodes_[child].bounds = node.bounds;
  node.bounds = BoundsOf(node.entry);
  for (const int below : node.children) {
    if (below >= 0) node.bounds.Include(nodes_[below].bounds);
  }
  return child;
}

void History::Find(int top, const Range& bytes, int count, int rank,
                   Visitor visit) const {
  if (top < 0) return;
  const auto& [entry, bounds, children] = nodes_[top];
  if (!bounds.Admits(bytes, count, rank) || !SharesColumn(bounds, bytes)) {
    return;
  }
  Find(children[0], bytes, count, rank, visit);
  // With no pitch, the entries are sorted by their offsets.
  if (pitch_ == 0 && entry.bytes.offset >= bytes.end()) return;
  if (entry.count > count || entry.rank > rank) {
    const std::optional<int64_t> byte = FirstSharedByte(entry.bytes, bytes);
    if (byte.has_value()) visit(entry, *byte);
  }
  Find(children[1], bytes, count, rank, visit);
}

}  // namespace streamlab::check
