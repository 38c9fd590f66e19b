#include "common/schedule/checker.h"

#include <cstdint>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/testing/brute_force.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace streamlab {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::vector<std::string> Messages(const Schedule& schedule) {
  std::vector<std::string> messages;
  for (const Problem& problem : Check(schedule)) {
    messages.push_back(Describe(schedule, problem));
  }
  return messages;
}

constexpr int kFirstCopyLine = __LINE__ + 7;
Schedule Relay() {
  Schedule s;
  const Range x = s.Input("x", Space::kPinned, 8);
  const Range slot = s.Scratch("slot", Space::kDevice, 8);
  const Range y = s.Output("y", Space::kPinned, 8);
  const std::vector<StreamId> streams = s.AddStreams(2);
  s.Copy(streams[0], x, slot);
  s.Wait(streams[1], s.Record(streams[0]));
  s.Copy(streams[1], slot, y);
  s.HostWait(streams[1]);
  return s;
}

TEST(Checker, AcceptsASoundSchedule) {
  EXPECT_THAT(Messages(Relay()), IsEmpty());
}

TEST(Checker, NamesBothLinesOfARace) {
  EXPECT_THAT(
      Messages(Relay().WithoutWait(2)),
      ElementsAre(
          HasSubstr("the host never waits for copy x[0, 8)"),
          AllOf(
              HasSubstr("race on slot[0, 8)"),
              HasSubstr(absl::StrCat("checker_test.cc:", kFirstCopyLine)),
              HasSubstr(absl::StrCat("checker_test.cc:", kFirstCopyLine + 2))),
          HasSubstr("slot[0, 8) may be unwritten")));
}

TEST(Checker, TakesNoPauseForAWait) {
  Schedule s = Relay().WithoutWait(4);
  s.Pause(1000);
  EXPECT_THAT(Messages(s),
              testing::Contains(HasSubstr("the host never waits")));
}

TEST(Checker, FindsTheUnwrittenEndOfAnOutput) {
  Schedule s = Relay();
  const Range z = s.Output("z", Space::kDevice, 9);
  s.Copy(StreamId{0}, {.buffer = 0, .count = 8}, z.Slice(0, 8));
  s.HostWait(StreamId{0});
  EXPECT_THAT(Messages(s), ElementsAre("nothing writes the output z[8, 9)"));
}

TEST(Checker, StopsAtTheLimit) {
  Schedule s;
  const Range y = s.Output("y", Space::kDevice, 1);
  for (const StreamId stream : s.AddStreams(50)) {
    s.Launch(stream, {.writes = {y}});
  }
  EXPECT_EQ(Check(s, 7).size(), 7);
}

Kernel Touching(std::vector<Range> writes, std::vector<Range> atomics = {}) {
  return {.name = "k",
          .writes = std::move(writes),
          .atomics = std::move(atomics),
          .takes_strides = true};
}

Schedule ColumnTiles(int64_t second_first) {
  Schedule s;
  const Range y = s.Output("y", Space::kDevice, int64_t{10} << 30);
  const std::vector<StreamId> streams = s.AddStreams(2);
  s.Launch(streams[0], Touching({y.Columns(10, 0, 4)}));
  s.Launch(streams[1],
           Touching({y.Columns(10, second_first, 10 - second_first)}));
  for (const StreamId stream : streams) s.HostWait(stream);
  return s;
}

TEST(Checker, TellsColumnsApartHoweverManyRowsTheyHave) {
  EXPECT_THAT(Messages(ColumnTiles(4)), IsEmpty());
  EXPECT_THAT(Messages(ColumnTiles(3)),
              ElementsAre(AllOf(HasSubstr("race on y[3, 4)"),
                                HasSubstr("y[0, 4) x 1073741824 every 10"))));
  EXPECT_THAT(Messages(ColumnTiles(5)),
              ElementsAre("nothing writes the output y[4, 5)"));
}

TEST(Checker, LetsAtomicsOverlapOnlyEachOther) {
  Schedule s;
  const Range y = s.Output("y", Space::kDevice, 4);
  const std::vector<StreamId> streams = s.AddStreams(2);
  s.Launch(streams[0], Touching({y}));
  s.Wait(streams[1], s.Record(streams[0]));
  for (const StreamId stream : streams) s.Launch(stream, Touching({}, {y}));
  Schedule read_early = s;
  read_early.Launch(streams[0], {.reads = {y}});
  for (const StreamId stream : streams) {
    s.HostWait(stream);
    read_early.HostWait(stream);
  }
  EXPECT_THAT(Messages(s), IsEmpty());
  EXPECT_THAT(Messages(s.WithoutWait(2)),
              ElementsAre(HasSubstr("race"), HasSubstr("may be unwritten")));
  EXPECT_THAT(Messages(read_early), ElementsAre(HasSubstr("atomic y[0, 4)")));
}

Schedule RandomSchedule(int seed) {
  std::mt19937 random(seed);
  const auto below = [&](int64_t limit) {
    return static_cast<int>(random() % limit);
  };
  Schedule s;
  // Long buffers and few operations leave rows that the checker passes over.
  const int64_t scale = 1 + below(2) * below(30);
  const std::vector<Range> buffers = {
      s.Scratch("t", Space::kDevice, 12 * scale),
      s.Output("y", Space::kDevice, 6 * scale),
      s.Input("x", Space::kDevice, 12)};
  const auto slice_of = [&](int buffer) {
    const int start = below(buffers[buffer].count);
    const Range slice =
        buffers[buffer].Slice(start, below(buffers[buffer].count - start + 1));
    if (seed % 3 == 0 || below(3) == 0) return slice;
    const int pitch = seed % 3 == 1 ? 4 : 1 + below(6);
    const int first = below(pitch);
    return slice.Slice(0, slice.count / pitch * pitch)
        .Columns(pitch, first, 1 + below(pitch - first));
  };
  const std::vector<StreamId> streams = s.AddStreams(1 + below(4));
  // These give schedules with one problem or none.
  const bool nearly_sound = below(2) == 0;
  if (nearly_sound) {
    s.Launch(streams[0], Touching({buffers[0], buffers[1]}));
    s.HostWait(streams[0]);
  }
  std::vector<EventId> events = {s.Record(streams[0])};
  for (int left = below(nearly_sound ? 12 : 40); left > 0; --left) {
    const StreamId stream = streams[below(std::ssize(streams))];
    const EventId event = events[below(std::ssize(events))];
    const int choice = below(12);
    if (choice < 2) {
      s.Launch(stream, Touching({}, {slice_of(below(2))}));
    } else if (choice < 5) {
      Kernel kernel = Touching({slice_of(below(2)), slice_of(below(2))});
      kernel.reads = {slice_of(below(3)), slice_of(2)};
      if (below(4) == 0) kernel.atomics = {slice_of(below(2))};
      s.Launch(stream, kernel);
    } else if (choice < 7) {
      events.push_back(s.Record(stream));
    } else if (choice < 10) {
      s.Wait(stream, event);
    } else if (choice < 11) {
      s.HostWait(stream);
    } else {
      s.HostWait(event);
    }
  }
  if (nearly_sound) {
    for (const StreamId stream : streams) s.HostWait(stream);
  }
  return s;
}

TEST(Checker, AgreesWithBruteForceOnRandomSchedules) {
  for (int seed = 0; seed < 5000; ++seed) {
    ASSERT_TRUE(CheckerAgreesWithBruteForce(RandomSchedule(seed)))
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace streamlab
