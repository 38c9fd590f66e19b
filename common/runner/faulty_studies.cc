// An experiment for runner_test, whose variants go wrong in every way.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <string>

#include "common/harness/study.h"

namespace streamlab {
namespace {

// Copies x to y, from position `first`. A `fault` strikes at the given run of
// each schedule, counted from 1, and only at full size.
Schedule Copier(int64_t count, const std::string& fault, int at_run,
                int64_t first) {
  Schedule s;
  const Range x = s.Input("x", Space::kDevice, count, {.first = first * count});
  const Range y =
      s.Output("y", Space::kDevice, count, {.first = first * count});
  const StreamId stream = s.AddStream();
  const auto runs = std::make_shared<int>(0);
  const Kernel copy = {.name = "faulty",
                       .reads = {x},
                       .writes = {y},
                       .reference = [=](const KernelArguments& a) {
                         const bool strikes = ++*runs == at_run && count > 10;
                         if (strikes && fault == "crash") raise(SIGKILL);
                         while (strikes && fault == "hang") pause();
                         // One of two workers at count=60, for run_folder_test.
                         if (const char* sign = std::getenv("STALL");
                             sign != nullptr && count == 30 && *runs == 3) {
                           std::ofstream(sign, std::ios::app) << 'x';
                           const auto go_on = std::string(sign) + ".over";
                           while (access(go_on.c_str(), F_OK) != 0) {
                             usleep(1000);
                           }
                         }
                         if (!strikes || fault != "lazy") {
                           std::copy_n(a.reads[0], count, a.writes[0]);
                         }
                         if (fault == "wrong") a.writes[0][1] += 1;
                       }};
  s.Launch(stream, copy);
  if (fault == "race") s.Launch(s.AddStream(), copy);
  if (fault == "huge" && count > 10) {
    s.Scratch("huge", Space::kDevice, int64_t{1} << 45);
  }
  s.HostWait(stream);
  return s;
}

int64_t Count(const Point& point) {
  return point.small() ? 4 : point.Int("count");
}

void DefineSound(Point& point) {
  if (point.Text("processor") == "cpu") point.RunOn(Processor::kCpu);
  const int64_t count = Count(point);
  Floor& floor = point.AddFloor(Floor::Resource::kMemory, 8 * count);
  floor.Try(Copier, count, "", 0, 0);
  point.Add("base", Copier, count, "", 0, 0);
  point.Add("twin", Copier, count, "", 0, 0).WithFloor(floor);
  point.AddWorkers("threads", WorkerKind::kThreads, 2, Copier, count / 2, "",
                   0);
  point.AddWorkers("processes", WorkerKind::kProcesses, 2, Copier, count / 2,
                   "", 0);
}

void DefineBroken(Point& point) {
  point.RunOn(Processor::kCpu);
  const int64_t count = Count(point);
  point.Add("base", Copier, count, "", 0, 0);
  // Run 1 warms, run 2 is verified, and run 5 is among the samples.
  for (const char* fault : {"wrong", "race", "lazy", "huge", "hang"}) {
    point.Add(fault, Copier, count, fault, 2, 0);
  }
  point.Add("crash", Copier, count, "crash", 5, 0);
  point.AddWorkers("too_few", WorkerKind::kThreads, 1, Copier, count / 2, "",
                   0);
  for (const WorkerKind kind : {WorkerKind::kThreads, WorkerKind::kProcesses}) {
    for (const std::string fault : {"crash", "hang"}) {
      point
          .AddWorkers(fault + "_in_" + std::string(ToString(kind)), kind, 2,
                      Copier, count / 2, fault, 5)
          .WithWorkerTimeout(2000);
    }
  }
  point.Add("last", Copier, count, "", 0, 0);
}

// Reports what its process was started with, and what was measured before it.
void DefineEnvironmentReport(Point& point) {
  point.RunOn(Processor::kCpu);
  point.SetEnvironment("WITNESS", std::to_string(point.Int("count")));
  point.Add("base", Copier, 4, "", 0, 0)
      .WithProbe("y", [](absl::Span<const float> y) {
        return Observation{{{"probed", y.size()}}, {{3, "K", 1, 2}}};
      });
  point.AfterTiming([](const Outcome& outcome) {
    Case& result = *outcome.Find("base");
    result.labels["variable"] = std::getenv("WITNESS");
    result.metrics["process"] = getpid();
  });
  point.AfterTiming([](const Outcome& outcome) {
    outcome.Find("base")->metrics["calibration_cases"] =
        static_cast<double>(outcome.calibration.size());
  });
}

void DefineDemonstration(Point& point) {
  point.RunOn(Processor::kCpu);
  point.Add("base", Copier, Count(point), "", 0, 0);
  point.Add("racy", Copier, Count(point), "race", 0, 0).AsDemonstration();
  point.Add("lazy", Copier, Count(point), "lazy", 2, 0).AsDemonstration();
}

// Its point is on a card that isn't there.
void DefineMixed(Point& point) {
  point.Add("base", Copier, Count(point), "", 0, 0);
  point.Add("on_cpu", Copier, Count(point), "", 0, 0).OnCpu();
  point.Add("sometimes", Copier, Count(point), "lazy", 3, 0)
      .OnCpu()
      .AsDemonstration(4);
  for (const auto& [name, error] :
       {std::pair("lacking", absl::UnimplementedError("no such thing")),
        std::pair("failing", absl::InternalError("it broke"))}) {
    const auto job = [error](const NamedBuffers&) -> PlainJob {
      return [error](PlainRun& run) { run.Require(error); };
    };
    point.AddPlain(name, job).OnCpu();
    point.AddPlain(std::string(name) + "_shown", job).OnCpu().AsDemonstration();
  }
}

// Its floor never fits, and one variant runs out of memory while it is timed.
void DefineOutOfMemory(Point& point) {
  point.RunOn(Processor::kCpu);
  constexpr int64_t kValues = 20;
  Floor& floor = point.AddFloor(Floor::Resource::kMemory, 8 * kValues);
  floor.Try(Copier, kValues, "huge", 0, 0);
  point.Add("base", Copier, kValues, "", 0, 0).WithFloor(floor);
  const auto job = [](int room_for, const NamedBuffers& buffers) -> PlainJob {
    return [=](PlainRun& run) mutable {
      std::copy_n(buffers.at("x"), kValues, buffers.at("y"));
      run.Report("reported", 7);
      if (--room_for < 0) run.Require(absl::ResourceExhaustedError("no room"));
    };
  };
  point.AddPlain("plain", job, 1'000'000);
  point.AddPlain("runs_out", job, 5);
  point.AddPeer("torch_absent");
}

// Its first `times` measurements are disturbed. One variant fails with a path.
void DefineDisturbed(Point& point) {
  point.RunOn(Processor::kCpu);
  point.Add("base", Copier, 4, "", 0, 0);
  point.AddPlain("failing", [](const NamedBuffers&) -> PlainJob {
    return [](PlainRun& run) {
      run.Require(absl::InternalError("no file\n/home/kim/weights"));
    };
  });
  point.AfterTiming([times = point.Int("times")](const Outcome& outcome) {
    static int measurements = 0;
    Case& result = *outcome.Find("base");
    result.metrics["measurement"] = ++measurements;
    if (measurements <= times) result.labels["disturbed"] = "it was hot";
  });
}

STREAMLAB_STUDY({.name = "unsteady",
                 .baseline = "base",
                 .axes = {{.name = "times", .min = 0, .max = 9, .quick = {0}}},
                 .define = DefineDisturbed});

STREAMLAB_STUDY({.name = "cramped",
                 .baseline = "base",
                 .axes = {{.name = "layout", .choices = {"NCHW"}}},
                 .define = DefineOutOfMemory});

const Axis kCount = {.name = "count", .max = 1000, .quick = {100, 200}};

STREAMLAB_STUDY({.name = "sound",
                 .baseline = "base",
                 .axes = {{.name = "processor", .choices = {"cpu", "gpu"}},
                          kCount},
                 .define = DefineSound});

STREAMLAB_STUDY({.name = "witness",
                 .baseline = "base",
                 .axes = {kCount},
                 .calibrated_by = "yardstick",
                 .define = DefineEnvironmentReport});

STREAMLAB_STUDY({.name = "yardstick",
                 .baseline = "base",
                 .axes = {kCount},
                 .define = DefineEnvironmentReport});

STREAMLAB_STUDY({.name = "demonstration",
                 .baseline = "base",
                 .axes = {kCount},
                 .define = DefineDemonstration});

STREAMLAB_STUDY({.name = "mixed",
                 .baseline = "base",
                 .axes = {kCount},
                 .define = DefineMixed});

STREAMLAB_STUDY({.name = "broken",
                 .baseline = "base",
                 .axes = {kCount},
                 .define = DefineBroken});

}  // namespace
}  // namespace streamlab
