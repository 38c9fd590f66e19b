#include "kernels/kernel_testing.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/cuda/device.h"
#include "common/cuda/owners.h"
#include "common/schedule/values.h"

namespace streamlab {
namespace {

constexpr int64_t kGuardCells = 1024;

// A poisoned device array between guard cells, `shift` elements off alignment.
class GuardedArray {
 public:
  GuardedArray(int64_t count, int shift)
      : count_(count),
        before_(kGuardCells + shift),
        memory_(AllocateDevice(Bytes(before_ + count + kGuardCells)).value()) {
    CUDA_CHECK(cudaMemset(memory_.get(), kPoisonByte,
                          Bytes(before_ + count + kGuardCells)));
  }

  float* data() const { return memory_.get() + before_; }

  void Upload(const float* values) const {
    CUDA_CHECK(
        cudaMemcpy(data(), values, Bytes(count_), cudaMemcpyHostToDevice));
  }

  void Download(float* values) const {
    CUDA_CHECK(
        cudaMemcpy(values, data(), Bytes(count_), cudaMemcpyDeviceToHost));
  }

  bool GuardsIntact() const {
    std::vector<uint32_t> guards(before_ + kGuardCells);
    CUDA_CHECK(cudaMemcpy(guards.data(), memory_.get(), Bytes(before_),
                          cudaMemcpyDeviceToHost));
    CUDA_CHECK(cudaMemcpy(&guards[before_], data() + count_, Bytes(kGuardCells),
                          cudaMemcpyDeviceToHost));
    return std::ranges::all_of(
        guards, [](uint32_t cell) { return cell == UINT32_MAX; });
  }

 private:
  static int64_t Bytes(int64_t count) { return count * int64_t{sizeof(float)}; }

  int64_t count_;
  int64_t before_;
  DeviceBuffer memory_;
};

void FillRead(const Kernel& kernel, size_t index, float low, float* values) {
  FillInput({.name = absl::StrCat(index),
             .count = kernel.reads[index].count,
             .low = low,
             .high = 1},
            /*seed=*/7, values);
}

HostBuffer HostFloats(int64_t count) {
  return HostBuffer::Allocate(count * int64_t{sizeof(float)}).value();
}

}  // namespace

std::vector<std::vector<float>> RandomReads(const Kernel& kernel, float low) {
  std::vector<std::vector<float>> reads;
  for (size_t i = 0; i < kernel.reads.size(); ++i) {
    FillRead(kernel, i, low, reads.emplace_back(kernel.reads[i].count).data());
  }
  return reads;
}

std::vector<float> RunReference(const Kernel& kernel,
                                std::vector<std::vector<float>> reads) {
  std::vector<float*> addresses(reads.size());
  std::ranges::transform(reads, addresses.begin(),
                         [](std::vector<float>& read) { return read.data(); });
  std::vector<float> output(kernel.writes[0].count);
  Poison(output.data(), std::ssize(output));
  kernel.reference({.reads = addresses, .writes = {output.data(), nullptr}});
  return output;
}

testing::AssertionResult NoticesDroppedTerms(const Kernel& kernel,
                                             double tolerance) {
  const std::vector<float> right = RunReference(kernel, RandomReads(kernel));
  for (size_t read = 0; read < kernel.reads.size(); read += 2) {
    std::vector<std::vector<float>> reads = RandomReads(kernel);
    std::fill_n(reads[read].rbegin(), reads[read].size() / (read == 0 ? 16 : 1),
                0);
    if (CompareOutput({.count = std::ssize(right), .tolerance = tolerance},
                      RunReference(kernel, reads).data(), right.data())
            .ok()) {
      return testing::AssertionFailure()
             << "it passes with zeros in read " << read;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult GpuMatchesReference(const Kernel& kernel,
                                             GpuTestOptions options) {
  if (const absl::Status gpu = OpenDevice(0); !gpu.ok()) {
    return testing::AssertionFailure() << gpu;
  }
  const Buffer output = {.name = kernel.name,
                         .count = kernel.writes[0].count,
                         .tolerance = options.tolerance};
  bool huge = output.count >= kHugeCount;
  std::vector<HostBuffer> reads;
  std::vector<float*> host_reads;
  for (const Range& range : kernel.reads) {
    huge |= range.count >= kHugeCount;
    host_reads.push_back(reads.emplace_back(HostFloats(range.count)).data());
    FillRead(kernel, reads.size() - 1, options.low, host_reads.back());
  }
  const HostBuffer expected = HostFloats(output.count);
  const HostBuffer actual = HostFloats(output.count);
  Poison(expected.data(), output.count);
  Poison(actual.data(), output.count);
  kernel.reference({.reads = host_reads, .writes = {expected.data(), nullptr}});

  for (const auto& [read_shift, write_shift] :
       {std::pair(0, 0), {1, 0}, {0, 3}}) {
    std::vector<GuardedArray> inputs;
    std::vector<float*> device_reads;
    for (size_t i = 0; i < host_reads.size(); ++i) {
      inputs.emplace_back(kernel.reads[i].count, read_shift)
          .Upload(host_reads[i]);
      device_reads.push_back(inputs.back().data());
    }
    const GuardedArray result(output.count, write_shift);
    const GuardedArray scratch(
        kernel.writes.size() > 1 ? kernel.writes[1].count : 0, 0);
    const std::vector<float*> writes = {result.data(), scratch.data()};
    // The default stream follows the fills above and precedes the download.
    if (kernel.prepare) {
      EXPECT_OK(kernel.prepare({device_reads, writes}, nullptr));
    }
    kernel.launch({device_reads, writes}, nullptr);
    result.Download(actual.data());

    absl::Status status = CompareOutput(output, actual.data(), expected.data());
    if (!result.GuardsIntact() || !scratch.GuardsIntact() ||
        !std::ranges::all_of(inputs, &GuardedArray::GuardsIntact)) {
      status = absl::DataLossError("a guard cell was written");
    }
    if (!status.ok()) {
      return testing::AssertionFailure()
             << status.message() << ", with reads shifted by " << read_shift
             << " and writes by " << write_shift;
    }
    if (huge) break;
  }
  return testing::AssertionSuccess();
}

}  // namespace streamlab
