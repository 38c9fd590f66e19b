#include "common/plan/parallelize.h"

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "common/base/status_macros.h"
#include "common/plan/planner.h"
#include "common/schedule/checker.h"
#include "common/schedule/stretches.h"

namespace streamlab {
namespace {

SimulatedTask::Kind EngineOf(const Schedule& schedule, const Operation& op) {
  if (op.kind != Operation::Kind::kCopy) return SimulatedTask::Kind::kKernel;
  const auto on_device = [&](const std::vector<Range>& ranges) {
    return schedule.buffers()[ranges[0].buffer].space == Space::kDevice;
  };
  if (on_device(op.work.reads) == on_device(op.work.writes)) {
    return SimulatedTask::Kind::kKernel;
  }
  return on_device(op.work.writes) ? SimulatedTask::Kind::kUpload
                                   : SimulatedTask::Kind::kDownload;
}

plan::Task ToTask(const Schedule& schedule, const Stretches& stretches,
                  const Operation& op, const KernelCost& cost) {
  plan::Task task = {.name = op.work.name,
                     .kind = EngineOf(schedule, op),
                     .alone_ns = cost.ms * 1e6,
                     .share = cost.share};
  // Atomic accesses count as writes, so they keep their order.
  for (const std::vector<Range>* ranges : op.work.ranges()) {
    for (const Range& range : *ranges) {
      const int64_t size = SizeOf(schedule.buffers()[range.buffer].type);
      for (const Range& stretch : stretches.Of(range)) {
        task.accesses.push_back({range.buffer, stretch.offset * size,
                                 stretch.end() * size,
                                 ranges != &op.work.reads});
      }
    }
  }
  return task;
}

Schedule Issue(const Schedule& serial,
               const std::vector<const Operation*>& work,
               const plan::Plan& plan) {
  Schedule parallel = serial.WithoutStreams();
  std::vector<StreamId> streams;
  streams.reserve(plan.streams);
  for (int stream = 0; stream < plan.streams; ++stream) {
    streams.push_back(parallel.AddStream(stream == plan.high_priority_stream
                                             ? Priority::kHigh
                                             : Priority::kOrdinary));
  }
  std::vector<bool> awaited(plan.steps.size());
  for (const plan::Step& step : plan.steps) {
    for (const int source : step.waits) awaited[source] = true;
  }
  std::vector<EventId> ends;
  for (const plan::Step& step : plan.steps) {
    const Operation& op = *work[step.task];
    const StreamId stream = streams[step.stream];
    for (const int source : step.waits) {
      parallel.Wait(stream, ends[source], op.where);
    }
    if (op.kind == Operation::Kind::kCopy) {
      parallel.Copy(stream, op.work.reads[0], op.work.writes[0], op.where);
    } else {
      parallel.Launch(stream, op.work, op.where);
    }
    ends.push_back(awaited[ends.size()] ? parallel.Record(stream, op.where)
                                        : EventId::kNone);
  }
  for (const StreamId stream : streams) parallel.HostWait(stream);
  return parallel;
}

}  // namespace

absl::StatusOr<Schedule> Parallelize(
    const Schedule& serial,
    const std::function<KernelCost(const Kernel&)>& cost, int max_streams) {
  for (const Problem& problem : Check(serial, /*limit=*/1)) {
    return absl::InvalidArgumentError(Describe(serial, problem));
  }
  plan::Program program;
  for (const Buffer& buffer : serial.buffers()) {
    program.regions.push_back({.bytes = buffer.bytes()});
  }
  const Stretches stretches(serial);
  std::vector<const Operation*> work;
  for (int index = 0; index < std::ssize(serial.operations()); ++index) {
    const Operation& op = serial.operations()[index];
    if (op.on_host || op.kind == Operation::Kind::kPause) {
      return absl::InvalidArgumentError(
          "the host's own work can't be planned: " + serial.Describe(index));
    }
    if (!op.is_work()) continue;
    work.push_back(&op);
    program.tasks.push_back(ToTask(serial, stretches, op, cost(op.work)));
  }
  ASSIGN_OR_RETURN(const plan::Plans plans,
                   plan::MakePlans(program, {.streams = max_streams}));
  return Issue(serial, work,
               plans.parallel.empty() ? plans.serial : plans.parallel.front());
}

}  // namespace streamlab
