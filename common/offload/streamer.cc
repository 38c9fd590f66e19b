#include "common/offload/streamer.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

namespace streamlab::offload {

std::vector<int> Streamed(const Use& use, const Plan& plan) {
  std::vector<int> streamed = use.weights;
  std::erase_if(streamed, [&](int weight) { return plan[weight].is_kept; });
  return streamed;
}

Streamer::Streamer(const Problem& problem, const Plan& plan, int64_t ring_bytes)
    : ring_(ring_bytes, kMostSlots),
      offsets_(plan.size(), -1),
      wanted_in_(plan.size(), 0) {
  for (int weight = 0; weight < std::ssize(plan); ++weight) {
    bytes_.push_back(StoredBytes(problem, plan, weight));
  }
  const auto is_regular = [&](int weight) {
    return problem.weights[weight].is_regular;
  };
  for (const Use& use : problem.uses) {
    std::vector<int> weights = Streamed(use, plan);
    if (weights.empty() || !std::ranges::all_of(weights, is_regular)) continue;
    places_[weights].push_back(static_cast<int>(order_.size()));
    order_.push_back(std::move(weights));
  }
}

void Streamer::Start(std::vector<Action>& actions) { Refill(actions); }

bool Streamer::Begin(std::span<const int> weights,
                     std::vector<Action>& actions) {
  is_expected_ = Find(weights, actions);
  borrowers_.clear();
  for (const int weight : weights) {
    if (offsets_[weight] < 0) borrowers_.push_back(weight);
  }
  while (!TakeAll(weights, actions)) {
    // The newest slot is the one that is needed last.
    const auto newest_first = filled_ | std::views::reverse;
    const auto other = std::ranges::find_if(newest_first, [&](int weight) {
      return !std::ranges::binary_search(weights, weight);
    });
    if (other == newest_first.end()) {
      // Its own slots split the room, so they are placed again side by side.
      while (!filled_.empty()) Release(filled_.back(), actions);
      return TakeAll(weights, actions);
    }
    Release(*other, actions);
  }
  return true;
}

// After an unexpected use nothing is uploaded. More such uses tend to follow,
// and would only take the room back.
void Streamer::End(std::vector<Action>& actions) {
  if (is_expected_) {
    next_ = (next_ + 1) % static_cast<int>(order_.size());
    Refill(actions);
  } else {
    for (const int weight : borrowers_) Release(weight, actions);
  }
}

bool Streamer::Find(std::span<const int> weights,
                    std::vector<Action>& actions) {
  if (!order_.empty() && std::ranges::equal(order_[next_], weights)) {
    return true;
  }
  ++surprises_;
  const auto found = places_.find({weights.begin(), weights.end()});
  if (found == places_.end()) return false;
  const std::vector<int>& places = found->second;
  const auto later = std::ranges::lower_bound(places, next_);
  next_ = later == places.end() ? places.front() : *later;
  Refill(actions);
  return true;
}

// Keeps the slots of the coming uses up to the first that lacks one, releases
// the others, and then uploads until the ring is full.
void Streamer::Refill(std::vector<Action>& actions) {
  const int count = static_cast<int>(order_.size());
  ++refills_;
  int ahead = 0;
  for (; ahead < count; ++ahead) {
    bool has_all = true;
    for (const int weight : order_[(next_ + ahead) % count]) {
      wanted_in_[weight] = refills_;
      has_all &= offsets_[weight] >= 0;
    }
    if (!has_all) break;
  }
  for (int i = 0; i < std::ssize(filled_);) {
    if (wanted_in_[filled_[i]] == refills_) {
      ++i;
    } else {
      Release(filled_[i], actions);
    }
  }
  while (ahead < count && std::ssize(filled_) < kMostSlots &&
         TakeAll(order_[(next_ + ahead) % count], actions)) {
    ++ahead;
  }
}

// Gives slots to the weights that lack one, up to the first that doesn't fit.
bool Streamer::TakeAll(std::span<const int> weights,
                       std::vector<Action>& actions) {
  for (const int weight : weights) {
    if (offsets_[weight] >= 0) continue;
    const std::optional<int64_t> offset =
        ring_.Take(bytes_[weight], /*kept=*/true);
    if (!offset) return false;
    offsets_[weight] = *offset;
    filled_.push_back(weight);
    actions.push_back({Action::Kind::kUpload, weight, *offset});
  }
  return true;
}

void Streamer::Release(int weight, std::vector<Action>& actions) {
  const int64_t offset = std::exchange(offsets_[weight], -1);
  ring_.Free(offset);
  std::erase(filled_, weight);
  actions.push_back({Action::Kind::kRelease, weight, offset});
}

}  // namespace streamlab::offload
