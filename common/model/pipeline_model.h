// Predicts the time of a job that is uploaded from pinned memory, computed and
// downloaded in chunks. docs/model.md gives the assumptions.

#ifndef STREAMLAB_COMMON_MODEL_PIPELINE_MODEL_H_
#define STREAMLAB_COMMON_MODEL_PIPELINE_MODEL_H_

#include <cstdint>

namespace streamlab {

// The cost of one copy, which is linear in its size.
struct TransferCost {
  double Ms(double bytes) const { return latency_ms + bytes * ms_per_byte; }

  double latency_ms = 0;
  double ms_per_byte = 0;
};

// A job, and how it is cut up.
struct PipelineJob {
  double up_bytes = 0;
  double down_bytes = 0;
  double kernel_ms = 0;  // The time of the whole job's kernel in one launch.
  int64_t chunks = 1;
  int64_t depth = 1;  // The chunks in flight, each with a stream and a buffer.
  // Whether the host issues all uploads, then all kernels, then all downloads.
  // Every chunk must then be in flight.
  bool breadth_first = false;
};

// The costs of one machine, from which a job's time follows.
struct PipelineModel {
  // Returns the job's time in the simulator of common/timeline.
  double PredictMs(const PipelineJob& job) const;

  // Returns its time by van Werkhoven et al.'s formula (CCGrid 2014), with our
  // one-way costs: the longest stage, and one chunk of each of the others.
  double FormulaMs(const PipelineJob& job) const;

  TransferCost upload;
  TransferCost download;
  TransferCost two_way;   // The cost in either direction while both are busy.
  double issue_ms = 0;    // The host's time to issue a copy or a launch.
  double handoff_ms = 0;  // The time from a stage's end to the next's start.
  double fixed_ms = 0;    // The time to start an idle card, and to see it end.

  // The sizes of copy that the model was fitted on.
  double least_copy_bytes = 0;
  double most_copy_bytes = 0;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_MODEL_PIPELINE_MODEL_H_
