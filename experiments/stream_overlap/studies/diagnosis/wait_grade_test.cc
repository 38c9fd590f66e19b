#include "experiments/stream_overlap/studies/diagnosis/wait_grade.h"

#include <tuple>
#include <utility>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

using diagnosis::Dependency;

// One copy on each of three streams, of which the last waits for the first.
Schedule ThreeCopies() {
  Schedule s;
  const Range any = s.Scratch("any", Space::kDevice, 2);
  const std::vector<StreamId> streams = s.AddStreams(3);
  for (const StreamId stream : streams) {
    if (stream == streams[2]) s.Wait(stream, s.Record(streams[0]));
    s.Copy(stream, any.Slice(0, 1), any.Slice(1, 1));
  }
  return s;
}

// The written waits and those found, then the inferred and those that are
// right.
auto Grade(std::vector<Dependency> inferred) {
  WaitGrade grade;
  EXPECT_TRUE(AddWaitGrade(
      ThreeCopies(),
      {.actions = {{}, {}, {}}, .dependencies = std::move(inferred)}, grade));
  return std::tuple(grade.written, grade.found, grade.inferred, grade.right);
}

TEST(AddWaitGrade, CountsMissedAndWrongWaits) {
  constexpr auto kReason = Dependency::Reason::kInferredEvent;
  EXPECT_EQ(Grade({{2, 0, kReason}}), std::tuple(1, 1, 1, 1));
  EXPECT_EQ(Grade({}), std::tuple(1, 0, 0, 0));
  EXPECT_EQ(Grade({{2, 1, kReason}}), std::tuple(1, 0, 1, 0));
  EXPECT_EQ(Grade({{1, 0, kReason}, {2, 1, kReason}}), std::tuple(1, 1, 2, 0));
}

TEST(AddWaitGrade, RefusesATraceThatLostAnOperation) {
  WaitGrade grade;
  EXPECT_FALSE(AddWaitGrade(ThreeCopies(), {.actions = {{}, {}}}, grade));
}

}  // namespace
}  // namespace streamlab
