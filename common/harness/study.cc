#include "common/harness/study.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"

namespace streamlab {
namespace {

std::vector<Study>& Registry() {
  static absl::NoDestructor<std::vector<Study>> studies;
  return *studies;
}

Card& CurrentCard() {
  static Card card;
  return card;
}

}  // namespace

bool RegisterStudy(Study study) {
  CheckName(study.name);
  CHECK(study.define != nullptr) << study.name << " has no define";
  for (Axis& axis : study.axes) {
    CheckName(axis.name);
    CHECK(!IsReservedColumn(axis.name))
        << axis.name << " is a column of the tables, so it can't be an axis";
    if (axis.centre) study.presentation.centre[axis.name] = *axis.centre;
    if (!study.grids.empty() || axis.optional) continue;
    if (axis.quick.empty()) {
      axis.quick.assign(axis.choices.begin(), axis.choices.end());
    }
    CHECK(!axis.quick.empty()) << "the axis " << axis.name << " has no values";
    if (axis.smoke.empty()) axis.smoke = {axis.quick.front()};
    if (axis.paper.empty()) axis.paper = axis.quick;
  }
  for (Grid& grid : study.grids) {
    for (const auto& [name, values] : grid.values) {
      CHECK(std::ranges::count(study.axes, name, &Axis::name) > 0)
          << study.name << " has no axis " << name;
    }
    for (const auto& [name, value] : study.presentation.centre) {
      grid.values.try_emplace(name, 1, value);
    }
    std::erase_if(grid.values,
                  [](const auto& axis) { return axis.second.empty(); });
  }
  const auto place =
      std::ranges::lower_bound(Registry(), study.name, {}, &Study::name);
  CHECK(place == Registry().end() || place->name != study.name)
      << "two studies named " << study.name;
  Registry().insert(place, std::move(study));
  return true;
}

const std::vector<Study>& AllStudies() { return Registry(); }

const Study& FindStudy(const std::string& name) {
  const auto study = std::ranges::find(Registry(), name, &Study::name);
  CHECK(study != Registry().end()) << "no study named " << name;
  return *study;
}

void UseCard(const Card& card) { CurrentCard() = card; }

Point DefinePoint(const Study& study, const Params& params, Pass pass) {
  Point point(params, pass,
              pass.small ? Card{.sm_count = 3, .l2_bytes = 1} : CurrentCard());
  study.define(point);
  if (!point.refusal().empty()) return point;
  const Variant& baseline = point.variant(study.baseline);
  if (!point.reference()) {
    CHECK(baseline.schedule && baseline.workers == 0)
        << study.name
        << " needs SetReference: its baseline is not one schedule";
    point.SetReference(baseline.schedule, 0);
  }
  return point;
}

std::vector<Schedule> SchedulesOf(const Variant& variant) {
  std::vector<Schedule> schedules;
  for (int worker = 0;
       variant.schedule && worker < std::max(1, variant.workers); ++worker) {
    schedules.push_back(variant.schedule(worker));
  }
  return schedules;
}

}  // namespace streamlab
