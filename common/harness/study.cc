#include "common/harness/study.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "common/harness/define/definition.h"
#include "common/harness/define/misuse.h"

namespace streamlab {
namespace {

std::vector<Study>& Registry() {
  static absl::NoDestructor<std::vector<Study>> studies;
  return *studies;
}

}  // namespace

Params Study::Centre() const {
  Params centre;
  for (const Axis& axis : axes) {
    if (axis.centre) centre[axis.name] = *axis.centre;
  }
  return centre;
}

bool RegisterStudy(Study study) {
  const StudyScope scope(study.where);
  CheckName(study.name, study.where);
  CHECK(study.define != nullptr) << study.name << " has no define";
  for (Axis& axis : study.axes) {
    CheckName(axis.name, study.where);
    CHECK(!IsReservedColumn(axis.name))
        << axis.name << " is a column of the tables, so it can't be an axis";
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
    for (const auto& [name, value] : study.Centre()) {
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

}  // namespace streamlab
