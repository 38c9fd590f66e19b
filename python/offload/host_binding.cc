// These C functions offer pinned memory and the codec to
// streamlab/_offload/host.py.

#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/base/host_memory.h"
#include "common/base/parallel.h"
#include "common/base/status_macros.h"
#include "common/cuda/pinned_buffer.h"
#include "kernels/packing.h"
#include "python/prefetcher/message.h"

namespace streamlab::offload {

// A weight's bytes on the host. While it is packed, the packed bytes are the
// first of them. One call changes both the bytes and `is_packed`, so Ctrl-C
// can't leave the two at odds.
struct HostCopy {
  std::byte* data;
  int64_t bytes;
  Packing packing;  // Its count is 0 until it has been chosen.
  bool is_packed;
};

namespace {

std::span<uint16_t> ValuesAt(void* data, int64_t bytes) {
  return {static_cast<uint16_t*>(data), static_cast<size_t>(bytes / 2)};
}

absl::Status SetPacked(HostCopy& copy, bool is_packed) {
  if (copy.is_packed == is_packed) return absl::OkStatus();
  const auto packed_bytes = static_cast<size_t>(copy.packing.bytes());
  const int64_t bytes = is_packed ? copy.packing.bytes() : copy.bytes;
  ASSIGN_OR_RETURN(const HostBuffer buffer, HostBuffer::Allocate(bytes));
  auto* const made = reinterpret_cast<std::byte*>(buffer.data());
  RETURN_IF_ERROR(is_packed
                      ? Pack(copy.packing, ValuesAt(copy.data, copy.bytes),
                             {made, packed_bytes})
                      : Unpack(copy.packing, {copy.data, packed_bytes},
                               ValuesAt(made, bytes)));
  ParallelFor(bytes, kElementsPerThread, [&](int64_t begin, int64_t end) {
    std::memcpy(copy.data + begin, made + begin, end - begin);
  });
  copy.is_packed = is_packed;
  return absl::OkStatus();
}

}  // namespace

extern "C" {

const char* StreamlabPin(int64_t bytes, PinnedBuffer** made, void** data) {
  absl::StatusOr<PinnedBuffer> buffer = PinnedBuffer::Allocate(bytes);
  if (!buffer.ok()) return MessageOf(buffer.status());
  *data = buffer->get();
  // A fork would otherwise copy every pinned page.
  madvise(*data, bytes, MADV_DONTFORK);
  *made = new PinnedBuffer(*std::move(buffer));
  return nullptr;
}

void StreamlabUnpin(PinnedBuffer* buffer) { delete buffer; }

// Returns the size that the bfloat16 values have when they are packed.
int64_t StreamlabPackedBytes(HostCopy* copy) {
  if (copy->packing.count == 0) {
    copy->packing = ChoosePacking(ValuesAt(copy->data, copy->bytes));
  }
  return copy->packing.bytes();
}

// To be packed, a copy needs a packed size that is under its own.
const char* StreamlabSetPacked(HostCopy* copy, bool is_packed) {
  return MessageOf(SetPacked(*copy, is_packed));
}

const char* StreamlabLaunchUnpack(const HostCopy* copy, const void* packed,
                                  void* values, cudaStream_t stream) {
  return MessageOf(LaunchUnpack(copy->packing, packed, values, stream));
}

}  // extern "C"
}  // namespace streamlab::offload
