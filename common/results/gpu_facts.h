// What a run records about its GPU.

#ifndef STREAMLAB_COMMON_RESULTS_GPU_FACTS_H_
#define STREAMLAB_COMMON_RESULTS_GPU_FACTS_H_

#include <cstdint>
#include <optional>
#include <string>

namespace streamlab {

// The best rates of a card and its bus, in GB/s, against which floors are
// checked.
struct Ceilings {
  double device_copy_gb_per_s = 0;  // Bytes read plus bytes written.
  double upload_gb_per_s = 0;
  double download_gb_per_s = 0;
  double two_way_gb_per_s = 0;        // Each way, with both running.
  double arithmetic_tflop_per_s = 0;  // Of float32 multiply-adds.
  double launch_ms = 0;  // Launching an empty kernel and waiting for it.
};

// The facts in run.json that take CUDA to find. The names are its keys, which
// docs/results.md describes.
struct GpuFacts {
  std::string toolkit;
  std::string gpu_skipped;  // If it is set, nothing below is.
  std::string card;
  std::string driver;
  std::string compute_capability;
  int sm_count = 0;
  int sm_threads = 0;
  int64_t memory_bytes = 0;
  int64_t l2_bytes = 0;
  int64_t context_device_bytes = 0;
  int64_t context_host_bytes = 0;
  bool under_mps = false;
  bool exclusive_process = false;
  std::optional<int> other_processes;
  std::optional<Ceilings> ceilings;
  std::string ceilings_skipped;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_GPU_FACTS_H_
