#include "common/timeline/simulator.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace streamlab {
namespace {

using enum SimulatedTask::Kind;

TEST(SimulatorTest, KernelsThatFitRunTogetherAndOthersSlowEachOther) {
  SimulatedProgram program = {
      .tasks = {{.stream = 0, .alone_ns = 100, .share = 0.5},
                {.stream = 1, .alone_ns = 100, .share = 0.5}}};
  EXPECT_EQ(Simulate(program).end_ns, 100);
  program.tasks[0].share = 1;
  EXPECT_EQ(Simulate(program).end_ns, 150);
  program.tasks[1].stream = 0;
  EXPECT_EQ(Simulate(program).end_ns, 200);
}

TEST(SimulatorTest, ADirectionHasOneEngineAndBothShareTheBus) {
  SimulatedProgram program = {
      .tasks = {{.kind = kUpload, .stream = 0, .alone_ns = 100},
                {.kind = kUpload, .stream = 1, .alone_ns = 100}},
      .bus = {40, 40, 32}};
  EXPECT_EQ(Simulate(program).end_ns, 200);
  program.tasks[1].kind = kDownload;
  EXPECT_DOUBLE_EQ(Simulate(program).end_ns, 125);
}

TEST(SimulatorTest, AHostWaitDelaysLaterLaunches) {
  const Simulation simulation = Simulate(
      {.tasks =
           {{.host_ns = 10, .latency_ns = 5, .alone_ns = 100},
            {.kind = kHostWait, .host_ns = 1},
            {.stream = 1, .host_ns = 10, .latency_ns = 5, .alone_ns = 100}},
       .waits = {{1, 0}}});
  EXPECT_EQ(simulation.tasks[1].start_ns, 11);
  EXPECT_EQ(simulation.tasks[2].start_ns, 130);
}

// Keeps no queue. At each moment it looks at every task again.
class NaiveSimulator {
 public:
  explicit NaiveSimulator(const SimulatedProgram& program)
      : program_(program), ends_(program.tasks.size()) {
    for (const SimulatedTask& task : program.tasks) {
      left_.push_back(task.alone_ns);
    }
  }

  std::vector<std::optional<double>> Ends() {
    while (!std::ranges::all_of(ends_, &std::optional<double>::has_value)) {
      double step = kInfinity;
      std::vector<double> speeds;
      for (int i = 0; i < count(); ++i) {
        speeds.push_back(Speed(i));
        if (speeds[i] > 0) step = std::min(step, left_[i] / speeds[i]);
        if (!Started(i) && !ends_[i]) step = std::min(step, ReadyAt(i) - now_);
      }
      now_ += step;
      for (int i = 0; i < count(); ++i) {
        left_[i] -= step * speeds[i];
        if (speeds[i] > 0 && left_[i] < kTiny) ends_[i] = now_;
      }
    }
    return ends_;
  }

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  static constexpr double kTiny = 1e-7;

  int count() const { return static_cast<int>(ends_.size()); }
  double EndOf(int i) const { return ends_[i].value_or(kInfinity); }
  bool Started(int i) const { return !ends_[i] && ReadyAt(i) <= now_ + kTiny; }

  double ReadyAt(int index) const {
    const SimulatedTask& task = program_.tasks[index];
    double clock = 0;
    double ready = 0;
    for (int i = 0; i < index; ++i) {
      const SimulatedTask& other = program_.tasks[i];
      if (other.thread == task.thread) {
        clock = other.kind == kHostWait ? EndOf(i) : clock + other.host_ns;
      }
      if (task.kind != kHostWait && other.kind != kHostWait &&
          other.stream == task.stream) {
        ready = std::max(ready, EndOf(i) + task.gap_ns);
      }
    }
    for (const auto [waiter, source] : program_.waits) {
      if (waiter == index) ready = std::max(ready, EndOf(source) + task.gap_ns);
    }
    return std::max(ready, clock + task.host_ns + task.latency_ns);
  }

  double Speed(int index) const {
    if (!Started(index)) return 0;
    const SimulatedTask::Kind kind = program_.tasks[index].kind;
    if (kind == kHostWait) return 1;
    double load = 0;
    double copy_speed = 1;
    for (int i = 0; i < count(); ++i) {
      const SimulatedTask& other = program_.tasks[i];
      if (!Started(i) || other.kind == kHostWait) continue;
      if (other.kind == kKernel) {
        load += other.share;
      } else if (other.kind != kind) {
        copy_speed = program_.bus.both /
                     (kind == kUpload ? program_.bus.up : program_.bus.down);
      } else if (ReadyAt(i) < ReadyAt(index)) {
        return 0;
      }
    }
    return kind == kKernel ? 1 / std::max(1.0, load) : copy_speed;
  }

  const SimulatedProgram& program_;
  std::vector<std::optional<double>> ends_;
  std::vector<double> left_;
  double now_ = 0;
};

SimulatedProgram RandomProgram(std::mt19937& random) {
  const auto below = [&](int bound) {
    return static_cast<int>(random() % bound);
  };
  const auto up_to = [&](float most) {
    return std::uniform_real_distribution<float>(0, most)(random);
  };
  SimulatedProgram program = {.bus = {50, 40, 30}};
  const int threads = 1 + below(3);
  const int streams = 1 + below(6);
  for (int i = 0, count = below(25); i < count; ++i) {
    const auto kind = static_cast<SimulatedTask::Kind>(below(4));
    program.tasks.push_back({kind, below(threads), below(streams), up_to(20),
                             up_to(10), up_to(3),
                             kind == kHostWait ? 0 : up_to(100), up_to(1)});
    while (i > 0 && below(3) == 0) program.waits.push_back({i, below(i)});
  }
  return program;
}

TEST(SimulatorTest, AKernelOfHighPriorityLeavesTheRestToOthers) {
  const Simulation simulation =
      Simulate({.tasks = {{.stream = 0, .alone_ns = 100, .share = 1},
                          {.stream = 1,
                           .alone_ns = 100,
                           .share = 0.75,
                           .high_priority = true}}});
  EXPECT_DOUBLE_EQ(simulation.tasks[1].end_ns, 100);
  EXPECT_DOUBLE_EQ(simulation.tasks[0].end_ns, 175);
}

TEST(SimulatorTest, AgreesWithANaiveSimulator) {
  std::mt19937 random(7);
  for (int round = 0; round < 300; ++round) {
    const SimulatedProgram program = RandomProgram(random);
    const Simulation simulation = Simulate(program);
    const auto expected = NaiveSimulator(program).Ends();
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_NEAR(simulation.tasks[i].end_ns, expected[i].value_or(-1), 1e-4)
          << "task " << i << " of round " << round;
    }
  }
}

}  // namespace
}  // namespace streamlab
