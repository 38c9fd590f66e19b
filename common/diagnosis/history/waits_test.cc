#include <cstdint>
#include <set>
#include <utility>

#include "common/diagnosis/history/stages.h"
#include "common/diagnosis/test_timeline.h"
#include "common/testing/support.h"

namespace streamlab::diagnosis {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

using Reason = Dependency::Reason;

// Each stream that waited for that reason, with the stream that it waited for.
std::set<std::pair<int32_t, int32_t>> Waits(
    const Timeline& timeline, Reason wanted = Reason::kInferredEvent) {
  const History history = MakeHistory(timeline, {20, 20, 20});
  const auto stream_of = [&](int32_t action) {
    return timeline.operations[history.actions[action].operation].stream;
  };
  std::set<std::pair<int32_t, int32_t>> waits;
  for (const auto& [waiter, source, reason] : history.dependencies) {
    if (reason == wanted) waits.emplace(stream_of(waiter), stream_of(source));
  }
  return waits;
}

TEST(InferDependencies, FindsNoneBetweenIndependentStreams) {
  const Timeline timeline = TestProgram::Trace([](TestProgram& p) {
    for (int32_t turn = 0; turn < 12; ++turn) p.Kernel(1 + turn % 3, 100);
  });
  EXPECT_THAT(Waits(timeline), IsEmpty());
  EXPECT_THAT(Waits(timeline, Reason::kUnexplained), IsEmpty());
}

// With a slow host, each kernel ends before the next call, and no wait shows.
TEST(InferDependencies, FindsAForkAndAJoinWhetherOrNotTheyHeldAnythingUp) {
  for (const int64_t kernel_us : {1, 500}) {
    const Timeline timeline = TestProgram::Trace([&](TestProgram& p) {
      p.Kernel(1, kernel_us);
      const int64_t fork = p.Record(1);
      for (const int32_t branch : {2, 3, 4}) {
        p.Wait(branch, fork);
        p.Kernel(branch, kernel_us * branch);
      }
      for (const int32_t branch : {2, 3, 4}) p.Wait(1, p.Record(branch));
      p.Kernel(1, kernel_us);
    });
    EXPECT_THAT(Waits(timeline),
                ElementsAre(Pair(1, 2), Pair(1, 3), Pair(1, 4), Pair(2, 1),
                            Pair(3, 1), Pair(4, 1)))
        << kernel_us;
  }
}

TEST(InferDependencies, PrefersWhatTheTraceRecords) {
  Timeline timeline = TestProgram::Trace([](TestProgram& p) {
    p.Kernel(1, 1);
    p.Kernel(2, 1);
    p.Wait(3, p.Record(1));
    p.Kernel(3, 1);
  });
  EXPECT_THAT(Waits(timeline), ElementsAre(Pair(3, 2)));  // A wrong guess.
  for (const HostCall& call : timeline.calls) {
    if (call.kind == HostCall::Kind::kStreamWait) {
      timeline.waits.push_back({call.correlation, 3, 1, call.correlation - 1});
    }
  }
  EXPECT_THAT(Waits(timeline), IsEmpty());
  EXPECT_THAT(Waits(timeline, Reason::kRecordedEvent), ElementsAre(Pair(3, 1)));
}

TEST(InferDependencies, TakesAFullCardForNoWait) {
  const auto in_turn = [](float share) {
    return TestProgram::Trace([=](TestProgram& p) {
      p.Kernel(1, 1000, share);
      p.Hold(2, p.EndNs(1));
      p.Kernel(2, 1000, share);
    });
  };
  EXPECT_THAT(Waits(in_turn(1), Reason::kUnexplained), IsEmpty());
  EXPECT_THAT(Waits(in_turn(0.1F), Reason::kUnexplained),
              ElementsAre(Pair(2, 1)));
}

}  // namespace
}  // namespace streamlab::diagnosis
