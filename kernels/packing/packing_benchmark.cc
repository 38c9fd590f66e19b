// The codec's speed on the host, and the kernel's beside a copy on the device.
// The argument is the size of the values in MiB, and every rate is of those
// unpacked bytes. The kernel moves 1.75 bytes for each, and the copy 2.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "absl/status/status.h"
#include "benchmark/benchmark.h"
#include "common/cuda/check.h"
#include "common/cuda/device.h"
#include "common/cuda/owners.h"
#include "kernels/packing.h"

namespace streamlab {
namespace {

// Normally distributed weights, and their packed form.
struct Weights {
  explicit Weights(const benchmark::State& state) {
    std::mt19937 random(1);
    std::normal_distribution<float> normal(0, 0.02F);
    std::vector<uint16_t> mebibyte(1 << 19);
    for (uint16_t& value : mebibyte) {
      value = std::bit_cast<uint32_t>(normal(random)) >> 16;
    }
    for (int64_t i = 0; i < state.range(0); ++i) {
      values.insert(values.end(), mebibyte.begin(), mebibyte.end());
    }
    packing = ChoosePacking(values);
    packed.resize(packing.bytes());
    CHECK_OK(Pack(packing, values, packed));
  }

  std::vector<uint16_t> values;
  Packing packing;
  std::vector<std::byte> packed;
};

int64_t Bytes(const benchmark::State& state) { return state.range(0) << 20; }

void ReportRate(benchmark::State& state) {
  state.counters["GB"] = {static_cast<double>(Bytes(state)) / 1e9,
                          benchmark::Counter::kIsIterationInvariantRate};
}

void ChooseAndPack(benchmark::State& state) {
  Weights weights(state);
  while (state.KeepRunning()) {
    CHECK_OK(
        Pack(ChoosePacking(weights.values), weights.values, weights.packed));
  }
  ReportRate(state);
  state.counters["packed_share"] = static_cast<double>(weights.packed.size()) /
                                   static_cast<double>(Bytes(state));
}

void UnpackOnHost(benchmark::State& state) {
  Weights weights(state);
  while (state.KeepRunning()) {
    CHECK_OK(Unpack(weights.packing, weights.packed, weights.values));
  }
  ReportRate(state);
}

bool HasGpu(benchmark::State& state) {
  const absl::Status gpu = OpenDevice(0);
  if (!gpu.ok()) state.SkipWithMessage(gpu.ToString());
  return gpu.ok();
}

// Times `issue` in a graph, which leaves out the host's time to launch it. Each
// repeat uses the same memory, so what fits in L2 stays there.
void TimeOnDevice(benchmark::State& state,
                  absl::FunctionRef<void(cudaStream_t)> issue) {
  constexpr int kRepeats = 100;
  const Stream stream = MakeStream();
  const GraphExec graph = CaptureGraph(stream.get(), [&] {
    for (int i = 0; i < kRepeats; ++i) issue(stream.get());
  });
  const auto run = [&] {
    CUDA_CHECK(cudaGraphLaunch(graph.get(), stream.get()));
    CUDA_CHECK(cudaStreamSynchronize(stream.get()));
  };
  CUDA_CHECK(cudaDeviceSynchronize());
  run();
  while (state.KeepRunningBatch(kRepeats)) run();
  ReportRate(state);
}

void UnpackOnDevice(benchmark::State& state) {
  if (!HasGpu(state)) return;
  const Weights weights(state);
  const DeviceBuffer from = AllocateDevice(weights.packing.bytes()).value();
  const DeviceBuffer to = AllocateDevice(Bytes(state)).value();
  CUDA_CHECK(cudaMemcpy(from.get(), weights.packed.data(),
                        weights.packed.size(), cudaMemcpyHostToDevice));
  TimeOnDevice(state, [&](cudaStream_t stream) {
    CHECK_OK(LaunchUnpack(weights.packing, from.get(), to.get(), stream));
  });
}

void CopyOnDevice(benchmark::State& state) {
  if (!HasGpu(state)) return;
  const Weights weights(state);
  const DeviceBuffer from = AllocateDevice(Bytes(state)).value();
  const DeviceBuffer to = AllocateDevice(Bytes(state)).value();
  CUDA_CHECK(cudaMemcpy(from.get(), weights.values.data(), Bytes(state),
                        cudaMemcpyHostToDevice));
  TimeOnDevice(state, [&](cudaStream_t stream) {
    CUDA_CHECK(cudaMemcpyAsync(to.get(), from.get(), Bytes(state),
                               cudaMemcpyDeviceToDevice, stream));
  });
}

void Sizes(benchmark::Benchmark* sweep) {
  sweep->Arg(1)->Arg(32)->Arg(256)->UseRealTime()->Unit(
      benchmark::kMicrosecond);
}

BENCHMARK(ChooseAndPack)->Apply(Sizes);
BENCHMARK(UnpackOnHost)->Apply(Sizes);
BENCHMARK(UnpackOnDevice)->Apply(Sizes);
BENCHMARK(CopyOnDevice)->Apply(Sizes);

}  // namespace
}  // namespace streamlab

BENCHMARK_MAIN();
