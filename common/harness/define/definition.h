// A point and its variants as plain data. A study fills them in through the
// builders of point.h, and the rest of the harness only reads them.

#ifndef STREAMLAB_COMMON_HARNESS_DEFINE_DEFINITION_H_
#define STREAMLAB_COMMON_HARNESS_DEFINE_DEFINITION_H_

#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <variant>
#include <vector>

#include "common/harness/study.h"

namespace streamlab {

// A variant's work as a Schedule for each worker. It is proved free of races.
struct ScheduleBody {
  std::function<Schedule(int worker)> schedule;
  bool as_graph = false;
};

// A variant's work as the study's own code.
struct PlainBody {
  std::function<PlainJob(const NamedBuffers&)> set_up;
  // Declares each worker's buffers. If empty, they are the reference's.
  std::function<Schedule(int worker)> buffers;
};

// A variant's work as a case of the experiment's torch_peer.py.
struct PythonBody {};

// The threads or processes that run a variant.
struct Workers {
  WorkerKind kind;
  int count;
  double timeout_ms = 60e3;
  bool traced = false;  // If set, they are traced even if this process isn't.
};

// A variant is a body, which says what runs, and a place, which says where.
struct VariantDefinition {
  bool has_schedule() const {
    return std::holds_alternative<ScheduleBody>(body);
  }
  bool is_plain() const { return std::holds_alternative<PlainBody>(body); }
  bool is_python() const { return std::holds_alternative<PythonBody>(body); }
  bool is_graph() const {
    return on_gpu() && has_schedule() && std::get<ScheduleBody>(body).as_graph;
  }
  bool is_demonstration() const { return demonstration_runs > 0; }
  bool on_gpu() const { return processor == Processor::kGpu; }
  bool RunsOn(WorkerKind kind) const {
    return workers && workers->kind == kind;
  }

  // Returns one worker's schedule. The variant must have a ScheduleBody.
  Schedule MakeSchedule(int worker = 0) const;

  // Returns the schedule of each worker, or none if the body is of another
  // kind.
  std::vector<Schedule> MakeSchedules() const;

  // Returns the ways to time its floor, or none if it has no floor.
  std::vector<VariantDefinition> FloorCandidates() const;

  std::string name;
  std::source_location where;
  std::variant<ScheduleBody, PlainBody, PythonBody> body;

  // The place. With no workers, C++ runs on the harness's thread, and Python in
  // one process.
  std::optional<Workers> workers;
  Processor processor = Processor::kGpu;

  // How it is measured. Each is set by the function of that name in Variant.
  int demonstration_runs = 0;  // With none, it is timed.
  bool traced = true;
  const Floor* floor = nullptr;
  std::string probed_buffer;
  Variant::Probe probe;
  std::vector<Variant::Reporter> reporters;
  std::vector<std::function<absl::Status()>> requirements;
  std::vector<JobPart> parts;  // There is one for each worker, or none.
  std::optional<Timetable> timetable;
  bool others_idle = false;
};

struct PointDefinition {
  // Calls the study's `define`. The result has a baseline and a reference,
  // unless the study refused the point, or its baseline is Python or has parts.
  static PointDefinition Of(const Study& study, const Params& params,
                            Pass pass = {});

  const VariantDefinition& variant(const std::string& name) const;

  // Returns the reference, or else the baseline's parts.
  std::vector<Schedule> MakeReferences() const;

  Params params;
  Pass pass;
  Card card;
  std::vector<VariantDefinition> variants;
  std::function<Schedule()> reference;
  std::function<Schedule()> short_reference;  // See Point::TrustCardAfter.
  std::vector<std::function<void(const Outcome&)>> after_timing;
  Environment environment;
  std::string baseline;
  int least_samples = 0;
  std::string peer_job;
  std::string peer_reference;
  std::string refusal;
  std::vector<std::string> notices;
  std::string description;
  // The builder owns the floors, and the study's functions may refer to it.
  std::shared_ptr<const Point> builder;
};

// Returns the body in which every worker has the schedule that `make` returns.
ScheduleBody BodyOf(std::function<Schedule()> make);

// Times one execution.
absl::StatusOr<Timing> RunPlainJob(PlainJob& job);

// The studies of this program, by name.
const std::vector<Study>& AllStudies();
const Study& FindStudy(const std::string& name);

// Sets the card that this process's points are sized for.
void UseCard(const Card& card);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_DEFINE_DEFINITION_H_
