#include "python/check/script_checker.h"

#include <cstdint>
#include <map>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "common/testing/brute_force.h"
#include "gtest/gtest.h"

namespace streamlab::check {
namespace {

using Kind = Finding::Kind;
using Pairs = std::set<std::pair<int, int>>;

constexpr int kStreams = 3;

// Gives a random script of one thread to a ScriptChecker, and writes the same
// as plain steps, element by element. Each call has a site of its own.
class RandomScript {
 public:
  explicit RandomScript(int seed) : random_(seed) {
    for (int site = 0; site < 40; ++site) Call(site);
  }

  ScriptChecker checker;
  std::vector<Step> steps;

 private:
  struct Tensor {
    int buffer;
    int own_number;  // The steps never use a number twice.
    int home;
  };

  int Below(int end) { return static_cast<int>(random_() % end); }

  void Call(int site) {
    const int stream = Below(kStreams);
    const int choice = live_.empty() ? 0 : Below(12);
    if (choice < 2) {
      for (const int freed : std::exchange(freed_[stream], {})) {
        steps.push_back({Step::Kind::kFree, site, 0, stream, -1, freed});
      }
      live_.push_back({checker.Allocate(site, 0, stream, 64), site, stream});
      // On a thread of its own it waits for nothing, so no use is too early.
      steps.push_back({Step::Kind::kAllocate, site, 1, kNoStream, -1, site});
    } else if (choice == 2) {
      checker.Free(live_.back().buffer, 0);
      freed_[live_.back().home].push_back(live_.back().own_number);
      live_.pop_back();
    } else if (choice < 5) {
      const int event = Below(2);
      checker.Record(0, stream, event);
      steps.push_back({Step::Kind::kRecord, site, 0, stream, event});
    } else if (choice < 7) {
      const int event = Below(2);
      const int waiter = Below(4) == 0 ? kNoStream : stream;
      checker.Wait(0, waiter, event);
      steps.push_back({Step::Kind::kWait, site, 0, waiter, event});
    } else if (choice == 7) {
      checker.WaitForStream(0, stream);
      steps.push_back({Step::Kind::kRecord, site, 0, stream, 2});
      steps.push_back({Step::Kind::kWait, site, 0, kNoStream, 2});
    } else {
      Use(site, Below(6) == 0 ? kNoStream : stream);
    }
  }

  void Use(int site, int stream) {
    const Tensor& tensor = live_[Below(static_cast<int>(live_.size()))];
    const std::vector<int64_t> shape = {1 + Below(3), 1 + Below(2)};
    const std::vector<int64_t> strides = {Below(6), 1 + Below(2)};
    const TensorUse use = {
        tensor.buffer, Below(2) == 0, {2, Below(4), shape, strides}};
    checker.Work(site, 0, stream, {&use, 1});
    Step& step = steps.emplace_back(Step{.id = site, .stream = stream});
    for (int64_t i = 0; i < shape[0] * shape[1]; ++i) {
      const int64_t element = use.layout.offset + i / shape[1] * strides[0] +
                              i % shape[1] * strides[1];
      step.accesses.push_back(
          {{tensor.own_number, 2 * element, 2},
           use.writes ? Access::Mode::kWrite : Access::Mode::kRead});
    }
  }

  std::mt19937 random_;
  std::vector<Tensor> live_;
  std::map<int, std::vector<int>> freed_;
};

TEST(ScriptChecker, FindsWhatTheOracleDoesInRandomScripts) {
  std::map<Kind, int> counts;
  for (int seed = 0; seed < 500; ++seed) {
    RandomScript script(seed);
    ASSERT_TRUE(CheckerAgreesWithBruteForce(script.steps));
    Pairs expected;
    StepChecker plain;
    for (const Step& step : script.steps) {
      for (const Fault& fault : plain.Add(step)) {
        expected.emplace(fault.other, step.id);
      }
    }
    Pairs found;
    while (script.checker.has_findings()) {
      const Finding finding = script.checker.TakeFinding();
      ++counts[finding.kind];
      if (finding.kind == Kind::kUsedEarly) continue;
      found.emplace(finding.earlier, finding.later);
    }
    ASSERT_EQ(found, expected) << seed;
  }
  for (const Kind kind : {Kind::kRace, Kind::kHostRace, Kind::kFreedEarly}) {
    EXPECT_GT(counts[kind], 50);
  }
}

class ScriptTest : public testing::Test {
 protected:
  int Allocate(int stream, int64_t bytes = 4) {
    return checker_.Allocate(site_++, 0, stream, bytes);
  }

  void Write(int buffer, int stream, int thread = 0) {
    const TensorUse use = {buffer, true};
    checker_.Work(site_++, thread, stream, {&use, 1});
  }

  void Follow(int first, int second, int thread = 0) {
    checker_.Record(thread, first, 0);
    checker_.Wait(thread, second, 0);
  }

  std::vector<Kind> Found() {
    std::vector<Kind> kinds;
    while (checker_.has_findings()) {
      kinds.push_back(checker_.TakeFinding().kind);
    }
    return kinds;
  }

  ScriptChecker checker_;
  int site_ = 0;
};

TEST_F(ScriptTest, ARecordedStreamExcusesOnlyWhatItHasWaitedFor) {
  for (const bool has_waited : {true, false}) {
    const int buffer = Allocate(0);
    Write(buffer, 1);
    if (has_waited) Follow(1, 2);
    checker_.RecordStream(buffer, 2);
    checker_.Free(buffer, 0);
    Allocate(0);
    EXPECT_EQ(Found(), std::vector(has_waited ? 0 : 1, Kind::kFreedEarly));
  }
}

TEST_F(ScriptTest, NewMemoryIsInUseOnlyIfItsOwnPoolHasFreedSome) {
  const int old = Allocate(0);
  Write(old, 0);
  Write(Allocate(0), 1);
  checker_.Free(old, 0);
  Write(Allocate(0, 2 << 20), 1);
  EXPECT_TRUE(Found().empty());
  Write(Allocate(0), 1);
  EXPECT_EQ(Found(), std::vector{Kind::kUsedEarly});
}

TEST_F(ScriptTest, ABlockingStreamTakesTurnsWithTheDefaultOneAlone) {
  checker_.MakeBlocking(1);
  const int buffer = Allocate(0);
  for (const int stream : {0, 1, 0}) Write(buffer, stream);
  EXPECT_TRUE(Found().empty());
  Write(buffer, 2);
  EXPECT_FALSE(Found().empty());
}

TEST_F(ScriptTest, AWaitForAStreamIsTooEarlyIfItsThreadMayNotHaveIssued) {
  for (const bool has_joined : {true, false}) {
    const int buffer = Allocate(0);
    Write(buffer, 0);
    checker_.WaitForCard(0);
    checker_.Record(0, kNoStream, 1);
    checker_.Wait(1, kNoStream, 1);
    Write(buffer, 1, /*thread=*/1);
    checker_.Record(1, kNoStream, 1);
    if (has_joined) checker_.Wait(0, kNoStream, 1);
    Follow(1, 0);
    Write(buffer, 0);
    EXPECT_EQ(Found(),
              std::vector(has_joined ? 0 : 1, Kind::kUnorderedThreads));
  }
}

TEST_F(ScriptTest, MemoryGrowsUnlessTheHostWaits) {
  for (const bool waits : {true, false}) {
    for (int turn = 0; turn < 40; ++turn) {
      site_ = 0;
      const int buffer = Allocate(0);
      Write(buffer, 1);
      checker_.RecordStream(buffer, 1);
      checker_.Free(buffer, 0);
      if (waits && turn % 8 == 0) checker_.WaitForStream(0, 1);
    }
    EXPECT_EQ(Found(), std::vector(waits ? 0 : 1, Kind::kMemoryGrowth));
  }
}

}  // namespace
}  // namespace streamlab::check
