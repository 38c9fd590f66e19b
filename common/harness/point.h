// A Point is what a study fills in at one point of its axes: its variants,
// their floors and their reference. Each is given as a function and its
// arguments, as to std::thread, and is called only when needed. The arguments
// are copied.

#ifndef STREAMLAB_COMMON_HARNESS_POINT_H_
#define STREAMLAB_COMMON_HARNESS_POINT_H_

#include <concepts>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/results/records.h"
#include "common/schedule/schedule.h"
#include "common/schedule/timetable.h"
#include "common/schedule/timing.h"
#include "common/workers/worker_pool.h"

namespace streamlab {

enum class Processor { kGpu, kCpu };

// One timed execution: a Timing from each worker, or the only one.
using Sample = std::vector<Timing>;

// From the first worker's start to the last one's end.
double WallMs(const Sample& sample);

// The address of each of the reference's buffers, by name, for plain CUDA.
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

 private:
  friend absl::StatusOr<Timing> RunPlainJob(
      absl::AnyInvocable<void(PlainRun&)>& job);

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
  bool is_present = false;
};

// The timed cases of a point that are in its baseline's language, C++ or
// Python. A study may add metrics and labels to them.
struct Outcome {
  Case* Find(const std::string& variant) const;  // Null if it wasn't timed.

  std::vector<Case*> cases;
  absl::Span<const Case> calibration;  // See Study::calibrated_by.
  double arithmetic_tflop_per_s = 0;  // The card's ceiling, if it was measured.
};

// A part of a job, with buffers and a thread or process of its own.
struct JobPart {
  std::string name;
  // It has one stream unless the variant is a graph, and no pause or work on
  // the host. Its outputs must not depend on how often it runs.
  std::function<Schedule()> schedule;
  Environment environment;  // Set before CUDA starts. Not for threads.
};

struct Floor;
struct PointDefinition;
struct VariantDefinition;

// A name, with the place in the study that gave it, for error messages.
struct LocatedName {
  template <std::convertible_to<std::string> Text>
  LocatedName(const Text& text,  // NOLINT(google-explicit-constructor)
              std::source_location where = std::source_location::current())
      : text(text), where(where) {}

  std::string text;
  std::source_location where;
};

// Sets the options of a variant. A combination that can't be honoured stops the
// program, and names the line that added the variant.
class Variant {
 public:
  using Reporter = std::function<void(const std::vector<Sample>&, Metrics&)>;
  using Probe = std::function<Observation(absl::Span<const float>)>;

  // Captures the schedule once, and times launches of the graph. Not for plain
  // CUDA, which must capture its own, or with OnCpu.
  Variant& AsGraph();

  // Records the time of `bound`, measured beside this variant, as floor_ms.
  // `bound` is not copied: pass the reference that AddFloor returned.
  Variant& WithFloor(const Floor& bound);

  // Adds metrics of the study's own, computed from the samples. A second call
  // adds to the first, as it does for Needs and Point::AfterTiming.
  Variant& WithMetrics(Reporter add_metrics);

  // After timing, runs a few more times and shows `look` the named buffer. The
  // case gets the median of each metric, and the last blocks. Not for workers.
  Variant& WithProbe(std::string buffer, Probe look);

  // Sets how long a worker may take to answer. The default is a minute.
  Variant& WithWorkerTimeout(double milliseconds);

  // Marks a schedule that is wrong on purpose. It is observed and not timed:
  // the case has the checker's report, its probe's metrics and what became of
  // its output in that many runs, and doesn't fail the run. With no samples, it
  // has no floor and no metrics from WithMetrics.
  Variant& AsDemonstration(int runs = 1);

  // Makes the first part a request that arrives on `timetable`, while the
  // others repeat throughout. A sample's time is its median latency.
  Variant& WithTimetable(Timetable timetable);

  // Has only the first part run in a sample. The others are only timed alone.
  Variant& WithOthersIdle();

  // Runs it on the CPU, beside variants that use the card.
  Variant& OnCpu();

  // Leaves the case out of --trace.
  Variant& Untraced();

  // If `feature` gives an error on the card, the case is skipped with it.
  Variant& Needs(std::function<absl::Status()> feature);

 private:
  friend class Point;
  friend struct Floor;
  friend struct PointDefinition;
  friend struct VariantDefinition;

  explicit Variant(VariantDefinition definition);

  std::shared_ptr<VariantDefinition> definition_;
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
    return AddCandidate(std::bind_front(function, args...));
  }

  Resource resource = Resource::kMemory;
  int64_t bytes = 0;
  // If given, the floor is at least their time at the card's ceiling.
  double flops = 0;
  std::deque<Variant> candidates;
  std::source_location where;

 private:
  Variant& AddCandidate(std::function<Schedule()> make);
};

// Says which of a point's definitions is wanted. A study is defined several
// times over for each point.
struct Pass {
  // The point will be evaluated on the CPU, so use tiny, uneven sizes.
  bool small = false;
  // This is set only for a study with `verify_exactly`. Define a job that can
  // be held to a strict tolerance, best of all an exact operation and none.
  bool exact = false;
};

// One point of a study's axes. The study's `define` adds the variants to it.
class Point {
 public:
  Point(Params params, Pass pass, Card card);
  Point(Point&&) noexcept = default;
  Point& operator=(Point&&) = delete;

  // These return the point's value on an axis.
  int64_t Int(std::string_view axis, std::source_location where =
                                         std::source_location::current()) const;
  const std::string& Text(
      std::string_view axis,
      std::source_location where = std::source_location::current()) const;

  // Whether the point has a value on that axis.
  bool Has(const std::string& axis) const;

  bool small() const;
  bool exact() const;
  const Card& card() const;

  // Has the point measured in a process that started with this variable.
  void SetEnvironment(const std::string& name, std::string value);

  // Adds a step after timing, for what takes more than one case to work out.
  void AfterTiming(std::function<void(const Outcome&)> conclude);

  // Has every preset but smoke take at least that many samples.
  void TakeAtLeast(int samples);

  // On the CPU, the evaluator runs the schedules, so AsGraph has no effect. The
  // default is the GPU.
  void RunOn(Processor processor);

  // Adds a variant whose Schedule is function(args...).
  template <typename Function, typename... Args>
  Variant& Add(const LocatedName& name, const Function& function,
               const Args&... args) {
    return AddScheduled(name, std::bind_front(function, args...));
  }

  // Adds a variant in which worker i runs the Schedule function(args..., i) in
  // memory of its own. The workers' outputs together make up the reference's.
  template <typename Function, typename... Args>
  Variant& AddWorkers(const LocatedName& name, WorkerKind kind, int count,
                      const Function& function, const Args&... args) {
    return AddScheduledWorkers(name, kind, count,
                               std::bind_front(function, args...));
  }

  // Adds a variant in plain CUDA: function(args..., NamedBuffers) returns a
  // PlainJob. Its output is verified like any other, but it can't be checked
  // for races.
  template <typename Function, typename... Args>
  Variant& AddPlain(const LocatedName& name, const Function& function,
                    const Args&... args) {
    return AddPlainJob(name, std::bind_front(function, args...));
  }

  // Does the same in workers. Worker i gets the buffers that `buffers(i)`
  // declares.
  Variant& AddPlainWorkers(const LocatedName& name, WorkerKind kind, int count,
                           std::function<Schedule(int)> buffers,
                           std::function<PlainJob(const NamedBuffers&)> make);

  // Adds a variant whose parts start at one instant, each on a worker. Each is
  // timed on the card, there and alone, which gives the metrics NAME_ms,
  // NAME_alone_ms and NAME_slowdown. If the baseline has parts, their outputs
  // together are the reference.
  Variant& AddParts(const LocatedName& name, WorkerKind kind,
                    std::vector<JobPart> parts);

  // Adds a variant in Python, which is called a peer. The experiment's
  // torch/torch_peer.py sets it up and verifies it, and it is timed among the
  // others under --peers. If the baseline is one, all must be, and they also
  // run when the user names the experiment. RunOn doesn't apply to it.
  Variant& AddPeer(const LocatedName& name);

  // Does the same in several processes or MPS clients, each of which runs the
  // script. With kThreads there is one process, and the script starts them.
  Variant& AddPeer(const LocatedName& name, WorkerKind kind, int count);

  // Sets what the peers need beyond the point's values, as one line of JSON.
  // They find it in their case, under "job".
  void SetPeerJob(std::string json);

  // Has the script first answer an untimed case with this variant's name, in a
  // process of its own. The peers find that answer in their case, under
  // "reference". If the answer has the key "again", a new process is asked,
  // which finds the last answer there too.
  void SetPeerReference(std::string name);

  // Refuses values that the study can't measure as they were given. The run
  // ends before it starts, with this reason. The point needs no variants.
  void Refuse(std::string reason);

  // Gives the user text to read before anything is measured.
  void Notice(std::string text);

  // Sets the lines that --explain prints before the baseline's schedule.
  void Describe(std::string text);

  Floor& AddFloor(Floor::Resource resource, int64_t bytes,
                  std::source_location where = std::source_location::current());

  // Sets the Schedule whose evaluation gives the right outputs. By default it
  // is the baseline's. Set one if the baseline has none, or is slow to
  // evaluate.
  template <typename Function, typename... Args>
  void SetReference(const Function& function, const Args&... args) {
    reference_ = std::bind_front(function, args...);
  }

  // Has the card run the reference itself, for a job in which rounding errors
  // grow so that no CPU can follow it. The card does so once it has agreed with
  // the CPU on the shorter Schedule function(args...).
  template <typename Function, typename... Args>
  void TrustCardAfter(const Function& function, const Args&... args) {
    short_reference_ = std::bind_front(function, args...);
  }

 private:
  friend struct PointDefinition;

  Variant& AddScheduled(const LocatedName& name,
                        std::function<Schedule()> make);
  Variant& AddScheduledWorkers(const LocatedName& name, WorkerKind kind,
                               int count, std::function<Schedule(int)> make);
  Variant& AddPlainJob(const LocatedName& name,
                       std::function<PlainJob(const NamedBuffers&)> make);
  Variant& Insert(VariantDefinition variant);

  std::shared_ptr<PointDefinition> definition_;
  std::deque<Variant> variants_;
  std::deque<Floor> floors_;
  Processor processor_ = Processor::kGpu;
  std::function<Schedule()> reference_;
  std::function<Schedule()> short_reference_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_POINT_H_
