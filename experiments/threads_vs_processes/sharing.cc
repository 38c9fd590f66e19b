// A parent has a layer's weights on the device. Can its child processes use
// them where they are, and what does that save over a copy each?

#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/clock.h"
#include "common/cuda/device.h"
#include "common/cuda/owners.h"
#include "common/cuda/status.h"
#include "common/harness/study.h"
#include "common/workers/worker.h"
#include "experiments/threads_vs_processes/bytes.h"
#include "kernels/kernels.h"

namespace streamlab {
namespace {

// What a child is told. The biases and all children's inputs follow it, and
// then the weights, unless they are shared.
struct Briefing {
  int device = 0;
  int side = 0;
  int children = 0;
  bool shared = false;
  cudaIpcMemHandle_t weights = {};
  cudaIpcMemHandle_t results = {};
};

// A child closes what it opened as it ends, which is before the parent frees
// it.
using Mapping = internal::Owner<float*, cudaIpcCloseMemHandle>;

absl::Status InWords(const absl::Status& status) {
  if (status.ok()) return status;
  return absl::UnimplementedError(
      absl::StrCat("this system can't share device memory between processes, "
                   "so give each a copy, or use threads (",
                   status.message(), ")"));
}

absl::StatusOr<Mapping> Open(const cudaIpcMemHandle_t& handle) {
  void* memory = nullptr;
  RETURN_IF_ERROR(InWords(CUDA_STATUS(
      cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess))));
  return Mapping(static_cast<float*>(memory));
}

// With shared memory, a child writes its result straight into the parent's.
absl::StatusOr<WorkerBody> SetUpChild(std::string_view config, int index) {
  const auto told = FromBytes<Briefing>(config);
  const std::string_view data = config.substr(sizeof(told));
  const int64_t side = told.side;
  RETURN_IF_ERROR(OpenDevice(told.device));
  struct Holdings {
    DeviceBuffer own;
    Mapping weights;
    Mapping results;
  };
  const auto held = std::make_shared<Holdings>();
  ASSIGN_OR_RETURN(held->own, AllocateDevice(4 * side + std::ssize(data)));
  float* bias = held->own.get() + side;
  CUDA_CHECK(
      cudaMemcpy(bias, data.data(), data.size(), cudaMemcpyHostToDevice));
  if (told.shared) {
    ASSIGN_OR_RETURN(held->weights, Open(told.weights));
    ASSIGN_OR_RETURN(held->results, Open(told.results));
  }
  const float* weights =
      told.shared ? held->weights.get() : bias + (1 + told.children) * side;
  float* result =
      told.shared ? held->results.get() + index * side : held->own.get();
  return [=, keep = held](std::string_view) {
    LaunchLinear({1, told.side, told.side}, bias + (1 + index) * side, weights,
                 bias, result, nullptr);
    std::string answer(told.shared ? 0 : 4 * side, '\0');
    CUDA_CHECK(cudaMemcpy(answer.data(), result, answer.size(),
                          cudaMemcpyDeviceToHost));
    CUDA_CHECK(cudaDeviceSynchronize());
    return answer;
  };
}

const char* const kChild = RegisterWorker("sharer", SetUpChild);

absl::StatusOr<std::unique_ptr<WorkerPool>> StartChildren(
    Briefing told, const NamedBuffers& buffers) {
  told.device = CurrentDevice();
  const size_t side = told.side;
  if (told.shared) {
    // A handle stands for a whole allocation, and each of the harness's buffers
    // is one.
    RETURN_IF_ERROR(InWords(CUDA_STATUS(
        cudaIpcGetMemHandle(&told.weights, buffers.at("weights")))));
    RETURN_IF_ERROR(InWords(
        CUDA_STATUS(cudaIpcGetMemHandle(&told.results, buffers.at("y")))));
  }
  std::string config =
      absl::StrCat(ToBytes(told), BytesOf({buffers.at("bias"), side}),
                   BytesOf({buffers.at("x"), told.children * side}));
  if (const size_t start = config.size(); !told.shared) {
    config.resize(start + 4 * side * side);
    CUDA_CHECK(cudaMemcpy(&config[start], buffers.at("weights"),
                          4 * side * side, cudaMemcpyDeviceToHost));
  }
  return WorkerPool::Start({.name = kChild,
                            .config = std::move(config),
                            .kind = WorkerKind::kProcesses,
                            .count = told.children});
}

PlainJob InChildren(const Briefing& told, const NamedBuffers& buffers) {
  const int64_t free_before = FreeDeviceBytes();
  auto children = StartChildren(told, buffers);
  const double each =
      static_cast<double>(free_before - FreeDeviceBytes()) / told.children;
  return [=, children = std::move(children)](PlainRun& run) {
    if (!children.ok()) return run.Require(children.status());
    const auto answers = (*children)->Ask("run");
    if (!answers.ok()) return run.Require(answers.status());
    for (int64_t child = 0; const std::string& answer : *answers) {
      CUDA_CHECK(cudaMemcpy(buffers.at("y") + child++ * told.side,
                            answer.data(), answer.size(),
                            cudaMemcpyHostToDevice));
    }
    CUDA_CHECK(cudaDeviceSynchronize());
    run.Report("worker_device_bytes", each);
  };
}

Schedule Reference(const Briefing& told) {
  Schedule s;
  const int64_t side = told.side;
  const float bound = 1 / static_cast<float>(side);
  s.RunOnHost(Linear(
      {told.children, told.side, told.side},
      s.Input("x", Space::kPageable, told.children * side),
      s.Input("weights", Space::kDevice, side * side,
              {.low = -bound, .high = bound}),
      s.Input("bias", Space::kPageable, side, {.low = -bound, .high = bound}),
      s.Output("y", Space::kDevice, told.children * side,
               {.tolerance = RandomSumTolerance(told.side + 1, bound)})));

  return s;
}

void Define(Point& point) {
  Briefing told = {.side = static_cast<int>(point.Int("side")),
                   .children = static_cast<int>(point.Int("children"))};
  point.SetReference(Reference, told);
  point.AddPlain("copy_each", InChildren, told)
      .Untraced()
      .Needs(CheckMachine<CanRunSeveralProcesses>);
  told.shared = true;
  point.AddPlain("ipc", InChildren, told)
      .Untraced()
      .Needs(CheckMachine<CanRunSeveralProcesses>);
}

Presentation Present() {
  Presentation shown;
  shown.figure = {.y = "worker_device_bytes"};
  shown.columns = {"worker_device_bytes", "startup_ms"};
  shown.finding = {
      "For a layer of 268 MB, each of four children takes {worker_device_bytes "
      "copy_each side=8192} "
      "of device memory with a copy, and {worker_device_bytes ipc side=8192} "
      "through IPC, which is its context.",
      "They are ready after {startup_ms copy_each side=8192} and {startup_ms "
      "ipc side=8192}."};
  shown.answers["Q2"] = {
      "Processes can share device memory through CUDA IPC "
      "(experiments/threads_vs_processes/sharing.cc), and here four were ready "
      "in {startup_ms ipc side=8192}. \"Not supported\" means that the system "
      "lacks IPC, whatever the start method: give each process a copy, or use "
      "threads."};
  shown.answers["Q3"] = {
      "The models needn't be moved to shared memory, which is for host "
      "tensors. A child can use and "
      "write the parent's device memory through CUDA IPC, and then takes "
      "{worker_device_bytes ipc "
      "side=8192} in place of {worker_device_bytes copy_each side=8192}; the "
      "parent must outlive it."};
  return shown;
}

STREAMLAB_STUDY({
    .name = "sharing",
    .question = "Can child processes use their parent's device memory?",
    .baseline = "copy_each",
    .axes = {{.name = "side", .max = 16384, .quick = {2048}, .paper = {8192}},
             {.name = "children", .max = 16, .quick = {2}, .paper = {4}}},
    .define = Define,
    .presentation = Present(),
});

}  // namespace
}  // namespace streamlab
