#include "common/plan/parallelize.h"

#include <algorithm>

#include "common/schedule/checker.h"
#include "common/schedule/evaluator.h"
#include "common/schedule/happens_before.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

KernelCost Small(const Kernel&) { return {.ms = 0.1, .share = 0.1}; }

// Four chunks go up, are doubled and come down, through two slots.
Schedule ThroughTwoSlots() {
  Schedule s;
  const Range x = s.Input("x", Space::kPinned, 32);
  const Range y = s.Output("y", Space::kPinned, 32);
  const Range slots = s.Scratch("slots", Space::kDevice, 16);
  const StreamId stream = s.AddStream();
  for (int chunk = 0; chunk < 4; ++chunk) {
    const Range slot = slots.Chunk(chunk % 2, 2);
    s.Copy(stream, x.Chunk(chunk, 4), slot);
    s.Launch(stream, {.name = "double",
                      .reads = {slot},
                      .writes = {slot},
                      .reference = [](const KernelArguments& a) {
                        std::transform(a.reads[0], a.reads[0] + 8, a.writes[0],
                                       [](float value) { return 2 * value; });
                      }});
    s.Copy(stream, slot, y.Chunk(chunk, 4));
  }
  s.HostWait(stream);
  return s;
}

TEST(ParallelizeTest, OverlapsWorkAndKeepsTheValues) {
  const Schedule serial = ThroughTwoSlots();
  const Schedule parallel = Parallelize(serial, Small).value();
  EXPECT_THAT(Check(parallel), testing::IsEmpty());
  EXPECT_EQ(parallel.stream_count(), 2);
  EXPECT_EQ(HappensBefore(parallel).unordered_pairs(), 6 * 6);
  EXPECT_OK(Evaluation::Of(serial, 1)->Compare(
      OutputsOf(parallel)[0], Evaluation::Of(parallel, 1)->values("y")));
  EXPECT_EQ(Parallelize(serial, Small, 1)->stream_count(), 1);
}

TEST(ParallelizeTest, RefusesWhatItCannotPlan) {
  Schedule paused = ThroughTwoSlots();
  const int last = static_cast<int>(paused.operations().size()) - 1;
  EXPECT_THAT(Parallelize(paused.WithoutWait(last), Small),
              FailsWith("the host never waits"));
  paused.Pause(1);
  EXPECT_THAT(Parallelize(paused, Small), FailsWith("the host pauses"));
}

}  // namespace
}  // namespace streamlab
