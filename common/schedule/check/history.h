// A history holds past accesses to one buffer, and finds those that a new
// access overlaps and doesn't follow.

#ifndef STREAMLAB_COMMON_SCHEDULE_CHECK_HISTORY_H_
#define STREAMLAB_COMMON_SCHEDULE_CHECK_HISTORY_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/schedule/range.h"

namespace streamlab::check {

// All accesses of one History are from one lane, and have one pitch.
//
// It is an interval tree, balanced as a treap. Each node has bounds on all the
// accesses below it, so a search passes over those that are elsewhere in the
// buffer, in other columns, or already over. Rows are never listed, so their
// number costs nothing.
class History {
 public:
  struct Entry {
    Range bytes;
    int id = 0;  // This and the rank are the step's.
    int rank = 0;
    int count = 0;  // The lane's count of work, with this step.
  };

  explicit History(int64_t pitch) : pitch_(pitch) {}

  // An entry that differs from an earlier one only in its count takes that
  // one's place, so a loop doesn't make the history grow.
  void Add(const Entry& entry);

  // Visits each entry that shares a byte with `bytes`, and has a count above
  // `count` or a rank above `rank`. It passes the first byte that they share.
  using Visitor = absl::FunctionRef<void(const Entry&, int64_t)>;
  void Find(const Range& bytes, int count, int rank, Visitor visit) const {
    if (all_.Admits(bytes, count, rank)) Find(root_, bytes, count, rank, visit);
  }

  int64_t pitch() const { return pitch_; }

 private:
  struct Bounds {
    bool Admits(const Range& bytes, int least_count, int least_rank) const {
      return (count > least_count || rank > least_rank) && bytes.offset < end &&
             begin < bytes.end();
    }
    void Include(const Bounds& other);

    int64_t begin = 0;
    int64_t end = 0;
    // A column is an offset modulo the pitch. The end is past the pitch if a
    // row wraps around.
    int64_t first_column = 0;
    int64_t end_column = 0;
    int count = 0;
    int rank = 0;
  };

  struct Node {
    Entry entry;
    Bounds bounds;
    std::array<int, 2> children = {-1, -1};
  };

  int64_t ColumnOf(const Range& bytes) const {
    return pitch_ == 0 ? 0 : bytes.offset % pitch_;
  }
  Bounds BoundsOf(const Entry& entry) const;
  bool SharesColumn(const Bounds& bounds, const Range& bytes) const;
  // Returns the node that is now at the top of the subtree.
  int Insert(int top, const Entry& entry, const Bounds& bounds);
  void Find(int top, const Range& bytes, int count, int rank,
            Visitor visit) const;

  int64_t pitch_;
  // This is a copy of the root's bounds, where most searches end.
  Bounds all_;
  int root_ = -1;
  std::vector<Node> nodes_;
};

}  // namespace streamlab::check

#endif  // STREAMLAB_COMMON_SCHEDULE_CHECK_HISTORY_H_
