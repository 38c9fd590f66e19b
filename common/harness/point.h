// What a study does at one point of its axes: its variants, their floors and
// their reference. Each is given as a function and its arguments, as to
// std::thread, and is called only when needed. The arguments are copied.

#ifndef STREAMLAB_COMMON_HARNESS_POINT_H_
#define STREAMLAB_COMMON_HARNESS_POINT_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/results/records.h"
#include "common/schedule/schedule.h"
#include "common/schedule/timing.h"
#include "common/workers/worker_pool.h"

namespace streamlab {

enum class Processor { kGpu, kCpu };

// One timed execution: a Timing from each worker, or the only one.
using Sample = std::vector<Timing>;

// From the first worker's start to the last one's end.
double WallMs(const Sample& sample);

// For plain CUDA: the address of each of the reference's buffers, by name.
using NamedBuffers = std::map<std::string, float*>;

// One execution of a plain job. The clock covers all of it, unless the job
// starts it again after its set-up, or stops it before tidying up.
class PlainRun {
 public:
  PlainRun() { StartClock(); }

  void StartClock();
  void StopClock();

  // The case gets the median of `name` over its samples.
  void Report(const std::string& name, double value) {
    timing_.metrics[name] = value;
  }

  // The case gets the labels and the curve of its last sample. A point of the
  // curve is at the clock's present time, unless `at_ms` is given.
  void Label(const std::string& name, std::string text) {
    timing_.labels[name] = std::move(text);
  }
  void Plot(double value, std::optional<double> at_ms = std::nullopt);

  // Fails the case, unless `status` is OK. Unimplemented and ResourceExhausted
  // skip it, and a demonstration just records the error.
  void Require(const absl::Status& status) { error_.Update(status); }

  // For the harness.
  absl::StatusOr<Timing> Finish() &&;

 private:
  Timing timing_;
  absl::Status error_;
  bool stopped_ = false;
};

// Issues plain CUDA work and waits for all of it. It owns its streams.
using PlainJob = absl::AnyInvocable<void(PlainRun&)>;

// What a probe makes of a buffer after one execution.
struct Observation {
  Metrics metrics;
  std::vector<Block> blocks;
};

// What a study may size its work by. With no GPU, it is a nominal card.
struct Card {
  int sm_count = 132;
  int sm_threads = 2048;  // The most that one SM holds.
  int64_t l2_bytes = 50 << 20;
};

// The timed cases of a point, to which a study may add metrics and labels.
struct Outcome {
  Case* Find(const std::string& variant) const;  // Null if it wasn't timed.

  std::vector<Case*> cases;
  absl::Span<const Case> calibration;  // See Study::calibrated_by.
  double arithmetic_tflop_per_s = 0;  // The card's ceiling, if it was measured.
};

struct Floor;

// Adapts a maker of one schedule to Variant::schedule.
inline std::function<Schedule(int)> ForAnyWorker(
    std::function<Schedule()> make) {
  return [make = std::move(make)](int) { return make(); };
}

struct Variant {
  using Reporter = std::function<void(const std::vector<Sample>&, Metrics&)>;

  using Probe = std::function<Observation(absl::Span<const float>)>;

  // Captures the schedule once, and times launches of the graph.
  Variant& AsGraph() {
    as_graph = true;
    return *this;
  }

  // Records the time of `bound`, measured beside this variant, as floor_ms.
  Variant& WithFloor(const Floor& bound) {
    floor = &bound;
    return *this;
  }

  // Adds metrics of the study's own, computed from the samples.
  Variant& WithMetrics(Reporter add_metrics) {
    reporter = std::move(add_metrics);
    return *this;
  }

  // After timing, runs a few more times and shows `look` the named buffer. The
  // case gets the median of each metric, and the last blocks. Not for workers.
  Variant& WithProbe(std::string buffer, Probe look) {
    probed_buffer = std::move(buffer);
    probe = std::move(look);
    return *this;
  }

  // For a schedule that is wrong on purpose. It is observed and not timed: the
  // case has the checker's report, its probe's metrics and what became of its
  // output in that many runs, and doesn't fail the run.
  Variant& AsDemonstration(int runs = 1) {
    demonstration = true;
    demonstration_runs = runs;
    return *this;
  }

  // Runs the schedule on the CPU, beside variants that use the card.
  Variant& OnCpu() {
    on_cpu = true;
    return *this;
  }

  // Leaves the case out of --trace.
  Variant& Untraced() {
    traced = false;
    return *this;
  }

  // If `feature` gives an error on the card, the case is skipped with it.
  Variant& Needs(std::function<absl::Status()> feature) {
    requirement = std::move(feature);
    return *this;
  }

  // For the harness.
  std::string name;
  std::function<Schedule(int worker)> schedule;  // Empty for plain CUDA.
  std::function<PlainJob(const NamedBuffers&)> plain;
  std::function<Schedule(int worker)> buffers;  // Of plain CUDA in workers.
  int workers = 0;  // With none, it runs on the harness's own thread.
  WorkerKind worker_kind = WorkerKind::kThreads;
  double worker_timeout_ms = 60e3;
  bool as_graph = false;
  bool demonstration = false;
  int demonstration_runs = 0;
  bool on_cpu = false;
  bool traced = true;
  const Floor* floor = nullptr;
  Reporter reporter;
  std::string probed_buffer;
  Probe probe;
  std::function<absl::Status()> requirement;
};

// The least time that some traffic can take: the best of several ways to move
// the same bytes and do nothing else.
struct Floor {
  enum class Resource {
    kMemory,  // `bytes` are those read plus those written.
    kBus,     // `bytes` go each way at once.
  };

  template <typename Function, typename... Args>
  Variant& Try(const Function& function, const Args&... args) {
    return candidates.emplace_back(
        Variant{.schedule = ForAnyWorker(std::bind_front(function, args...))});
  }

  Resource resource = Resource::kMemory;
  int64_t bytes = 0;
  // If given, the floor is at least their time at the card's ceiling.
  double flops = 0;
  std::deque<Variant> candidates;
};

// A study is defined several times over for each point.
struct Pass {
  // For evaluating on the CPU. Use tiny, uneven sizes.
  bool small = false;
  // Only if the study sets `verify_exactly`. Define a job that can be held to a
  // strict tolerance, best of all an exact operation and none.
  bool exact = false;
};

class Point {
 public:
  Point(Params params, Pass pass, Card card)
      : params_(std::move(params)), pass_(pass), card_(card) {}
  Point(Point&&) noexcept =
      default;  // A copy's variants would point to our floors.
  Point& operator=(Point&&) = delete;

  // The value on an axis.
  int64_t Int(const std::string& axis) const;
  const std::string& Text(const std::string& axis) const;

  // Whether the point has a value on that axis.
  bool Has(const std::string& axis) const { return params_.contains(axis); }

  bool small() const { return pass_.small; }
  bool exact() const { return pass_.exact; }
  const Card& card() const { return card_; }

  // Has the point measured in a process that started with this variable.
  void SetEnvironment(const std::string& name, std::string value) {
    environment_[name] = std::move(value);
  }

  // For what takes more than one case to work out.
  void AfterTiming(std::function<void(const Outcome&)> conclude) {
    conclude_ = std::move(conclude);
  }

  // On the CPU, schedules are run by the evaluator. The default is the GPU.
  void RunOn(Processor processor) { processor_ = processor; }

  // A variant whose Schedule is function(args...).
  template <typename Function, typename... Args>
  Variant& Add(const std::string& name, const Function& function,
               const Args&... args) {
    return Insert(
        {.name = name,
         .schedule = ForAnyWorker(std::bind_front(function, args...))});
  }

  // A variant in which worker i runs the Schedule function(args..., i) in
  // memory of its own. The workers' outputs together make up the reference's.
  template <typename Function, typename... Args>
  Variant& AddWorkers(const std::string& name, WorkerKind kind, int count,
                      const Function& function, const Args&... args) {
    return Insert({.name = name,
                   .schedule = std::bind_front(function, args...),
                   .workers = count,
                   .worker_kind = kind});
  }

  // A variant in plain CUDA: function(args..., NamedBuffers) returns a
  // PlainJob. Its output is verified like any other, but it can't be checked
  // for races.
  template <typename Function, typename... Args>
  Variant& AddPlain(const std::string& name, const Function& function,
                    const Args&... args) {
    return Insert({.name = name, .plain = std::bind_front(function, args...)});
  }

  // The same in workers. Worker i gets the buffers that `buffers(i)` declares.
  Variant& AddPlainWorkers(const std::string& name, WorkerKind kind, int count,
                           std::function<Schedule(int)> buffers,
                           std::function<PlainJob(const NamedBuffers&)> make) {
    return Insert({.name = name,
                   .plain = std::move(make),
                   .buffers = std::move(buffers),
                   .workers = count,
                   .worker_kind = kind});
  }

  // A variant that the experiment's torch_peer.py measures, under --peers.
  void AddPeer(std::string name) { peers_.push_back(std::move(name)); }

  // What the peers need beyond the point's values, as one line of JSON. They
  // find it in their case, under "job".
  void SetPeerJob(std::string json) { peer_job_ = std::move(json); }

  // For values that the study can't measure as they were given. The run ends
  // before it starts, with this reason. The point needs no variants.
  void Refuse(std::string reason) { refusal_ = std::move(reason); }

  // Text for the user to read before anything is measured.
  void Notice(std::string text) { notices_.push_back(std::move(text)); }

  // Lines for --explain, to come before the baseline's schedule.
  void Describe(std::string text) { description_ = std::move(text); }

  Floor& AddFloor(Floor::Resource resource, int64_t bytes) {
    return floors_.emplace_back(Floor{.resource = resource, .bytes = bytes});
  }

  // The Schedule whose evaluation gives the right outputs. By default it is the
  // baseline's. Set one if the baseline has none, or is slow to evaluate.
  template <typename Function, typename... Args>
  void SetReference(const Function& function, const Args&... args) {
    reference_ = std::bind_front(function, args...);
  }

  // For a job in which rounding snowballs, so that no CPU can follow it. The
  // card runs the reference itself, once it has agreed with the CPU on the
  // shorter Schedule function(args...).
  template <typename Function, typename... Args>
  void TrustCardAfter(const Function& function, const Args&... args) {
    audition_ = std::bind_front(function, args...);
  }

  // For the harness.
  const Params& params() const { return params_; }
  Pass pass() const { return pass_; }
  Processor processor(const Variant& variant) const {
    return variant.on_cpu ? Processor::kCpu : processor_;
  }
  const std::function<Schedule()>& audition() const { return audition_; }
  const std::deque<Variant>& variants() const { return variants_; }
  const Variant& variant(const std::string& name) const;
  const std::function<Schedule()>& reference() const { return reference_; }

  const std::vector<std::string>& peers() const { return peers_; }
  const std::string& peer_job() const { return peer_job_; }
  const std::string& refusal() const { return refusal_; }
  const std::vector<std::string>& notices() const { return notices_; }
  const std::string& description() const { return description_; }
  const Environment& environment() const { return environment_; }
  const std::function<void(const Outcome&)>& conclude() const {
    return conclude_;
  }

 private:
  Variant& Insert(Variant variant);

  Params params_;
  Pass pass_;
  Card card_;
  std::vector<std::string> peers_;
  std::string peer_job_;
  std::string refusal_;
  std::vector<std::string> notices_;
  std::string description_;
  Environment environment_;
  std::function<void(const Outcome&)> conclude_;
  Processor processor_ = Processor::kGpu;
  std::deque<Variant> variants_;
  std::deque<Floor> floors_;
  std::function<Schedule()> reference_;
  std::function<Schedule()> audition_;
};

// For the harness. Names go into flags, filters and file names, so this stops
// the program unless `name` is letters, digits and underscores.
void CheckName(const std::string& name);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_POINT_H_
