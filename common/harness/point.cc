#include "common/harness/point.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "common/base/clock.h"
#include "common/base/status_macros.h"
#include "common/harness/define/definition.h"
#include "common/harness/define/misuse.h"

namespace streamlab {
namespace {

template <typename T>
const T& ValueOn(const Params& params, std::string_view axis,
                 std::source_location where) {
  const auto param = params.find(std::string(axis));
  if (param == params.end()) {
    ExitOnMisuse(where, absl::StrCat("the point \"", ToString(params),
                                     "\" has no axis ", axis));
  }
  if (!std::holds_alternative<T>(param->second)) {
    ExitOnMisuse(where, absl::StrCat("the axis ", axis, " holds ",
                                     std::is_same_v<T, int64_t>
                                         ? "no whole number; use Text"
                                         : "no text; use Int"));
  }
  return std::get<T>(param->second);
}

void RejectIf(const VariantDefinition& variant, bool wrong, const char* cause) {
  if (wrong) {
    ExitOnMisuse(variant.where, absl::StrCat(variant.name, ": ", cause));
  }
}

constexpr char kNoGraphOnCpu[] = "AsGraph and OnCpu exclude each other";

Workers CheckedWorkers(const LocatedName& name, WorkerKind kind, int count) {
  if (count < 1) ExitOnMisuse(name.where, name.text + ": needs a worker");
  return {kind, count};
}

}  // namespace

double WallMs(const Sample& sample) {
  const double start =
      std::ranges::min_element(sample, {}, &Timing::start_ms)->start_ms;
  double wall = 0;
  for (const Timing& timing : sample) {
    wall = std::max(wall, timing.start_ms - start + timing.total_ms);
  }
  return wall;
}

void PlainRun::StartClock() {
  stopped_ = false;
  timing_.start_ms = NowMs();
}

void PlainRun::StopClock() {
  timing_.total_ms = NowMs() - timing_.start_ms;
  stopped_ = true;
}

void PlainRun::Plot(double value, std::optional<double> at_ms) {
  timing_.curve.emplace_back(at_ms.value_or(NowMs() - timing_.start_ms), value);
}

absl::StatusOr<Timing> RunPlainJob(PlainJob& job) {
  PlainRun run;
  job(run);
  if (!run.stopped_) run.StopClock();
  RETURN_IF_ERROR(run.error_);
  return std::move(run.timing_);
}

Case* Outcome::Find(const std::string& variant) const {
  const auto found = std::ranges::find_if(
      cases, [&](const Case* result) { return result->id.variant == variant; });
  return found == cases.end() ? nullptr : *found;
}

Variant::Variant(VariantDefinition definition)
    : definition_(std::make_shared<VariantDefinition>(std::move(definition))) {}

Variant& Variant::AsGraph() {
  RejectIf(*definition_, !definition_->has_schedule(),
           "AsGraph needs a schedule; other code must capture its own graph");
  RejectIf(*definition_, !definition_->on_gpu(), kNoGraphOnCpu);
  std::get<ScheduleBody>(definition_->body).as_graph = true;
  return *this;
}

Variant& Variant::WithFloor(const Floor& bound) {
  definition_->floor = &bound;
  return *this;
}

Variant& Variant::WithMetrics(Reporter add_metrics) {
  if (add_metrics) definition_->reporters.push_back(std::move(add_metrics));
  return *this;
}

Variant& Variant::WithProbe(std::string buffer, Probe look) {
  RejectIf(*definition_, definition_->workers || definition_->is_python(),
           "the buffers of workers and peers can't be probed");
  definition_->probed_buffer = std::move(buffer);
  definition_->probe = std::move(look);
  return *this;
}

Variant& Variant::WithWorkerTimeout(double milliseconds) {
  RejectIf(*definition_, !definition_->workers, "has no workers");
  definition_->workers->timeout_ms = milliseconds;
  return *this;
}

Variant& Variant::AsDemonstration(int runs) {
  RejectIf(*definition_, definition_->is_python(), "a peer can't be observed");
  RejectIf(*definition_, runs < 1, "a demonstration needs a run");
  definition_->demonstration_runs = runs;
  return *this;
}

Variant& Variant::WithTimetable(Timetable timetable) {
  RejectIf(*definition_, definition_->parts.empty(), "has no parts");
  RejectIf(*definition_,
           !(timetable.requests > 0 && timetable.per_s > 0 &&
             timetable.margin_ms >= 0 && timetable.end_ms() <= 30e3),
           "a timetable needs requests and a rate, and may last 30 s");
  definition_->timetable = timetable;
  return Untraced();  // Its executions differ in number from run to run.
}

Variant& Variant::WithOthersIdle() {
  RejectIf(*definition_, definition_->parts.empty(), "has no parts");
  definition_->others_idle = true;
  return *this;
}

Variant& Variant::OnCpu() {
  RejectIf(*definition_, definition_->is_graph(), kNoGraphOnCpu);
  definition_->processor = Processor::kCpu;
  return *this;
}

Variant& Variant::Untraced() {
  definition_->traced = false;
  return *this;
}

Variant& Variant::Needs(std::function<absl::Status()> feature) {
  if (feature) definition_->requirements.push_back(std::move(feature));
  return *this;
}

Variant& Floor::AddCandidate(std::function<Schedule()> make) {
  return candidates.emplace_back(
      Variant({"floor", where, BodyOf(std::move(make))}));
}

Point::Point(Params params, Pass pass, Card card)
    : definition_(
          std::make_shared<PointDefinition>(std::move(params), pass, card)) {}

int64_t Point::Int(std::string_view axis, std::source_location where) const {
  return ValueOn<int64_t>(definition_->params, axis, where);
}

const std::string& Point::Text(std::string_view axis,
                               std::source_location where) const {
  return ValueOn<std::string>(definition_->params, axis, where);
}

bool Point::Has(const std::string& axis) const {
  return definition_->params.contains(axis);
}

bool Point::small() const { return definition_->pass.small; }
bool Point::exact() const { return definition_->pass.exact; }
const Card& Point::card() const { return definition_->card; }

void Point::SetEnvironment(const std::string& name, std::string value) {
  definition_->environment[name] = std::move(value);
}

void Point::AfterTiming(std::function<void(const Outcome&)> conclude) {
  if (conclude) definition_->after_timing.push_back(std::move(conclude));
}

void Point::TakeAtLeast(int samples) { definition_->least_samples = samples; }

void Point::RunOn(Processor processor) { processor_ = processor; }

Variant& Point::AddPeer(const LocatedName& name) {
  return Insert({name.text, name.where, PythonBody()}).Untraced();
}

Variant& Point::AddPeer(const LocatedName& name, WorkerKind kind, int count) {
  Variant& variant = AddPeer(name);
  variant.definition_->workers = CheckedWorkers(name, kind, count);
  return variant;
}

void Point::SetPeerReference(std::string name) {
  definition_->peer_reference = std::move(name);
}

void Point::SetPeerJob(std::string json) {
  definition_->peer_job = std::move(json);
}

void Point::Refuse(std::string reason) {
  definition_->refusal = std::move(reason);
}

void Point::Notice(std::string text) {
  definition_->notices.push_back(std::move(text));
}

void Point::Describe(std::string text) {
  definition_->description = std::move(text);
}

Floor& Point::AddFloor(Floor::Resource resource, int64_t bytes,
                       std::source_location where) {
  Floor& floor = floors_.emplace_back();
  floor.resource = resource;
  floor.bytes = bytes;
  floor.where = where;
  return floor;
}

Variant& Point::AddScheduled(const LocatedName& name,
                             std::function<Schedule()> make) {
  return Insert({name.text, name.where, BodyOf(std::move(make))});
}

Variant& Point::AddScheduledWorkers(const LocatedName& name, WorkerKind kind,
                                    int count,
                                    std::function<Schedule(int)> make) {
  return Insert({name.text, name.where, ScheduleBody{std::move(make)},
                 CheckedWorkers(name, kind, count)});
}

Variant& Point::AddPlainJob(const LocatedName& name,
                            std::function<PlainJob(const NamedBuffers&)> make) {
  return Insert({name.text, name.where, PlainBody{std::move(make)}});
}

Variant& Point::AddPlainWorkers(
    const LocatedName& name, WorkerKind kind, int count,
    std::function<Schedule(int)> buffers,
    std::function<PlainJob(const NamedBuffers&)> make) {
  return Insert({name.text, name.where,
                 PlainBody{std::move(make), std::move(buffers)},
                 CheckedWorkers(name, kind, count)});
}

Variant& Point::AddParts(const LocatedName& name, WorkerKind kind,
                         std::vector<JobPart> parts) {
  VariantDefinition variant = {
      name.text, name.where,
      ScheduleBody{[parts](int part) { return parts[part].schedule(); }},
      CheckedWorkers(name, kind, static_cast<int>(parts.size()))};
  for (const JobPart& part : parts) {
    CheckName(part.name, name.where);
    RejectIf(variant, !part.schedule, "a part has no schedule");
    RejectIf(variant, std::ranges::count(parts, part.name, &JobPart::name) > 1,
             "two parts have one name");
    RejectIf(variant, kind == WorkerKind::kThreads && !part.environment.empty(),
             "a thread has no environment of its own");
  }
  variant.parts = std::move(parts);
  return Insert(std::move(variant));
}

Variant& Point::Insert(VariantDefinition variant) {
  CheckName(variant.name, variant.where);
  for (const Variant& other : variants_) {
    if (other.definition_->name != variant.name) continue;
    ExitOnMisuse(variant.where, "two variants are named " + variant.name);
  }
  return variants_.emplace_back(Variant(std::move(variant)));
}

}  // namespace streamlab
