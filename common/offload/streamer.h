// The Streamer decides when each streamed weight is uploaded, and when it gives
// its slot up. It has no CUDA and never touches the bytes. The same class
// drives a real model, the simulation and the proof.
//
// It expects the uses of a Problem, again and again, and uploads as far ahead
// as the ring allows. So the uploads for the next call start during this one.
// Any other use is still served, but waits for what it lacks.

#ifndef STREAMLAB_COMMON_OFFLOAD_STREAMER_H_
#define STREAMLAB_COMMON_OFFLOAD_STREAMER_H_

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "common/offload/problem.h"
#include "common/prefetch/arena.h"

namespace streamlab::offload {

// The most slots that are filled ahead of their uses. The prefetcher must allow
// more batches than this, or an upload would make the host wait for another.
inline constexpr int kMostSlots = 240;

struct Action {
  enum class Kind : int32_t {
    // The weight is uploaded to `offset` in the ring. That is where a
    // prefetcher puts a kept item, if it is given the same actions.
    kUpload,
    // The weight's slot may be overwritten once every use so far has ended.
    kRelease,
  };

  bool operator==(const Action&) const = default;

  Kind kind = Kind::kUpload;
  int32_t weight = 0;
  int64_t offset = 0;
};

// Each method appends what its caller must do, in order. A weight has at most
// one slot at a time.
class Streamer {
 public:
  Streamer(const Problem& problem, const Plan& plan, int64_t ring_bytes);

  // Fills the ring for the first uses.
  void Start(std::vector<Action>& actions);

  // Gives a slot to each of an operator's streamed weights, which are distinct
  // and in ascending order. Returns false if the ring can't hold them all.
  bool Begin(std::span<const int> weights, std::vector<Action>& actions);

  // Says that the operator has been launched.
  void End(std::vector<Action>& actions);

  // Returns how many uses have not been the one that it expected next.
  int64_t surprises() const { return surprises_; }

 private:
  // Moves to the next place in the order that has this use, if any has it.
  bool Find(std::span<const int> weights, std::vector<Action>& actions);
  void Refill(std::vector<Action>& actions);
  bool TakeAll(std::span<const int> weights, std::vector<Action>& actions);
  void Release(int weight, std::vector<Action>& actions);

  std::vector<int64_t> bytes_;  // By weight, as it is stored.
  // These are the streamed weights of each expected use that has any, and each
  // such use's places in that order.
  std::vector<std::vector<int>> order_;
  std::map<std::vector<int>, std::vector<int>> places_;

  prefetch::Arena ring_;
  std::vector<int64_t> offsets_;  // By weight, and -1 if it has no slot.
  std::vector<int> filled_;  // The weights that have slots, the oldest first.
  int next_ = 0;             // A place in the order.
  // If the present use is in no place, these got their slots for it alone.
  bool is_expected_ = false;
  std::vector<int> borrowers_;
  int64_t surprises_ = 0;

  std::vector<int64_t> wanted_in_;  // By weight, the last refill to want it.
  int64_t refills_ = 0;
};

// Returns those of a use's weights that the plan streams.
std::vector<int> Streamed(const Use& use, const Plan& plan);

}  // namespace streamlab::offload

#endif  // STREAMLAB_COMMON_OFFLOAD_STREAMER_H_
