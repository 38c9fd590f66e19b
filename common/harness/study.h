// A study is one question, answered by comparing variants with a baseline at
// each point of some axes. The harness checks, verifies and times them.
//
//   void Define(Point& point) {
//     const int64_t batch = point.small() ? 3 : point.Int("batch");
//     point.Add("serial", Serial, batch);
//     point.Add("serial_graph", Serial, batch).AsGraph();
//   }
//
//   STREAMLAB_STUDY({
//       .name = "launches",
//       .baseline = "serial",
//       .axes = {{.name = "batch", .max = 1000, .quick = {1, 10, 100}}},
//       .define = Define,
//   });
//
// Its question, figure and words go in launches.toml, beside it.

#ifndef STREAMLAB_COMMON_HARNESS_STUDY_H_
#define STREAMLAB_COMMON_HARNESS_STUDY_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "common/base/status_macros.h"
#include "common/harness/point.h"
#include "common/harness/preset.h"
#include "common/results/records.h"

#define STREAMLAB_STUDY(...)                                            \
  [[maybe_unused]] static const bool STREAMLAB_JOIN(kStudy, __LINE__) = \
      ::streamlab::RegisterStudy(__VA_ARGS__)

namespace streamlab {

// A parameter of a study. Its values are whole numbers, or texts if it has
// `choices`.
struct Axis {
  std::string name;
  int64_t min = 1;
  int64_t max = 1;
  std::vector<std::string> choices;

  // The values of each preset. Only `quick` is needed, and not even that with
  // `choices`. By default, `smoke` takes its first value and `paper` all of
  // them.
  std::vector<ParamValue> smoke;
  std::vector<ParamValue> quick;
  std::vector<ParamValue> paper;

  // In a study with grids, the value in those that don't name this axis.
  std::optional<ParamValue> centre;

  // Points have this axis only if the user gives its values. See Point::Has.
  bool optional = false;
};

// A set of points, with every combination of `values`. They lack an axis that
// is given no values, or that isn't named and has no centre.
struct Grid {
  Preset from = Preset::kQuick;  // The smallest preset that has them.
  std::map<std::string, std::vector<ParamValue>> values;
  // If set, it is in no preset, and serves only typed values that the preset's
  // grids lack.
  bool on_request = false;
};

enum class Sweep {
  kOneAxisAtATime,  // From a central point: the first value of each axis.
  kMap,             // Every combination.
};

struct Study {
  // Returns the value of each axis that has a centre.
  Params Centre() const;

  std::string name;
  std::string baseline;
  std::vector<Axis> axes;
  Sweep sweep = Sweep::kOneAxisAtATime;
  // The points of a study that is no single sweep.
  std::vector<Grid> grids;
  // Another study of the experiment, which runs first whenever this one does.
  std::string calibrated_by;
  // Reads the user's own file. Such a study runs only with --workload, and then
  // no other study does. This is called once, before `define`.
  absl::Status (*read_workload)(const std::filesystem::path& file) = nullptr;
  void (*define)(Point& point) = nullptr;
  // Set this if the arithmetic could hide a misplaced chunk. See Pass::exact.
  bool verify_exactly = false;
  std::source_location where = std::source_location::current();
  // It runs only with --job, which its peers find in $STREAMLAB_JOB, and then
  // no other study does.
  bool needs_job = false;
  // Returns advice from all of the study's cases, for the end of the run. A
  // line that starts with a space is code.
  std::string (*recommend)(absl::Span<const Case> cases) = nullptr;
  // Python modules that its peers' processes load before the script starts.
  // Many processes do that at once, which shortens a study with many peers.
  std::vector<std::string> peer_imports;
};

// The points of a study with `read_workload` have the file's stem on this axis.
inline constexpr char kWorkloadAxis[] = "workload";

// Adds a study to the program. STREAMLAB_STUDY calls it.
bool RegisterStudy(Study study);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_STUDY_H_
