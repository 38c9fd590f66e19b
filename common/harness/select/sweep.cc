#include "common/harness/select/sweep.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"

namespace streamlab {
namespace {

absl::StatusOr<ParamValue> ParseValue(const Axis& axis,
                                      const std::string& text) {
  const auto misuse = [&](const std::string& cause) {
    return absl::InvalidArgumentError(
        absl::StrCat(axis.name, "=", text, ": ", cause));
  };
  if (!axis.choices.empty()) {
    if (absl::c_linear_search(axis.choices, text)) return text;
    for (const std::string& choice : axis.choices) {
      if (absl::EqualsIgnoreCase(choice, text)) return choice;
    }
    return misuse("choose from " + absl::StrJoin(axis.choices, ", "));
  }
  double number = 0;  // So that 1e8 can be written.
  if (!absl::SimpleAtod(text, &number) || number != std::trunc(number)) {
    return misuse("not a whole number");
  }
  if (number < static_cast<double>(axis.min) ||
      number > static_cast<double>(axis.max)) {
    return misuse(
        absl::StrCat("out of range; choose from ", axis.min, " to ", axis.max));
  }
  return static_cast<int64_t>(number);
}

absl::StatusOr<std::vector<ParamValue>> ValuesOf(const Axis& axis,
                                                 const Options& options) {
  const auto typed = options.axes.find(axis.name);
  if (typed == options.axes.end()) {
    return options.preset == Preset::kSmoke   ? axis.smoke
           : options.preset == Preset::kQuick ? axis.quick
                                              : axis.paper;
  }
  std::vector<ParamValue> values;
  std::set<ParamValue> seen;
  for (const std::string& text : typed->second) {
    if (axis.choices.empty() && &text != typed->second.data() &&
        text.size() == 3 && text[0] == '0' &&
        absl::c_all_of(text, absl::ascii_isdigit)) {
      return absl::InvalidArgumentError(
          absl::StrCat(axis.name, "=", absl::StrJoin(typed->second, ","),
                       " is ambiguous: commas separate values, so write a "
                       "number without them, and without leading zeros"));
    }
    ASSIGN_OR_RETURN(ParamValue value, ParseValue(axis, text));
    if (seen.insert(value).second) values.push_back(std::move(value));
  }
  return values;
}

absl::Status CheckPointCount(const Study& study, size_t count) {
  if (count <= kMaxPoints) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "those axes give ", study.name, " more than the limit of ",
      FormatNumber(kMaxPoints), " points; give fewer values in each run"));
}

// Returns the grids that a study with none stands for. A map is one grid. One
// axis at a time is a grid for each axis, in which the others have their first
// value. Whoever types the values of two axes wants every combination, so each
// grid has all of those.
absl::StatusOr<std::vector<Grid>> GridsOfSweep(const Study& study,
                                               const Options& options) {
  Grid centre = {.from = options.preset};
  std::vector<std::pair<std::string, std::vector<ParamValue>>> swept;
  for (const Axis& axis : study.axes) {
    const bool typed = options.axes.contains(axis.name);
    if (axis.optional && !typed) continue;
    std::vector<ParamValue>& values = centre.values[axis.name];
    ASSIGN_OR_RETURN(values, ValuesOf(axis, options));
    if (typed || study.sweep == Sweep::kMap) continue;
    swept.emplace_back(axis.name, values);
    values.resize(1);
  }
  std::vector<Grid> grids = {centre};
  for (const auto& [name, values] : std::views::reverse(swept)) {
    grids.emplace_back(centre).values[name] = values;
  }
  return grids;
}

// Returns the points of one grid. A typed number replaces the grid's. A typed
// text picks among the grid's, since texts tell kinds of point apart. A grid
// that lacks a typed axis has no points.
absl::StatusOr<std::vector<Params>> GridPoints(const Study& study,
                                               const Grid& grid,
                                               const Options& options) {
  std::vector<Params> points = {{}};
  if (study.read_workload != nullptr) {
    points[0][kWorkloadAxis] =
        OneLine(std::filesystem::path(options.workload).stem().string());
  }
  for (const Axis& axis : study.axes) {
    const bool present = grid.values.contains(axis.name);
    std::vector<ParamValue> values;
    if (options.axes.contains(axis.name)) {
      ASSIGN_OR_RETURN(values, ValuesOf(axis, options));
      std::erase_if(values, [&](const ParamValue& value) {
        if (!present) return !axis.optional;
        return !axis.choices.empty() &&
               !absl::c_linear_search(grid.values.at(axis.name), value);
      });
    } else if (present) {
      values = grid.values.at(axis.name);
    } else {
      continue;
    }
    RETURN_IF_ERROR(CheckPointCount(study, points.size() * values.size()));
    for (const Params& point : std::exchange(points, {})) {
      for (const ParamValue& value : values) {
        points.emplace_back(point)[axis.name] = value;
      }
    }
  }
  return points;
}

}  // namespace

absl::StatusOr<std::vector<Params>> PointsOf(const Study& study,
                                             const Options& options) {
  std::vector<Grid> grids = study.grids;
  if (grids.empty()) {
    ASSIGN_OR_RETURN(grids, GridsOfSweep(study, options));
  }
  // What the user typed may be only in a larger preset.
  for (const bool is_fallback : {false, true}) {
    std::vector<Params> points;
    std::set<Params> seen;
    for (const Grid& grid : grids) {
      if (!is_fallback && (grid.on_request || grid.from > options.preset)) {
        continue;
      }
      ASSIGN_OR_RETURN(const std::vector<Params> more,
                       GridPoints(study, grid, options));
      for (const Params& point : more) {
        if (seen.insert(point).second) points.push_back(point);
      }
      RETURN_IF_ERROR(CheckPointCount(study, points.size()));
    }
    if (!points.empty()) return points;
  }
  std::string typed;
  for (const Axis& axis : study.axes) {
    if (!options.axes.contains(axis.name)) continue;
    absl::StrAppend(&typed, " ", axis.name, "=",
                    absl::StrJoin(options.axes.at(axis.name), ","));
  }
  return absl::InvalidArgumentError(absl::StrCat("no point of ", study.name,
                                                 " can have", typed,
                                                 "; --list shows its points"));
}

}  // namespace streamlab
