// These C functions offer the Prefetcher to streamlab/_offload/link.py, which
// uploads pinned weights as kept items. The device must be current.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/base/status_macros.h"
#include "common/offload/streamer.h"
#include "common/prefetch/arena.h"
#include "common/prefetch/cuda_link.h"
#include "common/prefetch/engine.h"
#include "common/prefetch/planner.h"
#include "python/prefetcher/message.h"

namespace streamlab::offload {
namespace {

using prefetch::Engine;

absl::Status OpenLink(void* memory, int64_t bytes, Engine** made) {
  // With the least piece, each weight is a batch of its own. It then starts at
  // once, and no later release holds it back.
  ASSIGN_OR_RETURN(
      prefetch::Limits limits,
      prefetch::Limits::For({.device_bytes = bytes,
                             .pinned_bytes = 0,
                             .piece_bytes = prefetch::kAlignment}));
  limits.slots += kMostSlots;
  ASSIGN_OR_RETURN(auto link, prefetch::MakeCudaLink(limits, memory));
  *made = new Engine(limits, /*host_threads=*/0, std::move(link), nullptr,
                     Engine::Issuer::kCaller);
  return absl::OkStatus();
}

}  // namespace

extern "C" {

// `memory` is on the device, and must outlive the link.
const char* StreamlabOpenLink(void* memory, int64_t bytes, Engine** made) {
  return MessageOf(OpenLink(memory, bytes, made));
}

// It waits for the uploads that have begun.
void StreamlabCloseLink(Engine* link) { delete link; }

// Items are numbered from 0 in the order of these calls.
const char* StreamlabSubmit(Engine* link, const std::byte* data, size_t bytes) {
  return MessageOf(link->Submit({.input = {data, bytes}, .keep = true}));
}

// It makes the host wait for an item and for all before it.
const char* StreamlabAwait(Engine* link, int64_t item) {
  return MessageOf(link->Wait(item));
}

const char* StreamlabBorrowSlot(Engine* link, int64_t item, cudaStream_t user,
                                void** slot) {
  const absl::StatusOr<void*> result = link->Borrow(item, user);
  *slot = result.value_or(nullptr);
  return MessageOf(result.status());
}

const char* StreamlabReturnSlot(Engine* link, int64_t item,
                                cudaStream_t last_user) {
  return MessageOf(link->Return(item, last_user));
}

}  // extern "C"
}  // namespace streamlab::offload
