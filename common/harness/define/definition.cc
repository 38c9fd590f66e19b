#include "common/harness/define/definition.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "common/harness/define/misuse.h"

namespace streamlab {
namespace {

Card& CurrentCard() {
  static Card card;
  return card;
}

std::function<Schedule()> InScope(const Study& study,
                                  const std::function<Schedule()>& make) {
  if (!make) return nullptr;
  return [where = study.where, make] { return CallStudy(where, make); };
}

}  // namespace

ScheduleBody BodyOf(std::function<Schedule()> make) {
  return {[make = std::move(make)](int) { return make(); }};
}

Schedule VariantDefinition::MakeSchedule(int worker) const {
  Schedule schedule = CallStudy(
      where, [&] { return std::get<ScheduleBody>(body).schedule(worker); });
  if (parts.empty()) return schedule;
  const std::string part = name + ": the part " + parts[worker].name;
  if (!is_graph() && schedule.stream_count() != 1) {
    ExitOnMisuse(where, part + " needs a single stream, or AsGraph");
  }
  for (const Operation& op : schedule.operations()) {
    if (op.on_host || op.kind == Operation::Kind::kPause) {
      ExitOnMisuse(where, part + " has a pause, or work on the host");
    }
  }
  return schedule;
}

std::vector<Schedule> VariantDefinition::MakeSchedules() const {
  std::vector<Schedule> schedules;
  const int count = !has_schedule() ? 0 : workers ? workers->count : 1;
  schedules.reserve(count);
  for (int i = 0; i < count; ++i) schedules.push_back(MakeSchedule(i));
  return schedules;
}

std::vector<VariantDefinition> VariantDefinition::FloorCandidates() const {
  std::vector<VariantDefinition> candidates;
  if (floor == nullptr) return candidates;
  if (floor->candidates.empty()) {
    ExitOnMisuse(floor->where, "a floor has no candidate");
  }
  for (const Variant& candidate : floor->candidates) {
    candidates.push_back(*candidate.definition_);
  }
  return candidates;
}

PointDefinition PointDefinition::Of(const Study& study, const Params& params,
                                    Pass pass) {
  const auto builder = std::make_shared<Point>(
      params, pass,
      pass.small ? Card{.sm_count = 3, .l2_bytes = 1} : CurrentCard());
  const StudyScope scope(study.where);
  CallStudy(study.where, [&] { study.define(*builder); });
  PointDefinition point = *builder->definition_;
  point.builder = builder;
  const auto place = [&](const Variant& variant) -> const VariantDefinition& {
    VariantDefinition& placed = *variant.definition_;
    if (builder->processor_ == Processor::kCpu && !placed.is_python()) {
      placed.processor = Processor::kCpu;
    }
    if (!placed.on_gpu() && !placed.parts.empty()) {
      ExitOnMisuse(placed.where, placed.name + ": parts need the card");
    }
    return placed;
  };
  for (const Variant& variant : builder->variants_) {
    point.variants.push_back(place(variant));
  }
  for (const Floor& floor : builder->floors_) {
    std::ranges::for_each(floor.candidates, place);
  }
  if (!point.refusal.empty()) return point;
  point.reference = InScope(study, builder->reference_);
  point.short_reference = InScope(study, builder->short_reference_);
  const VariantDefinition& baseline = point.variant(study.baseline);
  point.baseline = study.baseline;
  if (baseline.is_python()) {
    CHECK(std::ranges::all_of(point.variants, &VariantDefinition::is_python))
        << "a peer is the baseline of " << study.name
        << ", so all of its variants must be peers";
  } else if (!point.reference && !baseline.parts.empty()) {
    for (const VariantDefinition& variant : point.variants) {
      CHECK(!variant.is_plain())
          << variant.name << " needs SetReference, for its buffers";
    }
  } else if (!point.reference) {
    CHECK(baseline.has_schedule() && !baseline.workers)
        << study.name
        << " needs SetReference: its baseline is not one schedule";
    point.reference = [baseline] { return baseline.MakeSchedule(); };
  }
  return point;
}

const VariantDefinition& PointDefinition::variant(
    const std::string& name) const {
  const auto found =
      std::ranges::find(variants, name, &VariantDefinition::name);
  CHECK(found != variants.end()) << "no variant named " << name;
  return *found;
}

std::vector<Schedule> PointDefinition::MakeReferences() const {
  if (!reference) return variant(baseline).MakeSchedules();
  std::vector<Schedule> one;
  one.push_back(reference());
  return one;
}

void UseCard(const Card& card) { CurrentCard() = card; }

}  // namespace streamlab
