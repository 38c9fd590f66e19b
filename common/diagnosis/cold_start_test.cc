#include "common/diagnosis/cold_start.h"

#include <functional>
#include <numeric>
#include <string>

#include "common/diagnosis/diagnosis.h"
#include "common/diagnosis/test_timeline.h"
#include "common/testing/support.h"

namespace streamlab::diagnosis {
namespace {

using Calls = std::function<void(TestProgram&)>;

// Three steps with 2 ms of kernels, the first `times` of which make `calls`.
Timeline TraceWith(const Calls& calls, int times, bool marked) {
  Timeline timeline = TestProgram::Trace([&](TestProgram& p) {
    p.Kernel(1, 1000, 1);
    if (times-- > 0) calls(p);
    p.Kernel(1, 1000, 1);
  });
  if (!marked) timeline.steps.clear();
  return timeline;
}

Calls Slow(const char* name, int us) {
  return [=](TestProgram& p) { p.SlowCall(name, us); };
}

class ColdStartOf : public testing::TestWithParam<bool> {
 protected:
  static Diagnosis Of(const Calls& calls, int times = 1) {
    return Diagnose(TraceWith(calls, times, /*marked=*/GetParam()));
  }
};

TEST_P(ColdStartOf, ComesFirstAndIsLeftOutOfAllElse) {
  const Diagnosis warm = Of({}, 0);
  const Calls launch = [](TestProgram& p) {
    p.SlowKernel("kernel", 0, 600'000);
  };
  const Calls library = [](TestProgram& p) {
    p.Work(900'000);
    p.SlowCall("cudaFree", 500'000);
    p.SlowCall("cudaFree", 300'000);
  };
  const Calls lazy_kernels = [](TestProgram& p) {
    for (int kernel = 0; kernel < 8; ++kernel) {
      p.SlowKernel(std::to_string(kernel), 0, 3000);
    }
  };
  for (const Calls& calls :
       {launch, library, lazy_kernels, Slow("cudaFree", 20'000),
        Slow("cudaStreamCreate", 50'000), Slow("cuModuleLoadData", 3000)}) {
    const Diagnosis found = Of(calls);
    ASSERT_EQ(found.findings.size(), 1 + warm.findings.size());
    EXPECT_EQ(found.findings[0].cause, Cause::kColdStart);
    EXPECT_EQ(found.findings[1].cause, Cause::kSmsFull);
    EXPECT_NEAR(found.step_ms, warm.step_ms, 0.1);
    for (const auto& [cure, time] : found.what_if) {
      EXPECT_NEAR(time.ms, warm.what_if.at(cure).ms, 0.1) << cure;
    }
    EXPECT_EQ(found.traced_steps, warm.traced_steps);
    const auto& categories = found.breakdown.categories_ms;
    EXPECT_NEAR(std::reduce(categories.begin(), categories.end()),
                found.traced_step_ms, 1e-6);
  }
}

TEST_P(ColdStartOf, IsNoHabitOfTheProgram) {
  EXPECT_EQ(Of(Slow("cudaFree", 20'000), 3).findings[0].cause,
            Cause::kHiddenSyncs);
  EXPECT_FALSE(Of(Slow("cudaMalloc", 20'000), 3).warm);
  EXPECT_FALSE(
      Of([](TestProgram& p) { p.SlowKernel("new", 0, 20'000); }, 3).warm);
}

TEST_P(ColdStartOf, IsNoWaitForTheCardAndNoHostWork) {
  EXPECT_FALSE(Of([](TestProgram& p) {
                 p.Kernel(1, 500'000);
                 p.Free();
               }).warm);
  EXPECT_FALSE(Of(Slow("cudaDeviceSynchronize", 500'000)).warm);
  EXPECT_EQ(Of([](TestProgram& p) { p.Work(500'000); }).findings[0].cause,
            Cause::kHostWork);
}

TEST_P(ColdStartOf, IsAnyCallInWhichTheProfilerSawALoad) {
  Timeline timeline = TraceWith(
      [](TestProgram& p) { p.SlowKernel("kernel", 0, 4000); }, 1, GetParam());
  EXPECT_FALSE(Diagnose(timeline).warm);
  timeline.module_loads = {timeline.calls[1]};
  const Diagnosis found = Diagnose(timeline);
  ASSERT_EQ(found.findings[0].cause, Cause::kColdStart);
  EXPECT_NEAR(found.findings[0].evidence.ms, 3, 0.02);
  EXPECT_EQ(timeline.names[found.findings[0].evidence.example],
            "cudaLaunchKernel");
}

// The kernel "conv" of 1 ms, after `prepare`, in an operator or in none.
void Convolve(TestProgram& p, bool in_operator, const Calls& prepare) {
  const auto body = [&] {
    prepare(p);
    p.SlowKernel("conv", 1000, 0);
  };
  if (in_operator) {
    p.Within(HostRange::Kind::kOperator, "aten::conv2d", "", body);
  } else {
    body();
  }
}

// Three steps with a convolution, the first `times` of which call `prepare`.
Timeline TraceOfConvolutions(bool in_operator, const Calls& prepare, int times,
                             bool marked) {
  return TraceWith(
      [&](TestProgram& p) {
        Convolve(p, in_operator, [&](TestProgram&) {
          if (times-- > 0) prepare(p);
        });
      },
      3, marked);
}

void Time(TestProgram& p, const char* kernel) {
  p.Record(1);
  p.SlowKernel(kernel, 4000, 0);
  p.SyncEvent(p.Record(1));
}

void Search(TestProgram& p) {
  for (const char* candidate : {"fft", "conv", "winograd"}) {
    p.Work(30'000);
    p.SlowKernel(candidate, 4000, 0);
    p.SyncDevice();
    Time(p, candidate);
  }
}

// Its two candidates have a kernel in common, as cuDNN's often do.
void SearchWithTransposes(TestProgram& p) {
  p.Work(400'000);
  for (const char* candidate : {"fft", "conv"}) {
    for (const bool timed : {false, true}) {
      if (timed) p.Record(1);
      p.SlowKernel("transpose", 100, 0);
      p.SlowKernel(candidate, 4000, 0);
      timed ? p.SyncEvent(p.Record(1)) : p.SyncDevice();
    }
  }
}

void Compile(TestProgram& p) { p.Work(400'000); }

void LoadAndAllocate(TestProgram& p) {
  p.Work(400'000);
  p.Allocate();
}

TEST_P(ColdStartOf, IsWhatOnlyAFirstUseTakes) {
  for (const bool in_operator : {true, false}) {
    const Diagnosis warm =
        Diagnose(TraceOfConvolutions(in_operator, {}, 0, GetParam()));
    for (const auto prepare :
         {Compile, LoadAndAllocate, Search, SearchWithTransposes}) {
      const Diagnosis found =
          Diagnose(TraceOfConvolutions(in_operator, prepare, 1, GetParam()));
      ASSERT_EQ(found.findings.size(), 1 + warm.findings.size());
      EXPECT_EQ(found.findings[0].cause, Cause::kColdStart);
      EXPECT_EQ(found.findings[1].cause, warm.findings[0].cause);
      EXPECT_NEAR(found.step_ms, warm.step_ms, 0.1);
      EXPECT_NEAR(found.what_if.at("graph").ms, warm.what_if.at("graph").ms,
                  0.1);
    }
  }
}

TEST_P(ColdStartOf, IsNotWhatEveryUseTakes) {
  for (const bool in_operator : {true, false}) {
    const Diagnosis found =
        Diagnose(TraceOfConvolutions(in_operator, Compile, 3, GetParam()));
    EXPECT_FALSE(found.warm);
    EXPECT_EQ(found.findings[0].cause, Cause::kHostWork);
  }
}

TEST_P(ColdStartOf, IsNotASlowFirstBatchOrAProgramThatTimesItself) {
  const Calls load = [](TestProgram& p) {
    p.Within(HostRange::Kind::kDataLoader, "next", "", [&] { Compile(p); });
  };
  EXPECT_FALSE(Diagnose(TraceOfConvolutions(false, load, 1, GetParam())).warm);
  EXPECT_FALSE(Of([](TestProgram& p) { Time(p, "kernel"); }, 2).warm);
}

TEST_P(ColdStartOf, LeavesTheHostWorkOfEveryStep) {
  int uses = 0;
  const Diagnosis found = Of(
      [&](TestProgram& p) {
        p.Work(20'000);
        Convolve(p, true, [&](TestProgram&) {
          if (uses++ == 0) Search(p);
        });
      },
      3);
  ASSERT_EQ(found.findings[0].cause, Cause::kColdStart);
  ASSERT_EQ(found.findings[1].cause, Cause::kHostWork);
  EXPECT_NEAR(found.findings[1].evidence.ms, GetParam() ? 20 : 60, 0.5);
}

TEST(ColdStart, NeedsALoadOrASearchInASingleStep) {
  const auto single_step = [](const Calls& prepare) {
    return TraceWith([&](TestProgram& p) { Convolve(p, true, prepare); }, 1,
                     /*marked=*/false);
  };
  Timeline slow = single_step(Compile);
  EXPECT_EQ(Diagnose(slow).findings[0].cause, Cause::kHostWork);
  slow.module_loads = {{slow.ranges[0].end_ns - 50'000, slow.ranges[0].end_ns}};
  for (const Timeline& timeline : {slow, single_step(Search)}) {
    const Diagnosis found = Diagnose(timeline);
    ASSERT_EQ(found.findings[0].cause, Cause::kColdStart);
    EXPECT_EQ(timeline.names[found.findings[0].evidence.in_operator],
              "aten::conv2d");
    EXPECT_NEAR(found.step_ms, 7, 0.1);
  }
}

TEST(ColdStart, IsNoSearchThatEveryStepRepeats) {
  EXPECT_FALSE(
      Diagnose(TraceOfConvolutions(true, Search, 3, /*marked=*/true)).warm);
}

INSTANTIATE_TEST_SUITE_P(StepsMarked, ColdStartOf, testing::Bool());

TEST(ColdStart, TakesTheWholeStepIfWarmOnesFollow) {
  const Diagnosis found = Diagnose(TraceWith(
      [](TestProgram& p) {
        p.SlowCall("cudaFree", 200'000);
        p.Kernel(1, 70'000);  // A search for the best algorithm.
      },
      1, /*marked=*/true));
  EXPECT_NEAR(found.traced_step_ms, 92, 0.1);
  EXPECT_NEAR(found.breakdown[Category::kColdStart], 90, 0.1);
  EXPECT_NEAR(found.step_ms, 2, 0.05);
}

}  // namespace
}  // namespace streamlab::diagnosis
