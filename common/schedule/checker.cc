#include "common/schedule/checker.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "common/schedule/check/step.h"
#include "common/schedule/check/step_checker.h"
#include "common/schedule/happens_before.h"
#include "common/schedule/lowering.h"
#include "common/schedule/stretches.h"

namespace streamlab {
namespace {

// WrittenElements is the set of elements that some operations write.
class WrittenElements {
 public:
  WrittenElements(const Schedule& schedule, const Stretches& stretches)
      : stretches_(stretches), buffers_(schedule.buffers().size()) {}

  void Add(const Operation& op) {
    for (const Range& range : op.work.writes) {
      std::map<int64_t, int64_t>& ends = buffers_[range.buffer];
      for (const Range& stretch : stretches_.Of(range)) {
        auto next = ends.upper_bound(stretch.offset);
        const auto run =
            next != ends.begin() && std::prev(next)->second >= stretch.offset
                ? std::prev(next)
                : ends.emplace_hint(next, stretch.offset, 0);
        run->second = std::max(run->second, stretch.end());
        for (; next != ends.end() && next->first <= run->second;
             next = ends.erase(next)) {
          run->second = std::max(run->second, next->second);
        }
      }
    }
  }

  // Returns the first element of `range` that is not in the set.
  std::optional<int64_t> FirstMissing(const Range& range) const {
    const std::map<int64_t, int64_t>& ends = buffers_[range.buffer];
    for (const Range& stretch : stretches_.Of(range)) {
      const auto next = ends.upper_bound(stretch.offset);
      const int64_t end = next == ends.begin() ? 0 : std::prev(next)->second;
      if (end < stretch.end()) return std::max(end, stretch.offset);
    }
    return std::nullopt;
  }

 private:
  const Stretches& stretches_;
  // For each buffer, this maps the start of each run of elements to its end.
  std::vector<std::map<int64_t, int64_t>> buffers_;
};

// A ProblemFinder has the step checker find a schedule's races. It adds what
// only a schedule promises: that all which is read or output has been written,
// and that the host waits for all work.
class ProblemFinder {
 public:
  ProblemFinder(const Schedule& schedule, int limit)
      : schedule_(schedule),
        limit_(limit),
        order_(schedule),
        stretches_(schedule),
        written_(schedule, stretches_) {}

  std::vector<Problem> Run() {
    check::StepChecker checker;
    Lower(schedule_, [&](const check::Step& step) {
      if (Full()) return;
      const std::vector<check::Fault> races = checker.Add(step);
      if (step.kind == check::Step::Kind::kWork) Visit(step, races);
    });
    for (int index = 0; index < std::ssize(schedule_.buffers()); ++index) {
      const Buffer& buffer = schedule_.buffers()[index];
      if (buffer.role != Role::kOutput) continue;
      if (const auto first = written_.FirstMissing({index, 0, buffer.count})) {
        Report({.kind = Problem::Kind::kUnwrittenOutput,
                .range = {index, *first}});
      }
    }
    if (!problems_.empty()) ExtendRanges();
    return problems_;
  }

 private:
  // An operation's problems are listed by access, and then by element. At one
  // element they are listed by cause, then by stream, and then latest first.
  enum class Cause { kWrite, kNoWrite, kRead, kAtomic };
  using SortKey = std::tuple<int, int64_t, Cause, int, int>;

  void Visit(const check::Step& step, const std::vector<check::Fault>& races) {
    using Mode = check::Access::Mode;
    const int op = step.id;
    std::map<SortKey, Problem> found;
    for (const check::Fault& race : races) {
      CHECK(race.kind == check::Fault::Kind::kRace);
      const int64_t first = race.byte / ElementBytes(race.buffer);
      const Cause cause = race.other_mode == Mode::kWrite  ? Cause::kWrite
                          : race.other_mode == Mode::kRead ? Cause::kRead
                                                           : Cause::kAtomic;
      const int stream = schedule_.operations()[race.other].stream_index();
      found[{race.access, first, cause, stream, -race.other}] = {
          Problem::Kind::kRace, op, race.other, {race.buffer, first}};
    }
    // With no race, every earlier write of what it reads is ordered before it.
    std::optional<WrittenElements> ordered;
    for (int index = 0; index < std::ssize(step.accesses); ++index) {
      const auto& [bytes, mode] = step.accesses[index];
      if (mode == Mode::kWrite) continue;
      if (!races.empty() && !ordered) ordered.emplace(WrittenBefore(op));
      const WrittenElements& written = ordered ? *ordered : written_;
      if (const auto first = written.FirstMissing(ElementsOf(bytes))) {
        found[{index, *first, Cause::kNoWrite, 0, 0}] = {
            Problem::Kind::kUnwrittenRead, op, -1, {bytes.buffer, *first}};
      }
    }
    std::set<int> others;
    for (const auto& [key, problem] : found) {
      if (Full()) break;
      if (others.insert(problem.other).second) Report(problem);
    }
    if (!order_.Joined(op)) {
      Report({.kind = Problem::Kind::kUnjoined, .operation = op});
    }
    written_.Add(schedule_.operations()[op]);
  }

  WrittenElements WrittenBefore(int op) const {
    WrittenElements written(schedule_, stretches_);
    for (int earlier = 0; earlier < op; ++earlier) {
      const Operation& other = schedule_.operations()[earlier];
      if (other.is_work() && order_.Ordered(earlier, op)) written.Add(other);
    }
    return written;
  }

  // Each problem's range has only its start so far. This extends it to the next
  // place where any range starts or ends, since all those elements fare alike.
  void ExtendRanges() {
    std::map<int, std::vector<int64_t>> cuts;
    for (const Problem& problem : problems_) {
      const int buffer = problem.range.buffer;
      if (buffer >= 0) cuts[buffer] = {};
    }
    const auto cut = [&](const Range& range) {
      const auto places = cuts.find(range.buffer);
      if (places == cuts.end()) return;
      for (const Range& stretch : stretches_.Of(range)) {
        places->second.insert(places->second.end(),
                              {stretch.offset, stretch.end()});
      }
    };
    for (const Operation& op : schedule_.operations()) {
      for (const std::vector<Range>* ranges : op.work.ranges()) {
        std::ranges::for_each(*ranges, cut);
      }
    }
    for (auto& [buffer, places] : cuts) {
      cut({buffer, 0, schedule_.buffers()[buffer].count});
      std::ranges::sort(places);
    }
    for (Problem& problem : problems_) {
      Range& range = problem.range;
      if (range.buffer < 0) continue;
      range.count =
          *std::ranges::upper_bound(cuts[range.buffer], range.offset) -
          range.offset;
    }
  }

  int64_t ElementBytes(int buffer) const {
    return SizeOf(schedule_.buffers()[buffer].type);
  }

  Range ElementsOf(const Range& bytes) const {
    const int64_t size = ElementBytes(bytes.buffer);
    return {bytes.buffer, bytes.offset / size, bytes.count / size,
            bytes.width / size, bytes.pitch / size};
  }

  void Report(const Problem& problem) {
    if (!Full()) problems_.push_back(problem);
  }

  bool Full() const { return std::ssize(problems_) >= limit_; }

  const Schedule& schedule_;
  const int limit_;
  const HappensBefore order_;
  const Stretches stretches_;
  WrittenElements written_;  // It has the writes of the operations so far.
  std::vector<Problem> problems_;
};

}  // namespace

std::vector<Problem> Check(const Schedule& schedule, int limit) {
  return ProblemFinder(schedule, limit).Run();
}

std::string Describe(const Schedule& schedule, const Problem& problem) {
  switch (problem.kind) {
    case Problem::Kind::kRace:
      return absl::StrCat("race on ", schedule.Describe(problem.range),
                          ": nothing orders ", schedule.Describe(problem.other),
                          " before ", schedule.Describe(problem.operation));
    case Problem::Kind::kUnwrittenRead:
      return absl::StrCat(schedule.Describe(problem.range),
                          " may be unwritten when read by ",
                          schedule.Describe(problem.operation));
    case Problem::Kind::kUnjoined:
      return "the host never waits for " + schedule.Describe(problem.operation);
    case Problem::Kind::kUnwrittenOutput:
      break;
  }
  return "nothing writes the output " + schedule.Describe(problem.range);
}

}  // namespace streamlab
