// These C functions offer the offload planner and the Streamer to
// streamlab/_offload/planner.py. A problem comes as JSON. Both ends are of one
// build, so its form is trusted.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "common/offload/planner.h"
#include "common/offload/prediction.h"
#include "common/offload/problem.h"
#include "common/offload/streamer.h"
#include "nlohmann/json.hpp"
#include "python/prefetcher/message.h"

namespace streamlab::offload {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Weight, bytes, packed_bytes, is_regular)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Use, weights, host_ns, operator_ns, rest_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Problem, weights, uses, device_bytes,
                                   bus_rate, unpack_rate, upload_host_ns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Choice, is_kept, is_packed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Layout, scratch_bytes, ring_bytes,
                                   kept_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Prediction, call_ns, bus_ns, uploaded_bytes,
                                   unpacked_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Solution, plan, layout, prediction)

// A Streamer, with the actions that its latest step asked for.
struct Steps {
  Streamer streamer;
  std::vector<Action> actions;

  size_t Show(const Action** first) const {
    *first = actions.data();
    return actions.size();
  }
};

namespace {

template <typename Value>
Value Parsed(const char* text) {
  return nlohmann::json::parse(text).get<Value>();
}

}  // namespace

extern "C" {

// The solution is JSON, and lasts until the thread's next call.
const char* StreamlabSolve(const char* problem, const char** solution) {
  const absl::StatusOr<Solution> found = Solve(Parsed<Problem>(problem));
  thread_local std::string text;
  text = found.ok() ? nlohmann::json(*found).dump() : "";
  *solution = text.c_str();
  return MessageOf(found.status());
}

int64_t StreamlabLeastBudget(const char* problem) {
  return LeastBudget(Parsed<Problem>(problem));
}

double StreamlabResidentNs(const char* problem) {
  return ResidentNs(Parsed<Problem>(problem));
}

int64_t StreamlabBudgetOfFreeStreaming(const char* problem) {
  return BudgetOfFreeStreaming(Parsed<Problem>(problem));
}

Steps* StreamlabNewStreamer(const char* problem, const char* solution) {
  const auto solved = Parsed<Solution>(solution);
  return new Steps{.streamer = Streamer(Parsed<Problem>(problem), solved.plan,
                                        solved.layout.ring_bytes)};
}

void StreamlabDeleteStreamer(Steps* steps) { delete steps; }

// These three return the number of actions, which last until the next step.
size_t StreamlabStartStreaming(Steps* steps, const Action** actions) {
  steps->actions.clear();
  steps->streamer.Start(steps->actions);
  return steps->Show(actions);
}

// The weights must fit in the ring together.
size_t StreamlabBeginUse(Steps* steps, const int* weights, size_t count,
                         const Action** actions) {
  steps->actions.clear();
  CHECK(steps->streamer.Begin({weights, count}, steps->actions));
  return steps->Show(actions);
}

size_t StreamlabEndUse(Steps* steps, const Action** actions) {
  steps->actions.clear();
  steps->streamer.End(steps->actions);
  return steps->Show(actions);
}

int64_t StreamlabSurprises(const Steps* steps) {
  return steps->streamer.surprises();
}

}  // extern "C"
}  // namespace streamlab::offload
