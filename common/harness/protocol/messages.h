// What the runner and an experiment's process say to each other. The runner
// sends a task, and gets any number of Running messages and then the task's
// Answer.

#ifndef STREAMLAB_COMMON_HARNESS_PROTOCOL_MESSAGES_H_
#define STREAMLAB_COMMON_HARNESS_PROTOCOL_MESSAGES_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/results/gpu_facts.h"
#include "common/results/records.h"
#include "common/workers/child_process.h"
#include "nlohmann/json_fwd.hpp"

namespace streamlab {

// One point of a study, with the variants that the command line selects.
struct SelectedPoint {
  Params params;
  std::vector<std::string> variants;  // The baseline is the first.
  std::vector<std::string> peers;     // Those of the variants that are Python.
  Environment environment;
  bool uses_mps = false;
  std::vector<std::string> notices;
  bool needs_job = false;  // These two are the study's.
  bool recommends = false;
};

struct SelectedStudy {
  StudyInfo info;
  std::string calibrated_by;
  std::vector<SelectedPoint> points;
};

// Selectors of cases, by "experiment/study".
using Selection = std::map<std::string, std::vector<std::string>>;

struct PointResult {
  std::vector<Case> cases;
  // The peers that were skipped for want of room, and may fit by themselves.
  std::vector<std::string> crowded_out;
};

struct TraceResult {
  TraceSummary summary;
  std::string perfetto;
};

// Asks for the text of --doctor.
struct DoctorTask {
  using Answer = std::string;
};

// Asks for the card's UUID, or "" if there is none. It starts no context.
struct IdentifyGpuTask {
  using Answer = std::string;
};

struct DescribeGpuTask {
  using Answer = GpuFacts;
};

// Asks which of the experiment's cases the command line selects.
struct SelectTask {
  using Answer = std::vector<SelectedStudy>;
  std::string experiment;
  std::optional<Selection> only;
  bool is_named = false;  // See Options::is_named.
};

// Asks for the text of --explain.
struct ExplainTask {
  using Answer = std::string;
  CaseId id;
};

// Asks for one point to be measured.
struct MeasureTask {
  using Answer = PointResult;
  std::vector<CaseId> cases;  // Of one point.
  GpuFacts gpu;
  std::vector<Case> calibration;  // See Study::calibrated_by.
  // Whether the baseline gets a control even if that takes long.
  bool force_control = false;
};

struct TraceTask {
  using Answer = TraceResult;
  CaseId id;
  GpuFacts gpu;
  bool with_timeline = false;
};

// Asks for the advice of Study::recommend.
struct RecommendTask {
  using Answer = std::string;
  std::vector<Case> cases;
};

// The variant that is about to run, or "" for none. A crash fails that one.
struct Running {
  std::string variant;
  // How much longer the point is expected to take, or 0 if that isn't known.
  double left_ms = 0;
};

using Task =
    std::variant<DoctorTask, IdentifyGpuTask, DescribeGpuTask, SelectTask,
                 ExplainTask, MeasureTask, TraceTask, RecommendTask>;
using Reply =
    std::variant<Running, std::string, GpuFacts, std::vector<SelectedStudy>,
                 PointResult, TraceResult>;

// Both ends are of one build, so a message is trusted.
std::string EncodeTask(const Task& task);
std::string EncodeReply(const Reply& reply);
Task DecodeTask(std::string_view text);
Reply DecodeReply(std::string_view text);

// Returns the facts as run.json has them. What is unknown or false is left out.
nlohmann::json ToJson(const GpuFacts& gpu);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_PROTOCOL_MESSAGES_H_
