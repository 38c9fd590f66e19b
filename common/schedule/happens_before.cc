#include "common/schedule/happens_before.h"

#include <cstdint>
#include <numeric>

#include "common/schedule/check/clocks.h"
#include "common/schedule/check/step.h"
#include "common/schedule/lowering.h"

namespace streamlab {

HappensBefore::HappensBefore(const Schedule& schedule)
    : operations_(schedule.operations().size()) {
  check::Clocks clocks;
  int64_t issued = 0;
  Lower(schedule, [&](const check::Step& step) {
    const int lane = clocks.Advance(step);
    const check::Clock& clock = clocks.of_lane(lane);
    if (step.kind == check::Step::Kind::kWork) {
      operations_[step.id] = {lane, clock};
      unordered_pairs_ += ++issued - std::reduce(clock.begin(), clock.end());
    } else if (step.stream == check::kNoStream) {
      host_ = clock;
    }
  });
}

}  // namespace streamlab
