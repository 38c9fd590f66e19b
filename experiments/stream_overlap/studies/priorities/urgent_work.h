// What the scenarios share in which a little urgent work arrives while bulk
// work is under way.

#ifndef STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_PRIORITIES_URGENT_WORK_H_
#define STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_PRIORITIES_URGENT_WORK_H_

#include <vector>

#include "common/harness/point.h"

namespace streamlab {

// In a sample. Each request meets the bulk work at another phase.
inline int Requests(const Point& point) { return point.small() ? 2 : 10; }

inline double RequestPhase(int request, int requests) {
  return (request + 0.5) / requests;
}

// Adds p50_ms and p99_ms. Each latency runs from the end of a pause to the next
// host wait's return.
void AddLatencies(const std::vector<Sample>& samples, Metrics& metrics);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_STREAM_OVERLAP_STUDIES_PRIORITIES_URGENT_WORK_H_
