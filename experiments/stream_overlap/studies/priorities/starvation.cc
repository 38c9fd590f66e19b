// Amert et al.'s Fig. 6. Do two later kernels of high priority hold back the
// blocks of an earlier one?

#include <functional>

#include "experiments/stream_overlap/studies/priorities/queue_order.h"
#include "experiments/stream_overlap/studies/priorities/scenarios.h"

namespace streamlab {

void DefineStarvation(Point& point) {
  const auto kernel = std::bind_front(Scaled, point.card());
  const Scenario scenario = {kernel("K1", 8, 1024, 0.5, 0, 0),
                             kernel("K2", 16, 1024, 0.5, 1, 0.2),
                             kernel("K3", 16, 1024, 0.5, 2, 0.5)};
  const auto probe =
      std::bind_front(HeldBack, scenario, "K1", "K3", &Block::start_us);
  point.Add("ordinary", ScheduleOf, scenario, kNoneUrgent)
      .WithProbe("stamps", probe);
  point.Add("high_priority", ScheduleOf, scenario, /*first_urgent=*/1)
      .WithProbe("stamps", probe);
}

}  // namespace streamlab
