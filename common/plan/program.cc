#include "common/plan/program.h"

#include <cmath>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace streamlab::plan {

absl::Status Validate(const Program& program) {
  if (program.segments.small_bytes < 1 || program.segments.large_bytes < 1) {
    return absl::InvalidArgumentError("a segment needs at least one byte");
  }
  for (int index = 0; index < std::ssize(program.tasks); ++index) {
    const Task& task = program.tasks[index];
    const auto error = [&](std::string_view what) {
      return absl::InvalidArgumentError(
          absl::StrCat("operation ", index, " (", task.name, ") ", what));
    };
    if (task.kind == SimulatedTask::Kind::kHostWait) {
      return error("is a wait, which is for the planner to add");
    }
    if (!std::isfinite(task.alone_ns) || task.alone_ns < 0) {
      return error("needs a finite time of at least 0");
    }
    if (!(task.share >= 0 && task.share <= 1)) {
      return error("needs a share of the card from 0 to 1");
    }
    for (const Access& access : task.accesses) {
      if (access.region < 0 || access.region >= std::ssize(program.regions) ||
          access.begin < 0 || access.begin >= access.end ||
          access.end > program.regions[access.region].bytes) {
        return error("has a range that is empty or outside its region");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace streamlab::plan
