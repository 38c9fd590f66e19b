#include "common/prefetch/arena.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/log/check.h"

namespace streamlab::prefetch {

Arena::Arena(int64_t size, int64_t regions)
    : regions_{{0, 0, true}, {size, size, true}} {
  regions_.reserve(regions + 2);
}

std::optional<int64_t> Arena::Take(int64_t bytes, bool kept) {
  bytes = AlignUp(bytes);
  const int64_t gaps = std::ssize(regions_) - 1;
  for (int64_t i = 0; i < gaps; ++i) {
    const auto above = regions_.begin() + (kept ? gaps - i : i + 1);
    if (above->begin - above[-1].end < bytes) continue;
    const int64_t begin = kept ? above->begin - bytes : above[-1].end;
    regions_.insert(above, {begin, begin + bytes, kept});
    return begin;
  }
  return std::nullopt;
}

void Arena::Free(int64_t offset) {
  const auto region =
      std::ranges::upper_bound(regions_, offset, {}, &Region::end);
  CHECK(region != regions_.end() && region->begin == offset);
  regions_.erase(region);
}

int64_t Arena::RoomBesideKept() const {
  int64_t room = 0;
  int64_t free_from = 0;
  for (const Region& region : regions_) {
    if (!region.kept) continue;
    room = std::max(room, region.begin - free_from);
    free_from = region.end;
  }
  return room;
}

}  // namespace streamlab::prefetch
