// TestWork is a kernel for tests, whose result shows any byte that is
// misplaced, stale or done twice.

#ifndef STREAMLAB_COMMON_PREFETCH_TEST_WORK_H_
#define STREAMLAB_COMMON_PREFETCH_TEST_WORK_H_

#include <cuda_runtime_api.h>

#include <cstdint>

namespace streamlab::prefetch {

struct TestWork {
  // Byte i of the piece. Past the input, `old` is undefined and unused.
  __host__ __device__ uint8_t Apply(int64_t i, uint8_t old) const {
    const int64_t at = offset + i;
    return static_cast<uint8_t>((at < input_bytes ? 5 * old : 0) + at % 251 +
                                item + 1);
  }

  void RunOnHost(uint8_t* data, int64_t bytes) const {
    for (int64_t i = 0; i < bytes; ++i) data[i] = Apply(i, data[i]);
  }

  // With no threads, the launch is refused.
  void Launch(uint8_t* data, int64_t bytes, cudaStream_t stream,
              int threads = 256) const;

  int64_t item = 0;
  int64_t offset = 0;
  int64_t input_bytes = 0;
};

}  // namespace streamlab::prefetch

#endif  // STREAMLAB_COMMON_PREFETCH_TEST_WORK_H_
