// Two small kernels on two streams overlap perfectly. Make one more CUDA call
// between their launches: do they still?

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/clock.h"
#include "common/harness/study.h"
#include "experiments/stream_overlap/lib/candidate_calls.h"
#include "experiments/stream_overlap/lib/scenario.h"

namespace streamlab {
namespace {

// Long beside any of the calls, so that waiting can't be taken for working.
constexpr double kKernelMs = 5;

Scenario TwoKernels() {
  constexpr SpinShape kShape = {.nanoseconds =
                                    static_cast<int64_t>(kKernelMs * 1e6)};
  return {{"first", kShape, 0}, {"second", kShape, 1}};
}

Schedule Reference() {
  Schedule s = ScheduleOf(TwoKernels(), kNoneUrgent);
  constexpr int64_t kCount = CallContext::kBytes / sizeof(float);
  s.Scratch("device", Space::kDevice, kCount);
  s.Scratch("pinned", Space::kPinned, kCount);
  s.Scratch("pageable", Space::kPageable, kCount);
  return s;
}

// Runs `call` once, and returns how long it held the host. `first` and `second`
// are called around it.
double Perform(const Call& call, CallContext& context,
               absl::FunctionRef<void()> first,
               absl::FunctionRef<void()> second) {
  call.before(context);
  CUDA_CHECK(cudaDeviceSynchronize());
  first();
  const double start_ms = NowMs();
  call.make(context);
  const double call_ms = NowMs() - start_ms;
  second();
  CUDA_CHECK(cudaDeviceSynchronize());
  call.after(context);
  return call_ms;
}

PlainJob Interrupted(const Call& call, bool blocking_streams,
                     const NamedBuffers& buffers) {
  const auto make_stream = blocking_streams ? MakeBlockingStream : MakeStream;
  CallContext context = {.busy = make_stream(),
                         .next = make_stream(),
                         .spare = make_stream(),
                         .device = buffers.at("device"),
                         .pinned = buffers.at("pinned"),
                         .pageable = buffers.at("pageable")};
  return [call, buffers, kernels = TwoKernels(),
          context = std::move(context)](PlainRun& run) mutable {
    const auto first = [&] {
      run.StartClock();
      LaunchFromScenario(kernels, 0, buffers, context.busy.get());
    };
    const auto second = [&] {
      LaunchFromScenario(kernels, 1, buffers, context.next.get());
      CUDA_CHECK(cudaDeviceSynchronize());
      run.StopClock();
    };
    run.Report("idle_call_ms", Perform(call, context, [] {}, [] {}));
    run.Report("call_ms", Perform(call, context, first, second));
  };
}

Observation Together(absl::Span<const float> stamps) {
  const std::vector<Block> blocks = ReadBlocks(TwoKernels(), stamps);
  return {.metrics = {
              {"together_fraction",
               std::max(0.0, (blocks[0].end_us - blocks[1].start_us) /
                                 (blocks[0].end_us - blocks[0].start_us))}}};
}

void Judge(const std::string& cure, const Outcome& outcome) {
  for (Case* result : outcome.cases) {
    const bool apart = result->metrics.at("together_fraction") == 0;
    const bool slow_anyway = result->metrics.at("idle_call_ms") > kKernelMs / 2;
    result->labels["serialises"] = !apart        ? "no"
                                   : slow_anyway ? "unclear"
                                                 : "yes";
    if (result->id.variant == "added") result->labels["cure"] = cure;
  }
}

void Define(Point& point) {
  const CandidateCall& candidate = *std::ranges::find(
      CandidateCalls(), point.Text("call"), &CandidateCall::name);
  const auto add = [&](const char* name, const Call& call) {
    point.AddPlain(name, Interrupted, call, candidate.blocking_streams)
        .WithProbe("stamps", Together);
  };
  point.SetEnvironment("CUDA_MODULE_LOADING", "LAZY");
  point.SetReference(Reference);
  add("alone", {});
  add("added", candidate.call);
  if (candidate.cured) add("cured", *candidate.cured);
  point.AfterTiming(std::bind_front(Judge, candidate.cure));
}

Axis Calls() {
  Axis axis = {
      .name = "call",
      .quick = {"free", "malloc", "pageable_download", "default_stream"}};
  for (const CandidateCall& candidate : CandidateCalls()) {
    axis.choices.push_back(candidate.name);
    axis.paper.emplace_back(candidate.name);
  }
  return axis;
}

STREAMLAB_STUDY({
    .name = "overlap_killers",
    .baseline = "alone",
    .axes = {Calls()},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
