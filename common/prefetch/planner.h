// The Planner decides where each byte goes, and when memory may be used again.
// It has no CUDA and no threads, and never touches the bytes.
//
// It cuts items into batches. A batch passes five stages in turn:
//
//   stage in (host) -> upload -> work -> download -> stage out (host)
//
// Each stage starts on batches in order. Beyond that there is one rule: a
// batch's memory is used again only after the batch has been retired.

#ifndef STREAMLAB_COMMON_PREFETCH_PLANNER_H_
#define STREAMLAB_COMMON_PREFETCH_PLANNER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/prefetch/arena.h"
#include "common/prefetch/prefetcher.h"

namespace streamlab::prefetch {

inline constexpr int64_t kMinBudget = 4096;
inline constexpr int64_t kMaxPiecesPerBatch = 64;
// Each way. One more piece may have begun in the batch before, and each piece's
// download may be cut in two.
inline constexpr int64_t kMaxCopiesPerBatch = 2 * (kMaxPiecesPerBatch + 1);

struct Limits {
  // Divides the budgets up, or says which option is wrong.
  static absl::StatusOr<Limits> For(const Prefetcher::Options& options);

  int64_t pinned_bytes() const { return slots * staging_bytes; }

  int64_t device_bytes = 0;
  int slots = 0;              // The most batches in flight.
  int64_t piece_bytes = 0;    // The most that a batch moves.
  int64_t staging_bytes = 0;  // The pinned memory of each slot.
  int64_t pack_below = 0;     // Smaller items are staged even if pinned.
  int64_t align_from = 0;     // Shorter downloads may start anywhere.
};

// Bytes on their way between a caller's buffer and the device.
struct Transfer {
  bool staged() const { return staging >= 0; }

  std::byte* host = nullptr;
  int64_t bytes = 0;
  int64_t device = 0;    // An offset, as is `staging`.
  int64_t staging = -1;  // None if the copy engine reaches `host` itself.
  int64_t item = 0;
};

// One call of the caller's work.
struct Launch {
  int64_t item = 0;
  int64_t offset = 0;
  int64_t bytes = 0;
  int64_t device = 0;
};

struct Batch {
  std::vector<Transfer> uploads;
  std::vector<Launch> launches;
  std::vector<Transfer> downloads;
  int64_t items_done = 0;  // How many have finished once this batch has.
};

// Calls `copy` for what crosses the bus. Staged neighbours cross as one.
void ForEachCopy(std::span<const Transfer> transfers,
                 absl::FunctionRef<void(const Transfer&)> copy);

// Which of an item's buffers the copy engines can reach.
struct Pinned {
  bool input = false;
  bool output = false;
};

class Planner {
 public:
  explicit Planner(const Limits& limits);

  // Takes the next item, or refuses it and changes nothing. The one before must
  // be fully placed.
  absl::Status Admit(const Prefetcher::Item& item, Pinned pinned);

  // Puts as much of that item into batches as there is room for. False means
  // that the oldest batch must be retired before it can go on; there is one.
  bool Place();

  // Seals the open batch, if it holds anything.
  void Flush();

  // Says that the oldest sealed batch has passed all its stages.
  void Retire();

  // The device offset of a kept item that has not been released.
  std::optional<int64_t> Kept(int64_t item) const;

  // The item must be kept. Its region may be uploaded to at once, so the item
  // must have finished, or have nothing left but an upload that is issued.
  void Release(int64_t item);

  // Batches are numbered from 0. One doesn't change while it is sealed.
  int SlotOf(int64_t batch) const {
    return static_cast<int>(batch % limits_.slots);
  }
  const Batch& batch(int64_t number) const { return slots_[SlotOf(number)]; }
  int64_t sealed() const { return sealed_; }
  int64_t retired() const { return retired_; }
  int64_t admitted() const { return admitted_; }

 private:
  struct Slot : Batch {
    std::vector<Prefetcher::Item> items;  // Those that end here.
    std::vector<int64_t> regions;         // To be freed when it is retired.
    int64_t moved = 0;
    int64_t staged = 0;  // How much of its pinned memory is taken.
    // The device region that mirrors its pinned memory, for packed pieces.
    int64_t mirror = 0;
    int64_t mirror_bytes = 0;
  };

  // The bytes of an item that one launch works on.
  struct ItemPiece {
    int64_t bytes = 0;
    int64_t device = 0;
    int64_t packed_at = -1;  // Its staging offset both ways, if it is packed.
    int64_t uploaded = 0;
    bool launched = false;
    int64_t downloaded = 0;
  };

  struct Placing {
    Prefetcher::Item item;
    int64_t bytes = 0;
    bool stage_in = false;
    bool stage_out = false;
    int64_t after = 0;   // How many batches must be retired first.
    int64_t offset = 0;  // Of the piece.
    std::optional<ItemPiece> piece;
  };

  struct KeptItem {
    int64_t item = 0;
    int64_t device = 0;
  };

  absl::Status CheckFits(const Placing& placing) const;
  absl::StatusOr<int64_t> BatchesToAwait(const Prefetcher::Item& item) const;

  // Each returns false, or null, if it needs a batch to be retired.
  bool PlacePieces();
  bool BeginPiece();
  bool BeginPackedPiece(int64_t bytes, int64_t capacity);
  bool Move(std::span<const std::byte> buffer, bool staged, int64_t& done,
            std::vector<Transfer> Batch::* transfers);
  Slot* Open();

  void EndPiece(Slot& slot);

  const Limits limits_;
  Arena arena_;
  std::vector<Slot> slots_;
  std::vector<KeptItem> kept_;  // In order.
  int64_t room_;                // The arena's RoomBesideKept.
  std::optional<Placing> placing_;
  // What has been admitted since nothing was last in flight, and so how much a
  // batch may move.
  int64_t job_bytes_ = 0;
  int64_t batch_bytes_ = 0;
  int64_t admitted_ = 0;
  int64_t sealed_ = 0;
  int64_t retired_ = 0;
};

}  // namespace streamlab::prefetch

#endif  // STREAMLAB_COMMON_PREFETCH_PLANNER_H_
