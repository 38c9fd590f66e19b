// An Arena divides the prefetcher's device budget into regions. It deals only
// in offsets, and never touches the memory.

#ifndef STREAMLAB_COMMON_PREFETCH_ARENA_H_
#define STREAMLAB_COMMON_PREFETCH_ARENA_H_

#include <cstdint>
#include <optional>
#include <vector>

namespace streamlab::prefetch {

// What cudaMalloc promises, and so what kernels may assume.
inline constexpr int64_t kAlignment = 256;

constexpr int64_t AlignUp(int64_t bytes) {
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}
constexpr int64_t AlignDown(int64_t bytes) {
  return bytes / kAlignment * kAlignment;
}

// Hands out aligned stretches of [0, size), by first fit.
class Arena {
 public:
  // It allocates nothing while at most `regions` are out.
  Arena(int64_t size, int64_t regions);

  // The offset of `bytes`, which must be positive, if there is room. Kept
  // regions fill from the top, so that they seldom split the rest.
  std::optional<int64_t> Take(int64_t bytes, bool kept = false);
  void Free(int64_t offset);

  // The most that Take could give once all but the kept regions are free.
  int64_t RoomBesideKept() const;

 private:
  struct Region {
    int64_t begin = 0;
    int64_t end = 0;
    bool kept = false;
  };

  // In order, between an empty kept region at each end.
  std::vector<Region> regions_;
};

}  // namespace streamlab::prefetch

#endif  // STREAMLAB_COMMON_PREFETCH_ARENA_H_
