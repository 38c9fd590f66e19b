// The proof shows that a program never overwrites a slot that is in use,
// whatever the timing. It shares no logic with the Streamer.

#ifndef STREAMLAB_COMMON_OFFLOAD_PROOF_H_
#define STREAMLAB_COMMON_OFFLOAD_PROOF_H_

#include <cstdint>

#include "absl/status/status.h"
#include "common/offload/problem.h"
#include "common/offload/program.h"

namespace streamlab::offload {

// Fails unless every upload lies within the ring, each launch finds its
// streamed weights whole, and the checker finds no race.
absl::Status Prove(const Problem& problem, const Plan& plan, int64_t ring_bytes,
                   const Program& program);

}  // namespace streamlab::offload

#endif  // STREAMLAB_COMMON_OFFLOAD_PROOF_H_
