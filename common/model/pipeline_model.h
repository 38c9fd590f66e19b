// Predicts the time of a job that is uploaded from pinned memory, computed and
// downloaded in chunks. docs/model.md gives the assumptions.

#ifndef STREAMLAB_COMMON_MODEL_PIPELINE_MODEL_H_
#define STREAMLAB_COMMON_MODEL_PIPELINE_MODEL_H_

#include <cstdint>

namespace streamlab {

// What one copy costs.
struct TransferCost {
  double Ms(double bytes) const { return latency_ms + bytes * ms_per_byte; }

  double latency_ms = 0;
  double ms_per_byte = 0;
};

struct PipelineJob {
  double up_bytes = 0;
  double down_bytes = 0;
  double kernel_ms = 0;  // Of the whole job in one launch.
  int64_t chunks = 1;
  int64_t depth = 1;  // The chunks in flight, each with a stream and a buffer.
  bool breadth_first =
      false;  // Issued a stage at a time. Needs depth = chunks.
};

struct PipelineModel {
  // Plays the job through the two copy engines, the SMs and the host.
  double PredictMs(const PipelineJob& job) const;

  // Van Werkhoven et al.'s formula (CCGrid 2014), with our one-way links: the
  // longest stage, and one chunk of each of the others.
  double FormulaMs(const PipelineJob& job) const;

  TransferCost upload;
  TransferCost download;
  TransferCost two_way;   // Either direction, while the other is busy.
  double issue_ms = 0;    // The host's time to issue a copy or a launch.
  double handoff_ms = 0;  // From a stage's end to the start of the next.
  double fixed_ms = 0;    // To start an idle card, and to see it end.

  // The sizes of copy that it was fitted on.
  double least_copy_bytes = 0;
  double most_copy_bytes = 0;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_MODEL_PIPELINE_MODEL_H_
