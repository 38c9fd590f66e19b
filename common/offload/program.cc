#include "common/offload/program.h"

#include <cstdint>
#include <vector>

#include "absl/log/check.h"

namespace streamlab::offload {

Program ProgramOf(const Problem& problem, const Plan& plan, int64_t ring_bytes,
                  int calls) {
  std::vector<std::vector<int>> streamed;
  streamed.reserve(problem.uses.size());
  for (const Use& use : problem.uses) streamed.push_back(Streamed(use, plan));

  Program program;
  std::vector<Action> actions;
  const auto carry_out = [&] {
    program.insert(program.end(), actions.begin(), actions.end());
    actions.clear();
  };
  Streamer streamer(problem, plan, ring_bytes);
  streamer.Start(actions);
  carry_out();
  for (int call = 0; call < calls; ++call) {
    for (int use = 0; use < std::ssize(streamed); ++use) {
      const std::vector<int>& weights = streamed[use];
      if (!weights.empty()) CHECK(streamer.Begin(weights, actions));
      carry_out();
      for (const int weight : weights) program.emplace_back(Await{weight});
      program.emplace_back(Launch{use});
      if (!weights.empty()) streamer.End(actions);
      carry_out();
    }
  }
  return program;
}

}  // namespace streamlab::offload
