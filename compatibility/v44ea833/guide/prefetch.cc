// Takes the square roots of ten tensors in ordinary host memory, on the GPU.

#include <iostream>
#include <vector>

#include "common/prefetch/prefetcher.h"
#include "kernels/kernels.h"

using streamlab::Prefetcher;

absl::Status Roots(const Prefetcher::Piece& piece, cudaStream_t stream) {
  auto* x = static_cast<float*>(piece.data);
  LaunchElementwise(streamlab::Step::kSqrt, 1, x, x, piece.bytes / 4, stream);
  return absl::OkStatus();
}

absl::Status TakeRoots(std::vector<std::vector<float>>& tensors) {
  const auto prefetcher = Prefetcher::Create({.device_bytes = 64 << 20}, Roots);
  if (!prefetcher.ok()) return prefetcher.status();
  for (std::vector<float>& tensor : tensors) {
    absl::Status status = (*prefetcher)->Submit(Prefetcher::InPlace(tensor));
    if (!status.ok()) return status;
  }
  return (*prefetcher)->Close();
}

int main() {
  std::vector tensors(10, std::vector<float>(25'000'000, 9));
  const absl::Status status = TakeRoots(tensors);
  std::cout << status << "; the last value is " << tensors[9].back() << "\n";
  return status.ok() ? 0 : 1;
}
