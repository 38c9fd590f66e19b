#include "common/diagnosis/diagnosis.h"

#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "common/diagnosis/test_timeline.h"
#include "common/testing/support.h"

namespace streamlab::diagnosis {
namespace {

using ::testing::ElementsAre;
using ::testing::Key;

using Step = std::function<void(TestProgram&)>;

constexpr int64_t kBatchBytes = 20'000'000;  // 1 ms from pinned memory.
constexpr BusRates kBus = {20, 20, 20};

Diagnosis Of(const Step& step) {
  return Diagnose(TestProgram::Trace(step), kBus);
}

std::vector<Cause> Causes(const Diagnosis& found) {
  std::vector<Cause> causes;
  causes.reserve(found.findings.size());
  for (const Finding& finding : found.findings) causes.push_back(finding.cause);
  return causes;
}

// Within 2% of the time that the cured program takes.
auto Predicts(const Step& cured) {
  const double ms = Of(cured).traced_step_ms;
  return ::testing::Field(&Prediction::ms,
                          ::testing::DoubleNear(ms, 0.02 * ms));
}

Step RoundTrips(bool pageable) {
  return [=](TestProgram& p) {
    for (int batch = 0; batch < 8; ++batch) {
      p.Upload(1, kBatchBytes, pageable);
      p.Kernel(1, 2000, 1);
      p.Download(1, kBatchBytes, pageable);
    }
  };
}

void Pipeline(TestProgram& p) {
  for (int batch = 0; batch < 8; ++batch) {
    p.Upload(2, kBatchBytes);
    p.Wait(1, p.Record(2));
    p.Kernel(1, 2000, 1);
    p.Wait(3, p.Record(1));
    p.Download(3, kBatchBytes);
  }
}

Step FourStreams(const std::function<void(TestProgram&, int32_t)>& after_each) {
  return [=](TestProgram& p) {
    for (int32_t stream = 1; stream <= 4; ++stream) {
      p.Kernel(stream, 5000);
      after_each(p, stream);
    }
  };
}

void Nothing(TestProgram& /*program*/, int32_t /*stream*/) {}

TEST(Diagnose, PinsPageableCopiesAndThenOverlapsThem) {
  const Diagnosis found = Of(RoundTrips(true));
  EXPECT_THAT(Causes(found),
              ElementsAre(Cause::kPageableCopies, Cause::kCopiesInLine));
  EXPECT_EQ(found.findings[1].cure, "pinned+overlap_copies");
  EXPECT_EQ(found.findings[0].evidence.count, 16);
  EXPECT_NEAR(found.findings[0].evidence.bytes, 16 * kBatchBytes, 1);
  EXPECT_THAT(found.what_if.at("pinned"), Predicts(RoundTrips(false)));
  EXPECT_THAT(found.what_if.at("pinned+overlap_copies"), Predicts(Pipeline));
  // Pageable copies block the host, whatever their stream.
  EXPECT_THAT(found.what_if.at("overlap_copies"), Predicts(RoundTrips(true)));
}

TEST(Diagnose, OverlapsPinnedCopies) {
  const Diagnosis found = Of(RoundTrips(false));
  EXPECT_THAT(Causes(found), ElementsAre(Cause::kCopiesInLine));
  EXPECT_THAT(found.what_if.at("overlap_copies"), Predicts(Pipeline));
  EXPECT_EQ(found.what_if.at("pinned").ms, found.step_ms);
}

TEST(Diagnose, NamesTheOperatorAndLineOfAHiddenSync) {
  const Timeline timeline =
      TestProgram::Trace(FourStreams([](TestProgram& p, int32_t stream) {
        p.Within(HostRange::Kind::kOperator, "aten::item", "train.py(12): step",
                 [&] {
                   p.Download(stream, 4);
                   p.SyncStream(stream);
                 });
      }));
  const Diagnosis found = Diagnose(timeline);
  ASSERT_THAT(Causes(found), ElementsAre(Cause::kHiddenSyncs));
  const Evidence& evidence = found.findings[0].evidence;
  EXPECT_EQ(evidence.count, 4);
  EXPECT_EQ(timeline.names[evidence.example], "cudaStreamSynchronize");
  EXPECT_EQ(timeline.names[evidence.in_operator], "aten::item");
  EXPECT_EQ(timeline.names[evidence.source], "train.py(12): step");
  EXPECT_THAT(found.what_if.at("no_syncs"), Predicts(FourStreams(Nothing)));
}

TEST(Diagnose, CountsAFreeAsASync) {
  const Diagnosis found =
      Of(FourStreams([](TestProgram& p, int32_t) { p.Free(); }));
  EXPECT_THAT(Causes(found), ElementsAre(Cause::kHiddenSyncs));
  EXPECT_THAT(found.what_if.at("no_syncs"), Predicts(FourStreams(Nothing)));
}

TEST(Diagnose, FindsTheDefaultStream) {
  const auto with_small_kernels_on = [](int32_t stream) {
    return FourStreams([=](TestProgram& p, int32_t) { p.Kernel(stream, 5); });
  };
  const Diagnosis found = Of(with_small_kernels_on(kDefaultStreamId));
  ASSERT_THAT(Causes(found), ElementsAre(Cause::kDefaultStream));
  EXPECT_THAT(found.findings[0].after,
              ::testing::Optional(Predicts(with_small_kernels_on(5))));
}

TEST(Diagnose, FindsStreamsThatShareAConnection) {
  const auto on_connections = [](int32_t connections) -> Step {
    return [=](TestProgram& p) {
      for (int32_t stream = 100; stream < 116; ++stream) {
        p.Hold(stream, p.EndNs(stream - connections));
        p.Kernel(stream, 5000);
      }
    };
  };
  const Diagnosis found = Of(on_connections(8));
  ASSERT_THAT(Causes(found), ElementsAre(Cause::kConnections));
  EXPECT_THAT(found.findings[0].after,
              ::testing::Optional(Predicts(on_connections(32))));
}

TEST(Diagnose, PredictsThatAGraphLeavesLittleMoreThanTheKernels) {
  const Diagnosis found = Of([](TestProgram& p) {
    for (int kernel = 0; kernel < 500; ++kernel) {
      p.Work(10);
      p.Kernel(1, 2);
    }
  });
  EXPECT_THAT(Causes(found), ElementsAre(Cause::kLaunches));
  EXPECT_NEAR(found.what_if.at("graph").ms, 1.1, 0.05);
  EXPECT_NEAR(found.traced_step_ms, 7.5, 0.05);
  EXPECT_NEAR(found.step_ms, 6.5, 0.05);  // The tracer takes 2 us a launch.
  EXPECT_NEAR(found.stream_bound.ms(), found.step_ms, 0.05);
}

TEST(Diagnose, FindsADataLoader) {
  const Timeline timeline = TestProgram::Trace([](TestProgram& p) {
    p.Within(HostRange::Kind::kDataLoader, "loader", "", [&] { p.Work(6000); });
    p.Kernel(1, 4000);
  });
  const Diagnosis found = Diagnose(timeline);
  ASSERT_THAT(Causes(found), ElementsAre(Cause::kHostWork));
  EXPECT_EQ(timeline.names[found.findings[0].evidence.in_operator], "loader");
  EXPECT_NEAR(found.breakdown[Category::kDataLoader], 6, 0.01);
  EXPECT_NEAR(found.what_if.at("graph").ms, 10, 0.05);
}

TEST(Diagnose, SaysThatStreamsCanOnlyHelpKernelsThatLeaveRoom) {
  const auto chain = [](float share) -> Step {
    return [=](TestProgram& p) {
      for (int kernel = 0; kernel < 8; ++kernel) p.Kernel(1, 1000, share);
    };
  };
  const Diagnosis full = Of(chain(1));
  EXPECT_THAT(Causes(full),
              ElementsAre(Cause::kSmsFull, Cause::kNothingToGain));
  EXPECT_NEAR(full.stream_bound.ms(), 8, 0.01);
  EXPECT_THAT(full.what_if,
              ElementsAre(Key("graph"), Key("no_syncs"), Key("overlap_copies"),
                          Key("pinned"), Key("pinned+overlap_copies")));
  const Diagnosis quarter = Of(chain(0.25F));
  EXPECT_THAT(Causes(quarter), ElementsAre(Cause::kNothingToGain));
  EXPECT_NEAR(quarter.stream_bound.ms(), 2, 0.01);
}

TEST(Diagnose, FindsTheBusAndMemoryThatGrows) {
  const auto uploads = [](bool allocates) -> Step {
    return [=](TestProgram& p) {
      for (int batch = 0; batch < 8; ++batch) {
        if (allocates) p.Allocate();
        p.Upload(2, 2 * kBatchBytes);
        p.Wait(1, p.Record(2));
        p.Kernel(1, 100, 1);
      }
    };
  };
  EXPECT_THAT(Causes(Of(uploads(false))),
              ElementsAre(Cause::kBus, Cause::kNothingToGain));
  EXPECT_THAT(Causes(Of(uploads(true))),
              ElementsAre(Cause::kMemoryGrowth, Cause::kBus));
}

TEST(Diagnose, SaysHowMuchCommunicationOverlapsCompute) {
  const Diagnosis found = Of([](TestProgram& p) {
    p.Communicate(2, 4000);
    p.Kernel(1, 1000, 1);
  });
  EXPECT_THAT(Causes(found), ElementsAre(Cause::kCommunication));
  EXPECT_NEAR(found.breakdown.communication_ms, 4, 1e-6);
  EXPECT_NEAR(found.breakdown.overlapped_communication_ms, 1, 1e-6);
  EXPECT_NEAR(found.breakdown[Category::kCommunication], 3, 1e-6);
  EXPECT_NEAR(found.breakdown[Category::kFullKernels], 1, 1e-6);
  EXPECT_NEAR(found.breakdown[Category::kOtherKernels], 0, 1e-6);
}

TEST(Diagnose, TellsMigrationsFromTheKernelsThatTheyStall) {
  const Diagnosis found = Of([](TestProgram& p) {
    p.Kernel(1, 5000, 1);
    p.Migrate(1, 4000, kBatchBytes);
  });
  ASSERT_THAT(Causes(found), ElementsAre(Cause::kMigrations));
  EXPECT_NEAR(found.findings[0].evidence.bytes, kBatchBytes, 1);
  EXPECT_NEAR(found.breakdown[Category::kMigrations], 4, 1e-6);
  EXPECT_NEAR(found.breakdown[Category::kFullKernels], 1, 1e-6);
  EXPECT_NEAR(found.simulated_step_ms, 5, 0.02);
}

TEST(Diagnose, ReplaysAKernelWithNoCallThatQueuedBehindAMigration) {
  Timeline timeline = TestProgram::Trace([](TestProgram& p) {
    p.Kernel(1, 1000);
    p.Hold(1, p.EndNs(1) + 4'000'000);
    p.Migrate(1, 4000, kBatchBytes);
    p.Kernel(1, 1000);
    p.SyncStream(1);
  });
  for (size_t index = 2; index < timeline.operations.size(); index += 3) {
    timeline.operations[index].correlation = 0;
  }
  const Diagnosis found = Diagnose(timeline);
  EXPECT_THAT(Causes(found), ElementsAre(Cause::kMigrations));
  EXPECT_NEAR(found.simulated_step_ms, found.traced_step_ms, 0.05);
}

TEST(Diagnose, ClosesAStepWithAWaitForOperationsThatHaveNoCall) {
  Timeline timeline = TestProgram::Trace([](TestProgram& p) {
    p.Kernel(1, 1000);
    p.Hold(1, p.EndNs(1) + 30'000);
    p.Kernel(1, 4000);
  });
  for (size_t index = 1; index < timeline.operations.size(); index += 2) {
    timeline.operations[index].correlation = 0;
  }
  const Diagnosis found = Diagnose(timeline);
  EXPECT_THAT(Causes(found), ElementsAre(Cause::kNothingToGain));
  EXPECT_NEAR(found.simulated_step_ms, found.traced_step_ms, 0.02);
  EXPECT_THAT(
      FindEvidence(timeline, found.history, Cause::kHiddenSyncs).actions,
      ElementsAre());
}

TEST(InferFullKernels, TakesKernelsThatHeldEachOtherUpToFillTheCard) {
  // Each kernel starts as the last blocks of the one before are running.
  Timeline crowded = TestProgram::Trace([](TestProgram& p) {
    for (int32_t stream = 1; stream <= 4; ++stream) {
      p.Hold(stream, p.EndNs(stream - 1) - 100'000);
      p.Kernel(stream, 1000, 0);
    }
  });
  EXPECT_TRUE(InferFullKernels(crowded));
  const Diagnosis found = Diagnose(crowded);
  EXPECT_THAT(Causes(found),
              ElementsAre(Cause::kSmsFull, Cause::kNothingToGain));
  EXPECT_NEAR(found.step_ms, 3.7, 0.05);

  Timeline roomy = TestProgram::Trace([](TestProgram& p) {
    for (int32_t stream = 1; stream <= 4; ++stream) p.Kernel(stream, 1000, 0);
  });
  EXPECT_FALSE(InferFullKernels(roomy));
  EXPECT_EQ(roomy.operations[0].share, 0);
}

TEST(Diagnose, NeverPredictsThatTheProfilerSpedAStepUp) {
  // No call shows which thread feeds stream 2, so the simulator issues that
  // stream's kernel after the wait for it.
  Timeline timeline = TestProgram::Trace([](TestProgram& p) {
    p.Kernel(1, 5000);
    p.Hold(2, p.EndNs(1) - 4'000'000);
    p.Kernel(2, 4000);
  });
  for (DeviceOperation& operation : timeline.operations) {
    if (operation.stream == 2) operation.correlation = 0;
  }
  const Diagnosis found = Diagnose(timeline);
  ASSERT_GT(found.simulated_step_ms, 1.1 * found.traced_step_ms);
  EXPECT_EQ(found.step_ms, found.traced_step_ms);
  for (const auto& [cure, time] : found.what_if) {
    EXPECT_LE(time.most_ms, found.traced_step_ms) << cure;
  }
}

TEST(Diagnose, GivesARangeOnlyWhereTheBusIsAssumed) {
  const Timeline timeline = TestProgram::Trace(RoundTrips(true));
  const Prediction given = Diagnose(timeline, kBus).what_if.at("pinned");
  EXPECT_EQ(given.least_ms, given.most_ms);
  const Prediction assumed = Diagnose(timeline).what_if.at("pinned");
  EXPECT_LT(assumed.least_ms, given.ms);
  EXPECT_GT(assumed.most_ms, given.ms);
}

TEST(EstimateBus, TakesTheRatesOfATracesPinnedCopies) {
  using enum BusEstimate::Source;
  const BusEstimate one_way =
      EstimateBus(TestProgram::Trace(RoundTrips(false)), std::nullopt);
  EXPECT_EQ(one_way.source, kTraceOneWay);
  EXPECT_NEAR(one_way.likely.up, TestProgram::kPinnedGbPerS, 0.1);
  const BusEstimate two_way =
      EstimateBus(TestProgram::Trace([](TestProgram& p) {
                    p.Upload(1, kBatchBytes);
                    p.Download(2, kBatchBytes);
                  }),
                  std::nullopt);
  EXPECT_EQ(two_way.source, kTrace);
  EXPECT_NEAR(two_way.likely.both, TestProgram::kPinnedGbPerS, 0.1);
  EXPECT_EQ(
      EstimateBus(TestProgram::Trace(RoundTrips(true)), std::nullopt).source,
      kAssumed);
}

TEST(Diagnose, TakesTheWholeTraceIfNoStepIsMarked) {
  Timeline timeline = TestProgram::Trace(Pipeline);
  const double marked_ms = Diagnose(timeline).traced_step_ms;
  timeline.steps.clear();
  const Diagnosis found = Diagnose(timeline);
  EXPECT_FALSE(found.history.marked);
  EXPECT_NEAR(found.traced_step_ms, 3 * marked_ms, 0.01);
}

// Each direction has one stream, since the made-up engines take copies in order
// of issue, and the simulator's as they become ready.
Step RandomStep(uint32_t seed) {
  return [seed](TestProgram& p) {
    std::mt19937 random(seed);
    const auto stream = [&] { return static_cast<int32_t>(1 + random() % 4); };
    const auto up_to = [&](int64_t most) {
      return 1 + static_cast<int64_t>(random() % most);
    };
    p.Kernel(1, 100);
    for (int call = 0; call < 30; ++call) {
      const int32_t on = stream();
      const int64_t choice = up_to(12);
      if (choice <= 6) p.Kernel(on, up_to(2000), 0.2F);
      if (choice == 7) p.Upload(3, up_to(kBatchBytes), seed % 2 == 0);
      if (choice == 8) p.Download(4, up_to(kBatchBytes), seed % 2 == 0);
      if (choice == 9) p.Wait(on, p.Record(stream()));
      if (choice == 10) p.SyncStream(on);
      if (choice == 11) p.Work(up_to(1000));
      if (choice == 12) p.Allocate();
    }
  };
}

TEST(Diagnose, AccountsForAllOfARandomStepAndReplaysIt) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    const Diagnosis found = Of(RandomStep(seed));
    const auto& categories = found.breakdown.categories_ms;
    EXPECT_NEAR(std::reduce(categories.begin(), categories.end()),
                found.traced_step_ms, 1e-6);
    EXPECT_NEAR(found.simulated_step_ms / found.traced_step_ms, 1, 0.02);
    EXPECT_LE(found.stream_bound.ms(), 1.001 * found.step_ms);
  }
}

}  // namespace
}  // namespace streamlab::diagnosis
