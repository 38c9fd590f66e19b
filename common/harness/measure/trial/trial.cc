#include "common/harness/measure/trial/trial.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "common/base/clock.h"
#include "common/base/status_macros.h"
#include "common/cuda/executor.h"
#include "common/cuda/pacer.h"
#include "common/harness/define/misuse.h"
#include "common/results/statistics.h"

namespace streamlab {
namespace {

// A part's time alone varies little, so fewer requests give it.
std::optional<Timetable> Shortened(std::optional<Timetable> timetable) {
  if (timetable) timetable->requests = std::max(timetable->requests / 4, 4);
  return timetable;
}

class LocalTrial : public Trial {
 public:
  // For plain CUDA, only the schedule's buffers are used.
  LocalTrial(Schedule schedule, Memory& memory)
      : schedule_(std::move(schedule)), memory_(memory) {}

  absl::Status SetUp(const VariantDefinition& variant, int worker) {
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
      ASSIGN_OR_RETURN(executor_, Executor::Create(schedule_, addresses, mode));
      graph_build_ms = executor_->graph_build_ms();
      workspace_bytes = executor_->workspace_bytes();
      run_ = [this] { return executor_->Run(); };
      if (!variant.parts.empty()) {
        pacer_.emplace(*executor_);
        part_ = worker;
        timetable_ = variant.timetable;
        run_ = [this, idle = variant.others_idle && worker > 0] {
          return idle ? Timing{.start_ms = NowMs()} : Pace(timetable_, runs_++);
        };
      }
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

  absl::StatusOr<double> RunAlone(int part) override {
    if (part != part_) return 0;
    return Pace(Shortened(timetable_), 0).card_ms;
  }

  absl::Status RunAndVisit(OutputVisitor visit) override {
    memory_.Poison(schedule_);
    if (pacer_) {
      Pace(Shortened(timetable_), 0);  // Even if idle.
    } else {
      RETURN_IF_ERROR(run_().status());
    }
    for (const Buffer& output : OutputsOf(schedule_)) {
      RETURN_IF_ERROR(memory_.Read(
          output, [&](const float* values) { return visit(output, values); }));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Observation> RunAndProbe(
      const VariantDefinition& variant) override {
    const auto buffer = std::ranges::find(schedule_.buffers(),
                                          variant.probed_buffer, &Buffer::name);
    CHECK(buffer != schedule_.buffers().end())
        << "no buffer named " << variant.probed_buffer;
    CHECK(CpuTypeOf(buffer->type) == ElementType::kFloat32)
        << "only floats can be probed, and not " << variant.probed_buffer;
    RETURN_IF_ERROR(run_().status());
    Observation seen;
    RETURN_IF_ERROR(memory_.Read(*buffer, [&](const float* values) {
      seen = variant.probe({values, static_cast<size_t>(buffer->count)});
      return absl::OkStatus();
    }));
    return seen;
  }

 private:
  Timing Pace(const std::optional<Timetable>& timetable, int sample) {
    if (!timetable) {
      Timing once = pacer_->Serve({0});
      once.latencies_ms.clear();
      return once;
    }
    if (part_ > 0) return pacer_->Repeat(*timetable);
    const std::vector<double> arrivals_ms =
        timetable->Arrivals(memory_.seed(), sample);
    Timing timing = pacer_->Serve(arrivals_ms);
    for (size_t i = 0; i < arrivals_ms.size(); ++i) {
      const double end_ms = arrivals_ms[i] + timing.latencies_ms[i];
      if (end_ms > timetable->end_ms()) ++timing.late_requests;
    }
    return timing;
  }

  const Schedule schedule_;
  Memory& memory_;
  std::unique_ptr<Executor> executor_;
  std::optional<Pacer> pacer_;  // This and the next three are of a part.
  int part_ = -1;
  std::optional<Timetable> timetable_;
  int runs_ = 0;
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

double SampleMs(const Sample& sample) {
  return sample[0].latencies_ms.empty() ? WallMs(sample)
                                        : Median(sample[0].latencies_ms);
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
  // Setting up waits for the whole device, which would spoil a capture on
  // another worker's thread.
  static std::mutex capture_mutex;
  std::unique_lock lock(capture_mutex, std::defer_lock);
  if (variant.is_graph()) lock.lock();
  auto trial =
      std::make_unique<LocalTrial>(BuffersOf(point, variant, worker), memory);
  RETURN_IF_ERROR(trial->SetUp(variant, worker));
  return trial;
}

}  // namespace streamlab
