// The job of every study here: host tensors go to the GPU, through an
// elementwise chain, and back.

#ifndef STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_TENSORS_H_
#define STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_TENSORS_H_

#include <cuda_runtime_api.h>

#include <cstdint>
#include <vector>

#include "common/harness/study.h"

namespace streamlab {

enum class Work {
  kSeparate,  // Ten rounds of x = sqrt(x * 1.01 + 1.01), as 30 kernels.
  kFused,     // The same in one kernel.
};

// One trip of a stretch of the tensors to the card.
struct Visit {
  int64_t offset = 0;
  int64_t count = 0;
  // The earlier visit whose result it starts from, or none for the input.
  int64_t follows = -1;
};

struct Job {
  int64_t traffic() const;  // The elements that go each way.
  int64_t largest() const;
  // Room for any visit, such that the slots of a ring stay 16-byte aligned.
  int64_t slot_size() const { return (largest() + 3) / 4 * 4; }

  Space source = Space::kPinned;
  Space destination = Space::kPinned;
  int64_t total = 0;
  std::vector<Visit> visits;
  Work work = Work::kFused;
  int rounds = 10;
  bool exact = false;  // Replaces the chain with Step::kScramble.
};

// Tensors of these sizes lie one after another, and are visited in `order`. By
// default that is each once.
Job JobOf(const std::vector<int64_t>& sizes, std::vector<int64_t> order = {});

// The same job with each visit cut into pieces of at most `count` elements.
Job InPieces(const Job& job, int64_t count);

Space SpaceOf(const Point& point, const char* axis);

struct Tensors {
  Tensors(Schedule& s, const Job& job);

  Range From(const Visit& visit) const {
    return (visit.follows < 0 ? in : out).Slice(visit.offset, visit.count);
  }
  Range To(const Visit& visit) const {
    return out.Slice(visit.offset, visit.count);
  }

  Range in, out;
};

// The same for plain CUDA.
struct PlainTensors {
  explicit PlainTensors(const NamedBuffers& buffers)
      : in(buffers.at("tensors")), out(buffers.at("results")) {}

  float* From(const Visit& visit) const {
    return (visit.follows < 0 ? in : out) + visit.offset;
  }
  float* To(const Visit& visit) const { return out + visit.offset; }
  void Upload(const Visit& visit, float* x, cudaStream_t stream) const;
  void Download(const Visit& visit, const float* x, cudaStream_t stream) const;

  float* in;
  float* out;
};

// Queues the job's kernels on `x`, in place.
void Compute(Schedule& s, StreamId stream, const Job& job, Range x);
void Compute(cudaStream_t stream, const Job& job, float* x, int64_t count);

// The right results, with one pass of the CPU over each visit.
Schedule Reference(const Job& job);

// One visit at a time, and one thing at a time.
Schedule Blocking(const Job& job);

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_ASYNC_PREFETCH_LIB_TENSORS_H_
