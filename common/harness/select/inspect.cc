#include "common/harness/select/inspect.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"
#include "common/schedule/checker.h"
#include "common/schedule/evaluator.h"
#include "common/schedule/happens_before.h"

namespace streamlab {
namespace {

absl::Status CheckAll(const std::vector<Schedule>& schedules) {
  for (const Schedule& schedule : schedules) {
    const std::vector<Problem> problems = Check(schedule);
    if (problems.empty()) continue;
    // A race is the cause of whatever else is found with it.
    const auto race =
        std::ranges::find(problems, Problem::Kind::kRace, &Problem::kind);
    return absl::FailedPreconditionError(
        Describe(schedule, race == problems.end() ? problems[0] : *race));
  }
  return absl::OkStatus();
}

absl::Status EvaluateAll(const std::vector<Schedule>& schedules,
                         const std::vector<Schedule>& references,
                         uint64_t seed) {
  ASSIGN_OR_RETURN(const Evaluation expected,
                   Evaluation::OfAll(references, seed));
  std::vector<Buffer> outputs;
  for (const Schedule& schedule : schedules) {
    ASSIGN_OR_RETURN(const Evaluation actual, Evaluation::Of(schedule, seed));
    for (const Buffer& output : OutputsOf(schedule)) {
      RETURN_IF_ERROR(expected.Compare(output, actual.values(output.name)));
      outputs.push_back(output);
    }
  }
  return expected.CheckComplete(outputs);
}

void AppendSchedule(const Schedule& schedule, std::string& text) {
  constexpr int kOperationsShown = 24;
  constexpr const char* kSpaces[] = {"device", "pinned", "pageable"};
  constexpr const char* kRoles[] = {"input", "output", "scratch"};
  for (const Buffer& buffer : schedule.buffers()) {
    absl::StrAppend(&text, "  ", kRoles[static_cast<int>(buffer.role)], " ",
                    buffer.name, ": ",
                    FormatBytes(static_cast<double>(buffer.bytes())), ", ",
                    kSpaces[static_cast<int>(buffer.space)], "\n");
  }
  const int count = static_cast<int>(schedule.operations().size());
  for (int op = 0; op < std::min(count, kOperationsShown); ++op) {
    absl::StrAppend(&text, "    ", schedule.Describe(op), "\n");
  }
  if (count > kOperationsShown) {
    absl::StrAppend(&text, "    and ", count - kOperationsShown, " more\n");
  }
  absl::StrAppend(&text, "  streams: ", schedule.stream_count(),
                  "; pairs of operations that may overlap: ",
                  HappensBefore(schedule).unordered_pairs(), "\n");
  const std::vector<Problem> problems = Check(schedule);
  for (const Problem& problem : problems) {
    absl::StrAppend(&text, "  PROBLEM: ", Describe(schedule, problem), "\n");
  }
  if (problems.empty()) {
    text += "  no race, unwritten read or unjoined operation\n";
  }
}

}  // namespace

std::vector<Pass> VerifyingPasses(const Study& study, bool small) {
  std::vector<Pass> passes = {{.small = small}};
  if (study.verify_exactly) passes.push_back({.small = small, .exact = true});
  return passes;
}

absl::Status Inspect(const Study& study, const Params& params,
                     const std::string& variant, uint64_t seed) {
  const PointDefinition full = PointDefinition::Of(study, params);
  if (!full.variant(variant).has_schedule()) return absl::OkStatus();
  if (!full.variant(variant).is_demonstration()) {
    RETURN_IF_ERROR(CheckAll(full.variant(variant).MakeSchedules()));
  }
  for (const Pass pass : VerifyingPasses(study, /*small=*/true)) {
    const PointDefinition small = PointDefinition::Of(study, params, pass);
    RETURN_IF_ERROR(EvaluateAll(small.variant(variant).MakeSchedules(),
                                small.MakeReferences(), seed));
  }
  return absl::OkStatus();
}

std::string Explain(const VariantDefinition& variant) {
  if (variant.is_python()) {
    return "  Python: verified by its script, but not checked for races\n";
  }
  if (variant.is_plain()) {
    return "  plain CUDA: verified on the GPU, but not checked for races\n";
  }
  std::string text;
  if (variant.is_graph()) {
    text += "  captured once, and launched as a CUDA graph\n";
  }
  if (!variant.parts.empty()) {
    for (int index = 0; const JobPart& part : variant.parts) {
      absl::StrAppend(&text, "  the part ", part.name, ", on one of ",
                      variant.parts.size(), " ",
                      ToString(variant.workers->kind), ":\n");
      AppendSchedule(variant.MakeSchedule(index++), text);
    }
    return text;
  }
  if (variant.workers) {
    absl::StrAppend(&text, "  on ", variant.workers->count, " ",
                    ToString(variant.workers->kind),
                    ", of which the first runs:\n");
  }
  if (!variant.on_gpu()) text += "  on the CPU\n";
  AppendSchedule(variant.MakeSchedule(), text);
  return text;
}

}  // namespace streamlab
