#include "common/plan/placement.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace streamlab::plan {
namespace {

void MergeInto(VectorClock& into, const VectorClock& from) {
  for (int i = 0; i < kMaxStreams; ++i) into[i] = std::max(into[i], from[i]);
}

}  // namespace

Sources Placement::SourcesOf(const std::vector<int>& predecessors) const {
  Sources sources;
  for (const int earlier : predecessors) {
    if (earlier >= std::ssize(step_of)) {
      MergeInto(sources.direct, joined[earlier - step_of.size()]);
      continue;
    }
    const int step = step_of[earlier];
    int& source = sources.direct[steps[step].stream];
    source = std::max(source, step);
  }
  for (const int source : sources.direct) {
    if (source >= 0) MergeInto(sources.implied, at_start[source]);
  }
  return sources;
}

void Placement::Append(int task, const Sources& sources, int stream) {
  VectorClock clock = sources.implied;
  if (last[stream] >= 0) MergeInto(clock, at_start[last[stream]]);
  clock[stream] = last[stream];
  Step step = {.task = task, .stream = stream};
  for (int other = 0; other < kMaxStreams; ++other) {
    if (sources.direct[other] > clock[other]) {
      step.waits.push_back(sources.direct[other]);
    }
  }
  MergeInto(clock, sources.direct);

  step_of[task] = last[stream] = static_cast<int>(steps.size());
  steps.push_back(std::move(step));
  at_start.push_back(clock);
  streams = std::max(streams, stream + 1);
}

}  // namespace streamlab::plan
