// How much of a card's room for blocks a kernel takes.

#ifndef STREAMLAB_COMMON_TIMELINE_OCCUPANCY_H_
#define STREAMLAB_COMMON_TIMELINE_OCCUPANCY_H_

#include <compare>
#include <cstdint>

namespace streamlab {

// The defaults are those of an H100 SXM.
struct SmLimits {
  int sm_count = 132;
  // Of each SM.
  int threads = 2048;
  int registers = 65'536;
  int shared_bytes = 233'472;
  int blocks = 32;
  int reserved_shared_bytes = 1024;  // For each block.
};

// What a compute capability fixes, for traces that record no more. Leaves
// `sm_count` at its default.
SmLimits LimitsOfCapability(int major, int minor);

struct LaunchShape {
  auto operator<=>(const LaunchShape&) const = default;

  int64_t blocks = 0;
  int64_t block_threads = 0;
  int64_t thread_registers = 0;
  int64_t shared_bytes = 0;  // Static and dynamic, of one block.
};

// The kernel's blocks over the most that the card holds at once, or 1 if it has
// more. 0 for a shape that isn't known.
float ShareOfCard(const LaunchShape& shape, const SmLimits& card);

// Whether a kernel of this share leaves no room worth another stream. A library
// often sizes a grid a few blocks short of the card.
inline bool FillsCard(float share) { return share >= 0.9F; }

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TIMELINE_OCCUPANCY_H_
