// Puts a serial job of copies and kernels on streams, and prints the result. It
// needs no GPU.

#include "common/plan/parallelize.h"

#include <iostream>
#include <iterator>

#include "kernels/kernels.h"

namespace streamlab {
namespace {

Schedule ThreeChunks() {
  Schedule s;
  const Range x = s.Input("x", Space::kPinned, 3'000'000);
  const Range y = s.Output("y", Space::kPinned, x.count);
  const Range on_device = s.Scratch("on_device", Space::kDevice, x.count);
  const StreamId stream = s.AddStream();
  for (int i = 0; i < 3; ++i) {
    const Range chunk = on_device.Chunk(i, 3);
    s.Copy(stream, x.Chunk(i, 3), chunk);
    s.Launch(stream, Relu(chunk, chunk));
    s.Copy(stream, chunk, y.Chunk(i, 3));
  }
  s.HostWait(stream);
  return s;
}

absl::StatusOr<Schedule> OnStreams(const Schedule& serial) {
  return Parallelize(serial, [](const Kernel& kernel) {
    return kernel.name == "copy" ? KernelCost{.ms = 0.08}
                                 : KernelCost{.ms = 0.01, .share = 1};
  });
}

}  // namespace
}  // namespace streamlab

int main() {
  const auto parallel = streamlab::OnStreams(streamlab::ThreeChunks());
  if (!parallel.ok()) {
    std::cerr << parallel.status() << "\n";
    return 1;
  }
  for (int i = 0; i < std::ssize(parallel->operations()); ++i) {
    std::cout << parallel->Describe(i) << "\n";
  }
  return 0;
}
