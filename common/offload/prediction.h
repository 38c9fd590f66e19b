// Predicts the time of a call under a plan, with the simulator.

#ifndef STREAMLAB_COMMON_OFFLOAD_PREDICTION_H_
#define STREAMLAB_COMMON_OFFLOAD_PREDICTION_H_

#include <cstdint>

#include "common/offload/problem.h"

namespace streamlab::offload {

// It is of one call among many that follow each other with no pause.
struct Prediction {
  double call_ns = 0;
  double bus_ns = 0;  // How long the bus is busy.
  // These count a weight once for each of its uploads.
  int64_t uploads = 0;
  int64_t uploaded_bytes = 0;
  int64_t unpacked_bytes = 0;  // What the uploads would be with no packing.
};

// The ring must be that of the plan's layout.
Prediction Predict(const Problem& problem, const Plan& plan,
                   int64_t ring_bytes);

// Returns the time of a call with every weight on the card, unpacked.
double ResidentNs(const Problem& problem);

}  // namespace streamlab::offload

#endif  // STREAMLAB_COMMON_OFFLOAD_PREDICTION_H_
