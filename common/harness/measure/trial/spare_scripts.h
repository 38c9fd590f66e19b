#ifndef STREAMLAB_COMMON_HARNESS_MEASURE_TRIAL_SPARE_SCRIPTS_H_
#define STREAMLAB_COMMON_HARNESS_MEASURE_TRIAL_SPARE_SCRIPTS_H_

#include <cstdint>
#include <deque>
#include <memory>

#include "common/harness/measure/trial/script_process.h"
#include "common/harness/study.h"

namespace streamlab {

// SpareScripts holds Python processes that have loaded PyTorch and a study's
// `peer_imports`, and have run no script yet. They have no context on the card.
//
// Loading takes seconds, so many processes do it at once. They all finish
// before Take returns, since a script may time things.
class SpareScripts {
 public:
  // Returns the spares of this process, after ending those of another study.
  static SpareScripts& Of(const Study& study);

  // Returns a process. If none is spare, it first starts the `needed` that the
  // point still needs, and perhaps more for later points.
  std::unique_ptr<ScriptProcess> Take(int64_t needed);

  // Ends those that a point hasn't needed, unless the study has `peer_imports`.
  // Other studies lose little time by that, and may need the memory.
  void EndPoint();

 private:
  const Study* study_ = nullptr;
  int64_t taken_ = 0;  // By this study.
  std::deque<std::unique_ptr<ScriptProcess>> spares_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_MEASURE_TRIAL_SPARE_SCRIPTS_H_
