#include "common/schedule/schedule.h"

#include <cstdint>

#include "gtest/gtest.h"

namespace streamlab {
namespace {

TEST(Range, ChunksTileItEvenlyAndAligned) {
  for (int64_t count = 0; count < 90; ++count) {
    for (int64_t pieces = 1; pieces < 12; ++pieces) {
      const Range whole = {.buffer = 0, .offset = 8, .count = count};
      int64_t next = whole.offset;
      for (int64_t index = 0; index < pieces; ++index) {
        const Range chunk = whole.Chunk(index, pieces);
        EXPECT_EQ(chunk.offset, next);
        EXPECT_LE(chunk.count, count / pieces + 7);
        EXPECT_TRUE(count < 4 * pieces || chunk.offset % 4 == 0);
        next = chunk.end();
      }
      EXPECT_EQ(next, whole.end());
    }
  }
}

TEST(ScheduleDeathTest, MisuseNamesItsLine) {
  Schedule s;
  const Range x = s.Input("x", Space::kPageable, 8);
  const Range y = s.Output("y", Space::kDevice, 8);
  const StreamId stream = s.AddStream();
  EXPECT_DEATH(s.Copy(stream, y, x), "input is written at .*schedule_test.cc:");
  EXPECT_DEATH(s.Copy(stream, x, y.Slice(0, 4)), "the copy at");
  EXPECT_DEATH(s.Copy(stream, y.Slice(1, 4), y.Slice(0, 4)), "overlaps itself");
  EXPECT_DEATH(s.Launch(stream, {.reads = {x}, .writes = {y}}), "pageable");
  EXPECT_DEATH(s.Wait(stream, EventId{0}), "no such stream or event");
  EXPECT_DEATH(s.Scratch("x", Space::kDevice, 1), "two buffers named x");
  EXPECT_DEATH(y.Slice(4, 5), "of 8 elements");
  s.AddStream(Priority::kHigh);
  EXPECT_DEATH(s.PartitionSms(), "can't have a priority");
}

}  // namespace
}  // namespace streamlab
