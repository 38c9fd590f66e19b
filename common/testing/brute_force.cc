#include "common/testing/brute_force.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <limits>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "common/schedule/check/step.h"
#include "common/schedule/check/step_checker.h"
#include "common/schedule/checker.h"
#include "common/schedule/happens_before.h"

namespace streamlab {
namespace {

using Kind = Operation::Kind;
using Finding = std::tuple<Problem::Kind, int, int>;

// Returns whether CUDA's rules directly put `first` before the later `second`.
bool HasEdge(const std::vector<Operation>& ops, size_t first, size_t second) {
  const Operation& a = ops[first];
  const Operation& b = ops[second];
  const bool same_stream = a.stream != StreamId::kNone && a.stream == b.stream;
  const bool signals = a.kind == Kind::kRecord && a.event == b.event;
  return a.kind == Kind::kHostWait || same_stream || signals;
}

bool HasEdge(const std::vector<check::Step>& steps, size_t first,
             size_t second) {
  const check::Step& a = steps[first];
  const check::Step& b = steps[second];
  if (a.stream == check::kNoStream ? a.thread == b.thread
                                   : a.stream == b.stream) {
    return true;
  }
  const auto signals = [&](const check::Step& step) {
    return step.kind == check::Step::Kind::kRecord &&
           b.kind == check::Step::Kind::kWait && step.event == b.event;
  };
  return signals(a) && std::none_of(&a + 1, &b, signals);
}

// Element [b][a] of the result tells whether a path leads from a to b.
template <typename Node>
std::vector<std::vector<char>> FindPaths(const std::vector<Node>& ops) {
  std::vector<std::vector<char>> reached(ops.size(),
                                         std::vector<char>(ops.size()));
  for (size_t b = 0; b < ops.size(); ++b) {
    for (size_t a = b; a-- > 0;) {
      if (reached[b][a] || !HasEdge(ops, a, b)) continue;
      reached[b][a] = true;
      for (size_t c = 0; c < a; ++c) {
        if (reached[a][c]) reached[b][c] = true;
      }
    }
  }
  return reached;
}

// Returns every row of each range, as consecutive elements.
std::vector<Range> Rows(const std::vector<Range>& ranges) {
  std::vector<Range> rows;
  for (const Range& range : ranges) {
    if (range.pitch == 0) rows.push_back(range);
    for (int64_t row = 0; range.pitch > 0 && row * range.width < range.count;
         ++row) {
      rows.push_back(
          {range.buffer, range.offset + row * range.pitch, range.width});
    }
  }
  return rows;
}

// Returns the first place that two lists of rows share, in the lists' order.
std::optional<int64_t> Overlap(const std::vector<Range>& some,
                               const std::vector<Range>& others) {
  for (const Range& a : some) {
    for (const Range& b : others) {
      const int64_t first = std::max(a.offset, b.offset);
      if (a.buffer == b.buffer && first < std::min(a.end(), b.end())) {
        return first;
      }
    }
  }
  return std::nullopt;
}

// Returns whether what `a` changes conflicts with what `b` does.
bool Disturbs(const Kernel& a, const Kernel& b) {
  return Overlap(a.writes, b.writes) || Overlap(a.writes, b.reads) ||
         Overlap(a.writes, b.atomics) || Overlap(a.atomics, b.reads);
}

bool Covered(const Range& range, const std::vector<Range>& writes) {
  for (int64_t next = range.offset; next < range.end();) {
    const auto write = std::ranges::find_if(writes, [&](const Range& w) {
      return w.buffer == range.buffer && w.offset <= next && next < w.end();
    });
    if (write == writes.end()) return false;
    next = write->end();
  }
  return true;
}

struct BruteForceResult {
  std::vector<Finding> findings;
  int64_t unordered_pairs = 0;
};

BruteForceResult BruteForce(const Schedule& schedule) {
  std::vector<Operation> ops = schedule.operations();
  for (Operation& op : ops) {
    op.work = {.reads = Rows(op.work.reads),
               .writes = Rows(op.work.writes),
               .atomics = Rows(op.work.atomics)};
  }
  const std::vector<std::vector<char>> reached = FindPaths(ops);
  BruteForceResult verdict;
  std::vector<Range> all_writes;
  for (int b = 0; b < std::ssize(ops); ++b) {
    if (!ops[b].is_work()) continue;
    const Kernel& mine = ops[b].work;
    std::vector<Range> written;
    bool joined = false;
    for (int a = 0; a < std::ssize(ops); ++a) {
      const Kernel& theirs = ops[a].work;
      joined |= ops[a].kind == Kind::kHostWait && reached[a][b];
      if (a >= b || !ops[a].is_work()) continue;
      if (reached[b][a]) {
        written.insert(written.end(), theirs.writes.begin(),
                       theirs.writes.end());
        continue;
      }
      ++verdict.unordered_pairs;
      if (Disturbs(theirs, mine) || Disturbs(mine, theirs)) {
        verdict.findings.emplace_back(Problem::Kind::kRace, b, a);
      }
    }
    const auto is_unwritten = [&](const Range& read) {
      return schedule.buffers()[read.buffer].role != Role::kInput &&
             !Covered(read, written);
    };
    if (std::ranges::any_of(mine.reads, is_unwritten) ||
        std::ranges::any_of(mine.atomics, is_unwritten)) {
      verdict.findings.emplace_back(Problem::Kind::kUnwrittenRead, b, -1);
    }
    if (!joined) verdict.findings.emplace_back(Problem::Kind::kUnjoined, b, -1);
    all_writes.insert(all_writes.end(), mine.writes.begin(), mine.writes.end());
  }
  for (int index = 0; const Buffer& buffer : schedule.buffers()) {
    const Range whole = {.buffer = index++, .count = buffer.count};
    if (buffer.role == Role::kOutput && !Covered(whole, all_writes)) {
      verdict.findings.emplace_back(Problem::Kind::kUnwrittenOutput, -1, -1);
    }
  }
  return verdict;
}

// A step's finding is the index of the step, and then the fields of its fault.
using StepFinding = std::tuple<int, check::Fault::Kind, int, int, int,
                               check::Access::Mode, int64_t>;

StepFinding FindingOf(int step, const check::Fault& fault) {
  return {step,        fault.kind,       fault.buffer, fault.access,
          fault.other, fault.other_mode, fault.byte};
}

// Returns the step that allocated `buffer` as `step` finds it, or else -1.
int AllocationAt(const std::vector<check::Step>& steps, int step, int buffer) {
  while (--step >= 0) {
    if (steps[step].buffer != buffer) continue;
    if (steps[step].kind == check::Step::Kind::kAllocate) return step;
    if (steps[step].kind == check::Step::Kind::kFree) break;
  }
  return -1;
}

std::set<StepFinding> BruteForce(const std::vector<check::Step>& steps) {
  using enum check::Fault::Kind;
  const std::vector<std::vector<char>> reached = FindPaths(steps);
  std::set<StepFinding> findings;
  for (int b = 0; b < std::ssize(steps); ++b) {
    const auto add = [&](const check::Fault& fault) {
      findings.insert(FindingOf(b, fault));
    };
    if (steps[b].kind == check::Step::Kind::kFree) {
      const int buffer = steps[b].buffer;
      const int allocation = AllocationAt(steps, b, buffer);
      if (allocation < 0) add({kUnallocated, buffer});
      for (int a = allocation; allocation >= 0 && a < b; ++a) {
        for (const auto& [bytes, mode] : steps[a].accesses) {
          if (bytes.buffer != buffer || reached[b][a]) continue;
          add({kFreedEarly, buffer, -1, steps[a].id, mode, bytes.offset});
        }
      }
    }
    for (int index = 0; index < std::ssize(steps[b].accesses); ++index) {
      const check::Access& mine = steps[b].accesses[index];
      const int buffer = mine.bytes.buffer;
      const int allocation = AllocationAt(steps, b, buffer);
      if (allocation < 0) {
        add({kUnallocated, buffer, index});
        continue;
      }
      for (int a = 0; a < allocation; ++a) {
        if (steps[a].kind == check::Step::Kind::kWork &&
            reached[allocation][a] && !reached[b][a]) {
          add({kUsedEarly, buffer, index, steps[allocation].id});
        }
      }
      for (int a = allocation; a < b; ++a) {
        if (reached[b][a] && steps[a].rank <= steps[b].rank) continue;
        for (const auto& [bytes, mode] : steps[a].accesses) {
          const auto byte = Overlap(Rows({bytes}), Rows({mine.bytes}));
          if (byte &&
              (mode != mine.mode || mode == check::Access::Mode::kWrite)) {
            add({reached[b][a] ? kReordered : kRace, buffer, index, steps[a].id,
                 mode, *byte});
          }
        }
      }
    }
  }
  return findings;
}

}  // namespace

testing::AssertionResult CheckerAgreesWithBruteForce(const Schedule& schedule) {
  BruteForceResult expected = BruteForce(schedule);
  std::vector<Finding> found;
  for (const Problem& problem :
       Check(schedule, std::numeric_limits<int>::max())) {
    found.emplace_back(problem.kind, problem.operation, problem.other);
  }
  std::ranges::sort(found);
  std::ranges::sort(expected.findings);
  const int64_t pairs = HappensBefore(schedule).unordered_pairs();
  if (found == expected.findings && pairs == expected.unordered_pairs) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "the checker has " << found.size() << " problems and " << pairs
         << " unordered pairs; brute force has " << expected.findings.size()
         << " and " << expected.unordered_pairs;
}

testing::AssertionResult CheckerAgreesWithBruteForce(
    const std::vector<check::Step>& steps) {
  std::set<StepFinding> found;
  check::StepChecker checker;
  for (int step = 0; step < std::ssize(steps); ++step) {
    for (const check::Fault& fault : checker.Add(steps[step])) {
      found.insert(FindingOf(step, fault));
    }
  }
  const std::set<StepFinding> expected = BruteForce(steps);
  if (found == expected) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "the checker has " << testing::PrintToString(found)
         << "; brute force has " << testing::PrintToString(expected);
}

}  // namespace streamlab
