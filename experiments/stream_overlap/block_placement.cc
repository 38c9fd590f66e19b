// One kernel has a block on every SM but one. Where do the blocks of a second
// kernel go: to the free SM, or beside the first kernel's?

#include <algorithm>
#include <functional>
#include <set>
#include <vector>

#include "common/harness/study.h"
#include "experiments/stream_overlap/scenario.h"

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
  const Release first = {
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
    point.Add(name, Play, scenario, kNoneUrgent)
        .WithProbe("stamps", std::bind_front(Placement, scenario));
  }
}

Presentation Present() {
  Presentation shown;
  shown.panels = {
      {.x = "threads", .y = "blocks_on_free_sm", .where = "streams"}};
  shown.columns = {"first_sms", "second_sms", "blocks_on_free_sm"};
  shown.finding = {
      "The first kernel holds half the threads of each of {first_sms streams "
      "threads=32} SMs.",
      "Of 8 blocks of 32 threads, the free SM gets {blocks_on_free_sm streams "
      "threads=32}, and the number of SMs used is {second_sms streams "
      "threads=32}.",
      "With 33 threads, which is two warps, the free SM gets "
      "{blocks_on_free_sm streams threads=33}, and the number used is "
      "{second_sms streams threads=33}."};
  shown.finding.emplace_back(
      "Of 8 blocks of 256 threads, it gets {blocks_on_free_sm streams "
      "threads=256}.");
  shown.block_timelines = {"streams threads=32", "streams threads=33"};
  return shown;
}

STREAMLAB_STUDY({
    .name = "block_placement",
    .question = "Which SM does a block of a second kernel go to?",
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
    .presentation = Present(),
});

}  // namespace
}  // namespace streamlab
