#include "common/schedule/lowering.h"

#include <cstdint>
#include <iterator>
#include <vector>

#include "absl/functional/function_ref.h"
#include "common/schedule/check/step.h"
#include "common/schedule/schedule.h"

namespace streamlab {
namespace {

void AddAccesses(const Schedule& schedule, const std::vector<Range>& ranges,
                 check::Access::Mode mode, check::Step& step) {
  for (const Range& range : ranges) {
    const Buffer& buffer = schedule.buffers()[range.buffer];
    if (range.count == 0 || buffer.role == Role::kInput) continue;
    const int64_t size = SizeOf(buffer.type);
    step.accesses.push_back(
        {{range.buffer, range.offset * size, range.count * size,
          range.width * size, range.pitch * size},
         mode});
  }
}

}  // namespace

void Lower(const Schedule& schedule,
           absl::FunctionRef<void(const check::Step&)> take) {
  using Mode = check::Access::Mode;
  using enum check::Step::Kind;
  for (int buffer = 0; buffer < std::ssize(schedule.buffers()); ++buffer) {
    take({.kind = kAllocate, .id = -1, .buffer = buffer});
  }
  check::Step work;  // It is reused, to keep the memory of its accesses.
  for (int id = 0; id < std::ssize(schedule.operations()); ++id) {
    const Operation& op = schedule.operations()[id];
    const int stream = op.stream_index();
    int event = op.event_index();
    switch (op.kind) {
      case Operation::Kind::kCopy:
      case Operation::Kind::kLaunch:
        work.id = id;
        work.stream = stream;
        work.accesses.clear();
        AddAccesses(schedule, op.work.reads, Mode::kRead, work);
        AddAccesses(schedule, op.work.atomics, Mode::kAtomic, work);
        AddAccesses(schedule, op.work.writes, Mode::kWrite, work);
        take(work);
        break;
      case Operation::Kind::kRecord:
        take({.kind = kRecord, .id = id, .stream = stream, .event = event});
        break;
      case Operation::Kind::kWait:
        take({.kind = kWait, .id = id, .stream = stream, .event = event});
        break;
      case Operation::Kind::kHostWait:
        if (op.event == EventId::kNone) {
          event = schedule.event_count();  // No operation uses this one.
          take({.kind = kRecord, .id = id, .stream = stream, .event = event});
        }
        take({.kind = kWait, .id = id, .event = event});
        break;
      case Operation::Kind::kPause:
        break;
    }
  }
}

}  // namespace streamlab
