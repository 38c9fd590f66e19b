#include "common/prefetch/planner.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "common/base/status_macros.h"

namespace streamlab::prefetch {
namespace {

using Bytes = std::span<const std::byte>;

// Three are busy, one in each of the card's stages, and one absorbs jitter.
constexpr int64_t kMinSlots = 4;
constexpr int64_t kMaxSlots = 16;

// Below this, a copy on the host costs less than one more copy on the bus.
constexpr int64_t kPackBelowBytes = 256 << 10;

// On some hosts a download is a quarter slower throughout if it starts off a
// cache line of the host's. From this size on, that is worth one more copy. The
// device's address doesn't matter, and an upload loses little.
constexpr int64_t kAlignFromBytes = 256 << 10;

// The bytes before the next aligned address, or all if `transfer` starts on
// one.
int64_t FirstCut(const Transfer& transfer) {
  const auto skew = static_cast<int64_t>(
      reinterpret_cast<uintptr_t>(transfer.host) % kAlignment);
  return skew == 0 ? transfer.bytes : kAlignment - skew;
}

// A job costs some microseconds for each batch, and one batch's time on the bus
// to fill and drain. Their sum is least at the root of the job's size. Below
// 4 MiB the gain is small, and work of many kernels would wait for its
// launches.
int64_t BatchBytesFor(int64_t job_bytes) {
  constexpr double kBatchCostBytes = 256 << 10;
  const double best =
      std::sqrt(static_cast<double>(job_bytes) * kBatchCostBytes);
  return std::max<int64_t>(4 << 20, AlignDown(static_cast<int64_t>(best)));
}

bool Overlap(Bytes a, Bytes b) {
  return !a.empty() && !b.empty() &&
         std::less()(a.data(), b.data() + b.size()) &&
         std::less()(b.data(), a.data() + a.size());
}

bool PartlyOverlap(Bytes a, Bytes b) {
  return Overlap(a, b) && (a.data() != b.data() || a.size() != b.size());
}

absl::Status CheckShape(const Prefetcher::Item& item) {
  if (PartlyOverlap(item.input, item.output)) {
    return absl::InvalidArgumentError(
        "the input and the output overlap; make them the same buffer, or "
        "separate ones");
  }
  if (item.element_bytes == 0) return absl::OkStatus();
  if (item.element_bytes < 0 ||
      std::ssize(item.input) % item.element_bytes != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("an input of ", item.input.size(),
                     " bytes is not made of elements of ", item.element_bytes));
  }
  if (!item.output.empty() && item.output.size() != item.input.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "an elementwise item has ", item.input.size(), " bytes of input, but ",
        item.output.size(), " of output"));
  }
  return absl::OkStatus();
}

bool MaySplit(const Prefetcher::Item& item) {
  return item.element_bytes > 0 && !item.keep;
}

}  // namespace

absl::StatusOr<Limits> Limits::For(const Prefetcher::Options& options) {
  if (options.device_bytes < kMinBudget || options.piece_bytes < kAlignment ||
      (options.pinned_bytes != 0 && options.pinned_bytes < kMinBudget)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "device_bytes is ", options.device_bytes, " and must be at least ",
        kMinBudget, "; pinned_bytes is ", options.pinned_bytes,
        " and must be 0 or as much; piece_bytes is ", options.piece_bytes,
        " and must be at least ", kAlignment));
  }
  Limits limits = {.device_bytes = AlignDown(options.device_bytes),
                   .slots = kMaxSlots,
                   .piece_bytes = AlignDown(std::min(
                       options.piece_bytes, options.device_bytes / kMinSlots))};
  limits.align_from = std::min(kAlignFromBytes, limits.piece_bytes);
  if (options.pinned_bytes == 0) return limits;
  // A small budget gives up slots before it gives up a useful size for each.
  limits.slots = static_cast<int>(std::clamp(
      options.pinned_bytes / std::min<int64_t>(limits.piece_bytes, 1 << 20),
      kMinSlots, kMaxSlots));
  limits.staging_bytes = AlignDown(
      std::min(limits.piece_bytes, options.pinned_bytes / limits.slots));
  limits.pack_below = std::min(kPackBelowBytes, limits.staging_bytes / 4);
  return limits;
}

void ForEachCopy(std::span<const Transfer> transfers,
                 absl::FunctionRef<void(const Transfer&)> copy) {
  Transfer run;
  for (const Transfer& next : transfers) {
    if (!next.staged()) {
      copy(next);
      continue;
    }
    // What lies between neighbours is the first one's padding.
    const int64_t step = AlignUp(run.bytes);
    if (run.staged() && next.device == run.device + step &&
        next.staging == run.staging + step) {
      run.bytes = step + next.bytes;
      continue;
    }
    if (run.staged()) copy(run);
    run = next;
  }
  if (run.staged()) copy(run);
}

Planner::Planner(const Limits& limits)
    : limits_(limits),
      arena_(limits.device_bytes, limits.slots * (kMaxPiecesPerBatch + 2)),
      slots_(limits.slots),
      room_(limits.device_bytes) {
  for (Slot& slot : slots_) {
    slot.uploads.reserve(kMaxCopiesPerBatch);
    slot.downloads.reserve(kMaxCopiesPerBatch);
    // One more of each, for a piece that began in the batch before.
    slot.launches.reserve(kMaxPiecesPerBatch + 1);
    slot.items.reserve(kMaxPiecesPerBatch + 1);
    slot.regions.reserve(kMaxPiecesPerBatch + 2);
  }
}

absl::Status Planner::Admit(const Prefetcher::Item& item, Pinned pinned) {
  CHECK(!placing_);
  RETURN_IF_ERROR(CheckShape(item));
  const int64_t bytes =
      std::max(std::ssize(item.input), std::ssize(item.output));
  const bool small = bytes < limits_.pack_below;
  Placing placing = {
      .item = item,
      .bytes = bytes,
      .stage_in = !item.input.empty() && (small || !pinned.input),
      .stage_out = !item.output.empty() && (small || !pinned.output)};
  RETURN_IF_ERROR(CheckFits(placing));
  ASSIGN_OR_RETURN(placing.after, BatchesToAwait(item));
  placing_ = placing;
  if (retired_ == sealed_) job_bytes_ = Open()->moved;
  job_bytes_ += bytes;
  batch_bytes_ = std::min(limits_.piece_bytes, BatchBytesFor(job_bytes_));
  ++admitted_;
  return absl::OkStatus();
}

absl::Status Planner::CheckFits(const Placing& placing) const {
  if ((placing.stage_in || placing.stage_out) && limits_.staging_bytes == 0) {
    return absl::ResourceExhaustedError(
        "a pageable buffer is staged through pinned memory, and pinned_bytes "
        "is 0");
  }
  const Prefetcher::Item& item = placing.item;
  const int64_t needed = MaySplit(item)
                             ? std::min(item.element_bytes, placing.bytes)
                             : placing.bytes;
  if (needed > limits_.device_bytes) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the item needs ", needed,
        " bytes of device memory in one piece, and device_bytes is ",
        limits_.device_bytes,
        "; only an item with element_bytes, and not kept, is split"));
  }
  if (needed > room_) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the item needs ", needed,
        " bytes of device memory in one piece, and kept results leave ", room_,
        ", so it would wait for ever; release one first"));
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Planner::BatchesToAwait(
    const Prefetcher::Item& item) const {
  int64_t after = 0;
  const int64_t end = std::min(sealed_ + 1, retired_ + limits_.slots);
  for (int64_t number = retired_; number < end; ++number) {
    const Slot& slot = slots_[SlotOf(number)];
    for (int64_t i = slot.items_done - std::ssize(slot.items);
         const Prefetcher::Item& earlier : slot.items) {
      for (const auto& [ours, theirs] :
           {std::pair<Bytes, Bytes>(item.input, earlier.output),
            std::pair<Bytes, Bytes>(item.output, earlier.output),
            std::pair<Bytes, Bytes>(item.output, earlier.input)}) {
        if (!Overlap(ours, theirs)) continue;
        if (PartlyOverlap(ours, theirs)) {
          return absl::InvalidArgumentError(absl::StrCat(
              "a buffer overlaps a part of one of item ", i,
              "; name the very same buffer, or wait for that item first"));
        }
        after = number + 1;
      }
      ++i;
    }
  }
  return after;
}

bool Planner::Place() {
  if (!placing_ || PlacePieces()) return true;
  if (retired_ == sealed_) Flush();
  CHECK_LT(retired_, sealed_);
  return false;
}

bool Planner::PlacePieces() {
  if (retired_ < placing_->after) {
    if (sealed_ < placing_->after) Flush();
    return false;
  }
  while (placing_) {
    Placing& p = *placing_;
    if (!p.piece && !BeginPiece()) return false;
    ItemPiece& piece = *p.piece;
    if (!Move(p.item.input, p.stage_in, piece.uploaded, &Batch::uploads) ||
        Open() == nullptr) {
      return false;
    }
    if (!std::exchange(piece.launched, true) && piece.bytes > 0) {
      Open()->launches.push_back(
          {admitted_ - 1, p.offset, piece.bytes, piece.device});
    }
    if (!Move(p.item.output, p.stage_out, piece.downloaded,
              &Batch::downloads)) {
      return false;
    }
    EndPiece(*Open());
  }
  return true;
}

bool Planner::BeginPiece() {
  if (Open() == nullptr) return false;
  Placing& p = *placing_;
  const bool staged = p.stage_in || p.stage_out;
  const int64_t capacity =
      std::min(room_, staged ? limits_.staging_bytes : batch_bytes_);
  int64_t bytes = p.bytes - p.offset;
  if (const int64_t element = p.item.element_bytes; MaySplit(p.item)) {
    bytes = std::min(bytes, std::max(element, capacity / element * element));
  }
  // The downloads trail the uploads by a batch, so none should be too large.
  if (Open()->moved + bytes > batch_bytes_) Flush();
  if (Open() == nullptr) return false;
  if (staged && !p.item.keep && bytes <= capacity) {
    return BeginPackedPiece(bytes, capacity);
  }
  const std::optional<int64_t> device =
      bytes == 0 ? -1 : arena_.Take(bytes, p.item.keep);
  if (!device) return false;
  p.piece = {.bytes = bytes, .device = *device};
  if (p.item.keep) {
    kept_.push_back({admitted_ - 1, *device});
    room_ = arena_.RoomBesideKept();
  }
  return true;
}

bool Planner::BeginPackedPiece(int64_t bytes, int64_t capacity) {
  Slot* slot = Open();
  if (slot->staged + bytes >
      (slot->mirror_bytes > 0 ? slot->mirror_bytes : capacity)) {
    Flush();
    if (slot = Open(); slot == nullptr) return false;
  }
  if (slot->mirror_bytes == 0) {
    const std::optional<int64_t> mirror = arena_.Take(capacity);
    if (!mirror) return false;
    slot->regions.push_back(*mirror);
    slot->mirror = *mirror;
    slot->mirror_bytes = capacity;
  }
  placing_->piece = {
      .bytes = bytes,
      .device = slot->mirror + slot->staged,
      .packed_at = SlotOf(sealed_) * limits_.staging_bytes + slot->staged};
  slot->staged += AlignUp(bytes);
  return true;
}

// A staged piece that isn't packed goes through as many batches as it takes.
bool Planner::Move(Bytes buffer, bool staged, int64_t& done,
                   std::vector<Transfer> Batch::* transfers) {
  const ItemPiece& piece = *placing_->piece;
  const int64_t total =
      std::min(piece.bytes, std::ssize(buffer) - placing_->offset);
  while (done < total) {
    Slot* slot = Open();
    if (slot == nullptr) return false;
    Transfer transfer = {
        .host = const_cast<std::byte*>(buffer.data()) + placing_->offset + done,
        .bytes = total - done,
        .device = piece.device + done,
        .staging = staged ? piece.packed_at : -1,
        .item = admitted_ - 1};
    if (staged && piece.packed_at < 0) {
      if (slot->staged == limits_.staging_bytes) {
        Flush();
        continue;
      }
      transfer.bytes =
          std::min(transfer.bytes, limits_.staging_bytes - slot->staged);
      transfer.staging = SlotOf(sealed_) * limits_.staging_bytes + slot->staged;
      slot->staged += AlignUp(transfer.bytes);
    } else if (!staged && transfers == &Batch::downloads &&
               transfer.bytes >= limits_.align_from) {
      transfer.bytes = FirstCut(transfer);
    }
    (slot->*transfers).push_back(transfer);
    done += transfer.bytes;
  }
  return true;
}

void Planner::EndPiece(Slot& slot) {
  Placing& p = *placing_;
  const ItemPiece piece = *std::exchange(p.piece, std::nullopt);
  if (piece.bytes > 0 && piece.packed_at < 0 && !p.item.keep) {
    slot.regions.push_back(piece.device);
  }
  slot.moved += piece.bytes;
  p.offset += piece.bytes;
  if (p.offset == p.bytes) {
    slot.items.push_back(p.item);
    slot.items_done = admitted_;
    placing_.reset();
  }
  if (slot.moved >= batch_bytes_ ||
      std::max(std::ssize(slot.launches), std::ssize(slot.items)) >=
          kMaxPiecesPerBatch) {
    Flush();
  }
}

Planner::Slot* Planner::Open() {
  return sealed_ - retired_ < limits_.slots ? &slots_[SlotOf(sealed_)]
                                            : nullptr;
}

void Planner::Flush() {
  Slot* slot = Open();
  if (slot == nullptr || (slot->uploads.empty() && slot->launches.empty() &&
                          slot->downloads.empty() && slot->items.empty())) {
    return;
  }
  slot->items_done = admitted_ - (placing_ ? 1 : 0);
  ++sealed_;
}

void Planner::Retire() {
  CHECK_LT(retired_, sealed_);
  Slot& slot = slots_[SlotOf(retired_++)];
  for (const int64_t region : slot.regions) arena_.Free(region);
  slot.uploads.clear();
  slot.launches.clear();
  slot.downloads.clear();
  slot.items.clear();
  slot.regions.clear();
  slot.moved = slot.staged = slot.mirror_bytes = 0;
}

std::optional<int64_t> Planner::Kept(int64_t item) const {
  const auto kept = std::ranges::lower_bound(kept_, item, {}, &KeptItem::item);
  if (kept == kept_.end() || kept->item != item) return std::nullopt;
  return kept->device;
}

void Planner::Release(int64_t item) {
  const auto kept = std::ranges::lower_bound(kept_, item, {}, &KeptItem::item);
  if (kept->device >= 0) arena_.Free(kept->device);
  kept_.erase(kept);
  room_ = arena_.RoomBesideKept();
}

}  // namespace streamlab::prefetch
