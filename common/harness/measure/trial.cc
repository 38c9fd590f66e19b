#include "common/harness/measure/trial.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "common/base/clock.h"
#include "common/base/status_macros.h"
#include "common/cuda/executor.h"
#include "common/harness/define/misuse.h"

namespace streamlab {
namespace {

class LocalTrial : public Trial {
 public:
  // For plain CUDA, only the schedule's buffers are used.
  LocalTrial(Schedule schedule, Memory& memory)
      : schedule_(std::move(schedule)), memory_(memory) {}

  absl::Status SetUp(const VariantDefinition& variant) {
    ASSIGN_OR_RETURN(const std::vector<float*> addresses,
                     memory_.Bind(schedule_));
    const double start_ms = NowMs();
    if (variant.is_plain()) {
      NamedBuffers buffers;
      for (size_t i = 0; i < addresses.size(); ++i) {
        buffers[schedule_.buffers()[i].name] = addresses[i];
      }
      PlainJob job = CallStudy(variant.where, [&] {
        return std::get<PlainBody>(variant.body).set_up(buffers);
      });
      run_ = [job = std::move(job), where = variant.where]() mutable {
        return CallStudy(where, [&] { return RunPlainJob(job); });
      };
    } else if (!variant.on_gpu()) {
      run_ = [this,
              ranges = std::make_unique<BoundRanges>(schedule_, addresses)] {
        return RunOnCpu(schedule_, *ranges);
      };
    } else {
      const IssueMode mode =
          variant.is_graph() ? IssueMode::kGraph : IssueMode::kDirect;
      ASSIGN_OR_RETURN(std::unique_ptr<Executor> executor,
                       Executor::Create(schedule_, addresses, mode));
      graph_build_ms = executor->graph_build_ms();
      workspace_bytes = executor->workspace_bytes();
      run_ = [executor = std::move(executor)] { return executor->Run(); };
    }
    startup_ms = NowMs() - start_ms;
    return absl::OkStatus();
  }

  absl::StatusOr<Sample> Run() override {
    const double cpu_before_ms = ThreadCpuMs();
    ASSIGN_OR_RETURN(Timing timing, run_());
    timing.cpu_ms = ThreadCpuMs() - cpu_before_ms;
    return Sample{std::move(timing)};
  }

  absl::Status RunAndVisit(OutputVisitor visit) override {
    memory_.Poison(schedule_);
    RETURN_IF_ERROR(run_().status());
    for (const Buffer& output : OutputsOf(schedule_)) {
      RETURN_IF_ERROR(memory_.Read(
          output, [&](const float* values) { return visit(output, values); }));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Observation> RunAndProbe(
      const OnHarnessThread& local) override {
    const auto buffer = std::ranges::find(schedule_.buffers(),
                                          local.probed_buffer, &Buffer::name);
    CHECK(buffer != schedule_.buffers().end())
        << "no buffer named " << local.probed_buffer;
    RETURN_IF_ERROR(run_().status());
    Observation seen;
    RETURN_IF_ERROR(memory_.Read(*buffer, [&](const float* values) {
      seen = local.probe({values, static_cast<size_t>(buffer->count)});
      return absl::OkStatus();
    }));
    return seen;
  }

 private:
  const Schedule schedule_;
  Memory& memory_;
  absl::AnyInvocable<absl::StatusOr<Timing>()> run_;
};

}  // namespace

absl::Status Trial::Verify(const Evaluation& expected) {
  std::vector<Buffer> outputs;
  RETURN_IF_ERROR(RunAndVisit([&](const Buffer& output, const float* values) {
    outputs.push_back(output);
    return expected.Compare(output, values);
  }));
  return expected.CheckComplete(outputs);
}

Schedule BuffersOf(const PointDefinition& point,
                   const VariantDefinition& variant, int worker) {
  if (!variant.is_plain()) return variant.MakeSchedule(worker);
  const auto& buffers = std::get<PlainBody>(variant.body).buffers;
  if (!buffers) return point.reference();
  return CallStudy(variant.where, [&] { return buffers(worker); });
}

absl::StatusOr<std::unique_ptr<Trial>> MakeLocalTrial(
    const PointDefinition& point, const VariantDefinition& variant, int worker,
    Memory& memory) {
  auto trial =
      std::make_unique<LocalTrial>(BuffersOf(point, variant, worker), memory);
  RETURN_IF_ERROR(trial->SetUp(variant));
  return trial;
}

}  // namespace streamlab
