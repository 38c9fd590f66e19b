// One kernel has a block on every SM but one. Where do the blocks of a second
// kernel go: to the free SM, or beside the first kernel's?

#include <algorithm>
#include <functional>
#include <set>
#include <vector>

#include "common/harness/study.h"
#include "experiments/stream_overlap/lib/scenario.h"

namespace streamlab {
namespace {

Observation Placement(const Scenario& scenario,
                      absl::Span<const float> stamps) {
  const std::vector<Block> blocks = ReadBlocks(scenario, stamps);
  std::set<int> taken;
  for (const Block& block : BlocksOf(blocks, "first")) taken.insert(block.sm);
  std::set<int> used;
  double on_free_sm = 0;
  for (const Block& block : BlocksOf(blocks, "second")) {
    used.insert(block.sm);
    on_free_sm += taken.contains(block.sm) ? 0 : 1;
  }
  return {.metrics = {{"first_sms", taken.size()},
                      {"second_sms", used.size()},
                      {"blocks_on_free_sm", on_free_sm}},
          .blocks = OnAFewSms(blocks, 8)};
}

void Define(Point& point) {
  const Card& card = point.card();
  const TimedLaunch first = {
      .kernel = "first",
      .shape = {.blocks = std::max(1, card.sm_count - 1),
                .block_threads = static_cast<int>(
                    card.sm_threads * point.Int("first_eighths") / 8),
                .nanoseconds = 1'000'000}};
  const SpinShape second = {
      .blocks = static_cast<int>(point.Int("blocks")),
      .block_threads = static_cast<int>(point.Int("threads")),
      .nanoseconds = 500'000};
  for (const auto& [name, stream] : {std::pair("serial", 0), {"streams", 1}}) {
    const Scenario scenario = {first, {"second", second, stream, 0.2}};
    point.Add(name, ScheduleOf, scenario, kNoneUrgent)
        .WithProbe("stamps", std::bind_front(Placement, scenario));
  }
}

STREAMLAB_STUDY({
    .name = "block_placement",
    .baseline = "serial",
    // The share of an SM's threads that a block of the first kernel takes.
    .axes = {{.name = "first_eighths", .max = 4, .centre = 4},
             {.name = "blocks", .max = 1024, .centre = 8},
             {.name = "threads", .max = 1024}},
    .grids = {{Preset::kSmoke, {{"threads", {32, 33}}}},
              {Preset::kPaper, {{"threads", {64, 128, 256, 512}}}},
              // Gilman's Fig. 2.
              {Preset::kQuick,
               {{"first_eighths", {1}}, {"blocks", {3}}, {"threads", {160}}}}},
    .define = Define,
});

}  // namespace
}  // namespace streamlab
