// A parent has a layer's weights on the device. Can its child processes use
// them where they are, and what does that save over a copy each?

#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/cuda/device.h"
#include "common/cuda/owners.h"
#include "common/cuda/status.h"
#include "common/harness/study.h"
#include "common/workers/worker.h"
#include "experiments/threads_vs_processes/lib/bytes.h"
#include "kernels/kernels.h"

namespace streamlab {
namespace {

// What a child is told. The biases and all children's inputs follow it, and
// then the weights, unless they are shared.
struct ChildConfig {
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

absl::Status ExplainIpcError(const absl::Status& status) {
  if (status.ok()) return status;
  return absl::UnimplementedError(
      absl::StrCat("this system can't share device memory between processes, "
                   "so give each a copy, or use threads (",
                   status.message(), ")"));
}

absl::StatusOr<Mapping> Open(const cudaIpcMemHandle_t& handle) {
  void* memory = nullptr;
  RETURN_IF_ERROR(ExplainIpcError(CUDA_STATUS(
      cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess))));
  return Mapping(static_cast<float*>(memory));
}

// With shared memory, a child writes its result straight into the parent's.
absl::StatusOr<WorkerBody> SetUpChild(std::string_view config, int index) {
  const auto settings = FromBytes<ChildConfig>(config);
  const std::string_view data = config.substr(sizeof(settings));
  const int64_t side = settings.side;
  RETURN_IF_ERROR(OpenDevice(settings.device));
  struct ChildMemory {
    DeviceBuffer own;
    Mapping weights;
    Mapping results;
  };
  const auto held = std::make_shared<ChildMemory>();
  ASSIGN_OR_RETURN(held->own, AllocateDevice(4 * side + std::ssize(data)));
  float* bias = held->own.get() + side;
  CUDA_CHECK(
      cudaMemcpy(bias, data.data(), data.size(), cudaMemcpyHostToDevice));
  if (settings.shared) {
    ASSIGN_OR_RETURN(held->weights, Open(settings.weights));
    ASSIGN_OR_RETURN(held->results, Open(settings.results));
  }
  const float* weights = settings.shared
                             ? held->weights.get()
                             : bias + (1 + settings.children) * side;
  float* result =
      settings.shared ? held->results.get() + index * side : held->own.get();
  return [=, keep = held](std::string_view) {
    LaunchLinear({1, settings.side, settings.side}, bias + (1 + index) * side,
                 weights, bias, result, nullptr);
    std::string answer(settings.shared ? 0 : 4 * side, '\0');
    CUDA_CHECK(cudaMemcpy(answer.data(), result, answer.size(),
                          cudaMemcpyDeviceToHost));
    CUDA_CHECK(cudaDeviceSynchronize());
    return answer;
  };
}

const char* const kChild = RegisterWorker("sharer", SetUpChild);

absl::StatusOr<std::unique_ptr<WorkerPool>> StartChildren(
    ChildConfig settings, const NamedBuffers& buffers) {
  settings.device = CurrentDevice();
  const size_t side = settings.side;
  if (settings.shared) {
    // A handle stands for a whole allocation, and each of the harness's buffers
    // is one.
    RETURN_IF_ERROR(ExplainIpcError(CUDA_STATUS(
        cudaIpcGetMemHandle(&settings.weights, buffers.at("weights")))));
    RETURN_IF_ERROR(ExplainIpcError(
        CUDA_STATUS(cudaIpcGetMemHandle(&settings.results, buffers.at("y")))));
  }
  std::string config =
      absl::StrCat(ToBytes(settings), BytesOf({buffers.at("bias"), side}),
                   BytesOf({buffers.at("x"), settings.children * side}));
  if (const size_t start = config.size(); !settings.shared) {
    config.resize(start + 4 * side * side);
    CUDA_CHECK(cudaMemcpy(&config[start], buffers.at("weights"),
                          4 * side * side, cudaMemcpyDeviceToHost));
  }
  return WorkerPool::Start({.name = kChild,
                            .config = std::move(config),
                            .kind = WorkerKind::kProcesses,
                            .count = settings.children});
}

PlainJob InChildren(const ChildConfig& settings, const NamedBuffers& buffers) {
  const int64_t free_before = FreeDeviceBytes();
  auto children = StartChildren(settings, buffers);
  const double each =
      static_cast<double>(free_before - FreeDeviceBytes()) / settings.children;
  return [=, children = std::move(children)](PlainRun& run) {
    if (!children.ok()) return run.Require(children.status());
    const auto answers = (*children)->Ask("run");
    if (!answers.ok()) return run.Require(answers.status());
    for (int64_t child = 0; const std::string& answer : *answers) {
      CUDA_CHECK(cudaMemcpy(buffers.at("y") + child++ * settings.side,
                            answer.data(), answer.size(),
                            cudaMemcpyHostToDevice));
    }
    CUDA_CHECK(cudaDeviceSynchronize());
    run.Report("worker_device_bytes", each);
  };
}

Schedule Reference(const ChildConfig& settings) {
  Schedule s;
  const int64_t side = settings.side;
  const float bound = 1 / static_cast<float>(side);
  s.RunOnHost(Linear(
      {settings.children, settings.side, settings.side},
      s.Input("x", Space::kPageable, settings.children * side),
      s.Input("weights", Space::kDevice, side * side,
              {.low = -bound, .high = bound}),
      s.Input("bias", Space::kPageable, side, {.low = -bound, .high = bound}),
      s.Output("y", Space::kDevice, settings.children * side,
               {.tolerance = RandomSumTolerance(settings.side + 1, bound)})));

  return s;
}

void Define(Point& point) {
  ChildConfig settings = {.side = static_cast<int>(point.Int("side")),
                          .children = static_cast<int>(point.Int("children"))};
  point.SetReference(Reference, settings);
  point.AddPlain("copy_each", InChildren, settings)
      .Untraced()
      .Needs(CheckMachine<CanRunSeveralProcesses>);
  settings.shared = true;
  point.AddPlain("ipc", InChildren, settings)
      .Untraced()
      .Needs(CheckMachine<CanRunSeveralProcesses>);
}

STREAMLAB_STUDY({
    .name = "sharing",
    .baseline = "copy_each",
    .axes = {{.name = "side", .max = 16384, .quick = {2048}, .paper = {8192}},
             {.name = "children", .max = 16, .quick = {2}, .paper = {4}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
