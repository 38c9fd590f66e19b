// A Problem describes a model whose weights don't all fit on the card, and a
// Plan says which of them stay there.
//
// The budget is one stretch of device memory, in three regions:
//
//   | scratch | ring | kept weights |
//
// A weight that isn't kept is streamed. It is uploaded to a slot in the ring
// before each use, and gives the slot up afterwards. A packed weight, whether
// kept or streamed, is unpacked into the scratch region for each use.

#ifndef STREAMLAB_COMMON_OFFLOAD_PROBLEM_H_
#define STREAMLAB_COMMON_OFFLOAD_PROBLEM_H_

#include <cstdint>
#include <optional>
#include <vector>

namespace streamlab::offload {

struct Weight {
  int64_t bytes = 0;
  int64_t packed_bytes = 0;  // It is 0 if the weight can't be packed.
  // Whether most calls use it. Any other weight, such as an expert that few
  // tokens choose, is uploaded only once an operator asks for it.
  bool is_regular = true;
};

// A use is one operator that reads weights, with the work up to the next one.
struct Use {
  std::vector<int> weights;  // They are distinct, and in ascending order.
  double host_ns = 0;        // The host's time for all of it.
  double operator_ns = 0;    // The card's time for the operator.
  double rest_ns = 0;        // The card's time for the work after that.
};

struct Problem {
  std::vector<Weight> weights;
  std::vector<Use> uses;  // Those of one call, which is then made again.
  int64_t device_bytes = 0;
  // The rates are in bytes a nanosecond. Unpacking counts the bytes that it
  // writes.
  double bus_rate = 1;
  double unpack_rate = 1;
  double upload_host_ns = 0;  // What each upload costs the host.
};

struct Choice {
  bool operator==(const Choice&) const = default;

  bool is_kept = false;
  bool is_packed = false;
};

// A plan has a choice for each weight.
using Plan = std::vector<Choice>;

// Returns the bytes of a weight in the form that the plan gives it.
int64_t StoredBytes(const Problem& problem, const Plan& plan, int weight);

// Returns the room that the plan needs for unpacking.
int64_t ScratchBytes(const Problem& problem, const Plan& plan);

struct Layout {
  int64_t scratch_bytes = 0;
  int64_t ring_bytes = 0;
  int64_t kept_bytes = 0;
};

// Divides the budget. The ring gets all that is left. Returns nothing if that
// is too little for some use, or for some weight that no use names.
std::optional<Layout> LayOut(const Problem& problem, const Plan& plan);

// Returns the least budget for which the problem has a plan.
int64_t LeastBudget(const Problem& problem);

}  // namespace streamlab::offload

#endif  // STREAMLAB_COMMON_OFFLOAD_PROBLEM_H_
