// When was a piece of work really making progress? Its start and end can't
// tell, since they include the time that it spent pre-empted.

#ifndef STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_PROGRESS_H_
#define STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_PROGRESS_H_

#include <cuda_runtime_api.h>

#include <cstdint>

namespace streamlab {

// The stretches in which work went on without a pause.
struct Progress {
  static constexpr int kMaxStretches = 250;

  struct Stretch {
    int64_t start_ns;
    int64_t end_ns;
  };

  // Notes that the work was seen to run. Returns how much longer that makes its
  // running time, which is nothing after a pause.
  __host__ __device__ int64_t Stamp(int64_t now_ns, int64_t pause_ns) {
    if (count > 0 && now_ns - stretches[count - 1].end_ns < pause_ns) {
      const int64_t more = now_ns - stretches[count - 1].end_ns;
      stretches[count - 1].end_ns = now_ns;
      return more;
    }
    if (count < kMaxStretches) ++count;
    stretches[count - 1] = {now_ns, now_ns};
    return 0;
  }

  int64_t count;
  Stretch stretches[kMaxStretches];
};

// One thread stamps the card's clock until it has run for `run_ns`, not
// counting pauses. Then it copies `*input` to `*output`.
void LaunchStamper(int64_t run_ns, int64_t pause_ns, const float* input,
                   float* output, Progress* progress, cudaStream_t stream);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_PROGRESS_H_
