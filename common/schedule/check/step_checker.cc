#include "common/schedule/check/step_checker.h"

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <vector>

#include "absl/log/check.h"
#include "common/schedule/check/clocks.h"
#include "common/schedule/check/history.h"
#include "common/schedule/check/step.h"
#include "common/schedule/range.h"

namespace streamlab::check {
namespace {

bool Covers(const Clock& clock, const Clock& other) {
  for (size_t lane = 0; lane < other.size(); ++lane) {
    if (CountOf(clock, lane) < other[lane]) return false;
  }
  return true;
}

}  // namespace

std::vector<Fault> StepChecker::Add(const Step& step) {
  const int lane = clocks_.Advance(step);
  std::vector<Fault> faults;
  if (step.kind == Step::Kind::kWork) {
    for (int index = 0; index < std::ssize(step.accesses); ++index) {
      Use(step, lane, index, faults);
    }
  } else if (step.kind == Step::Kind::kAllocate) {
    Allocation& allocation = AllocationOf(step.buffer);
    CHECK(!allocation.is_live)
        << "buffer " << step.buffer << " is allocated twice";
    allocation = {
        .is_live = true, .id = step.id, .clock = clocks_.of_lane(lane)};
  } else if (step.kind == Step::Kind::kFree) {
    Free(step.buffer, clocks_.of_lane(lane), faults);
  }
  return faults;
}

StepChecker::Allocation& StepChecker::AllocationOf(int buffer) {
  CHECK_GE(buffer, 0) << "buffers are numbered from 0";
  if (std::ssize(allocations_) <= buffer) allocations_.resize(buffer + 1);
  return allocations_[buffer];
}

void StepChecker::Use(const Step& step, int lane, int index,
                      std::vector<Fault>& faults) {
  const Range& bytes = step.accesses[index].bytes;
  const Access::Mode mode = step.accesses[index].mode;
  const Clock& clock = clocks_.of_lane(lane);
  Allocation& allocation = AllocationOf(bytes.buffer);
  if (!allocation.is_live) {
    faults.push_back({Fault::Kind::kUnallocated, bytes.buffer, index});
    return;
  }
  if (!Covers(clock, allocation.clock)) {
    faults.push_back(
        {Fault::Kind::kUsedEarly, bytes.buffer, index, allocation.id});
  }
  Uses* own = nullptr;
  for (Uses& uses : allocation.uses) {
    if (uses.mode == mode) {
      if (uses.lane == lane && uses.history.pitch() == bytes.pitch) own = &uses;
      if (mode != Access::Mode::kWrite) continue;
    }
    const int ended = CountOf(clock, uses.lane);
    uses.history.Find(
        bytes, ended, step.rank,
        [&](const History::Entry& other, int64_t byte) {
          faults.push_back({other.count > ended ? Fault::Kind::kRace
                                                : Fault::Kind::kReordered,
                            bytes.buffer, index, other.id, uses.mode, byte});
        });
  }
  if (own == nullptr) {
    own = &allocation.uses.emplace_back(Uses{lane, mode, History(bytes.pitch)});
  }
  own->history.Add({bytes, step.id, step.rank, clock[lane]});
}

void StepChecker::Free(int buffer, const Clock& clock,
                       std::vector<Fault>& faults) {
  Allocation& allocation = AllocationOf(buffer);
  if (!allocation.is_live) {
    faults.push_back({Fault::Kind::kUnallocated, buffer});
  }
  const Range whole = {.buffer = buffer,
                       .count = std::numeric_limits<int64_t>::max()};
  for (const Uses& uses : allocation.uses) {
    uses.history.Find(whole, CountOf(clock, uses.lane),
                      std::numeric_limits<int>::max(),
                      [&](const History::Entry& other, int64_t byte) {
                        faults.push_back({Fault::Kind::kFreedEarly, buffer, -1,
                                          other.id, uses.mode, byte});
                      });
  }
  allocation = {};
}

}  // namespace streamlab::check
