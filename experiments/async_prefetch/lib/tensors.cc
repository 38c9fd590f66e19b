#include "experiments/async_prefetch/lib/tensors.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "common/cuda/check.h"
#include "kernels/kernels.h"

namespace streamlab {
namespace {

// Calls launch(step, repeats) for each kernel.
void ForEachKernel(const Job& job, Work work, auto launch) {
  if (work == Work::kFused) {
    launch(job.exact ? Step::kScramble : Step::kChainRound,
           job.exact ? 3 * job.rounds : job.rounds);
    return;
  }
  for (int round = 0; round < job.rounds; ++round) {
    for (const Step step : {Step::kScale, Step::kShift, Step::kSqrt}) {
      launch(job.exact ? Step::kScramble : step, 1);
    }
  }
}

}  // namespace

int64_t Job::traffic() const {
  int64_t count = 0;
  for (const Visit& visit : visits) count += visit.count;
  return count;
}

int64_t Job::largest() const {
  return std::ranges::max(visits, {}, &Visit::count).count;
}

Job JobOf(const std::vector<int64_t>& sizes, std::vector<int64_t> order) {
  Job job;
  std::vector<Visit> next;  // Of each tensor.
  for (const int64_t size : sizes) {
    next.push_back({job.total, size});
    job.total += size;
  }
  if (order.empty()) {
    order.resize(sizes.size());
    std::iota(order.begin(), order.end(), 0);
  }
  for (const int64_t tensor : order) {
    job.visits.push_back(next[tensor]);
    next[tensor].follows = std::ssize(job.visits) - 1;
  }
  return job;
}

Job InPieces(const Job& job, int64_t count) {
  Job cut = job;
  cut.visits.clear();
  std::vector<int64_t> first_piece;  // Of each visit.
  for (const Visit& visit : job.visits) {
    first_piece.push_back(std::ssize(cut.visits));
    for (int64_t i = 0; i * count < visit.count; ++i) {
      cut.visits.push_back(
          {visit.offset + i * count, std::min(count, visit.count - i * count),
           visit.follows < 0 ? -1 : first_piece[visit.follows] + i});
    }
  }
  return cut;
}

Space SpaceOf(const Point& point, const char* axis) {
  return point.Text(axis) == "pinned" ? Space::kPinned : Space::kPageable;
}

Tensors::Tensors(Schedule& s, const Job& job)
    : in(s.Input("tensors", job.source, job.total, {.low = 0})),
      out(s.Output("results", job.destination, job.total,
                   {.tolerance = job.exact ? 0 : kChainTolerance})) {}

void PlainTensors::Upload(const Visit& visit, float* x,
                          cudaStream_t stream) const {
  CUDA_CHECK(cudaMemcpyAsync(x, From(visit), visit.count * sizeof(float),
                             cudaMemcpyHostToDevice, stream));
}

void PlainTensors::Download(const Visit& visit, const float* x,
                            cudaStream_t stream) const {
  CUDA_CHECK(cudaMemcpyAsync(To(visit), x, visit.count * sizeof(float),
                             cudaMemcpyDeviceToHost, stream));
}

void Compute(Schedule& s, StreamId stream, const Job& job, Range x) {
  ForEachKernel(job, job.work, [&](Step step, int repeats) {
    s.Launch(stream, Elementwise(step, repeats, x, x));
  });
}

void Compute(cudaStream_t stream, const Job& job, float* x, int64_t count) {
  ForEachKernel(job, job.work, [&](Step step, int repeats) {
    LaunchElementwise(step, repeats, x, x, count, stream);
  });
}

Schedule Reference(const Job& job) {
  Schedule s;
  const Tensors tensors(s, job);
  ForEachKernel(job, Work::kFused, [&](Step step, int repeats) {
    // The first visits cover the input, and one call uses every core.
    s.RunOnHost(Elementwise(step, repeats, tensors.in, tensors.out));
    for (const Visit& visit : job.visits) {
      if (visit.follows < 0) continue;
      s.RunOnHost(
          Elementwise(step, repeats, tensors.From(visit), tensors.To(visit)));
    }
  });
  return s;
}

Schedule Blocking(const Job& job) {
  Schedule s;
  const Tensors tensors(s, job);
  const Range room = s.Scratch("tensor", Space::kDevice, job.largest());
  const StreamId stream = s.AddStream();
  for (const Visit& visit : job.visits) {
    const Range x = room.Slice(0, visit.count);
    s.Copy(stream, tensors.From(visit), x);
    Compute(s, stream, job, x);
    s.Copy(stream, x, tensors.To(visit));
    s.HostWait(stream);
  }
  return s;
}

}  // namespace streamlab
