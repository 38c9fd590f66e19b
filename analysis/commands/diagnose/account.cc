#include "analysis/commands/diagnose/account.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <unordered_set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/base/format.h"
#include "common/base/short_paths.h"
#include "common/diagnosis/history/stages.h"

namespace streamlab::analysis {
namespace {

using diagnosis::Cause;
using diagnosis::Diagnosis;

// "1 stream", "2,048 kernels", or "2.5 copies" for an average.
std::string Counted(double count, std::string_view one, std::string_view many) {
  const std::string number = count >= 100
                                 ? FormatNumber(std::round(count))
                                 : absl::StrCat(std::round(count * 10) / 10);
  return absl::StrCat(number, " ", number == "1" ? one : many);
}

std::string Counted(int64_t count, std::string_view one,
                    std::string_view many) {
  return Counted(static_cast<double>(count), one, many);
}

TraceTotals CountTotals(const Timeline& timeline) {
  using enum DeviceOperation::Kind;
  const Period span = timeline.Span();
  const std::vector<int32_t> launches = FindLaunchCalls(timeline);
  TraceTotals totals = {
      .span_ms = static_cast<double>(span.length_ns()) / 1e6,
      .busy_ms =
          static_cast<double>(BusyNs(
              timeline, span, [](const DeviceOperation&) { return true; })) /
          1e6};
  std::unordered_set<int32_t> streams;
  for (size_t index = 0; index < launches.size(); ++index) {
    const DeviceOperation& operation = timeline.operations[index];
    if (operation.kind == kMigration) {
      ++totals.migrations;
    } else {
      streams.insert(operation.stream);
      if (launches[index] == kNoIndex) ++totals.without_launch;
    }
    if (operation.kind == kKernel) {
      ++totals.kernels;
      totals.kernel_ms += static_cast<double>(operation.length_ns()) / 1e6;
    } else if (operation.kind != kMemset) {
      ++totals.copies;
    }
  }
  totals.streams = std::ssize(streams);
  return totals;
}

std::string DescribeStep(const Diagnosis& found) {
  const int64_t steps = found.traced_steps;
  return absl::StrCat(
      !found.history.marked ? "With no steps marked, the whole trace is one. It"
      : steps == 1          ? "The one marked step"
                   : absl::StrCat("A step, as the mean of ", steps, ","),
      " takes ", FormatMs(found.traced_step_ms), " as traced, and a predicted ",
      FormatMs(found.step_ms), found.warm ? " once warm and" : "",
      " with no profiler.");
}

// False if the trace has kernels and gives the launch shape of none.
bool KnowsShares(const Timeline& timeline, const TraceTotals& totals) {
  return totals.kernels == 0 ||
         std::ranges::max(timeline.operations, {}, &DeviceOperation::share)
                 .share > 0;
}

std::string DescribeCommunication(const diagnosis::Breakdown& categories) {
  if (categories.communication_ms <= 0) return "";
  return absl::StrFormat(
      "Communication runs for %s of a step, and %s of that (%.0f%%) overlaps "
      "compute.",
      FormatMs(categories.communication_ms),
      FormatMs(categories.overlapped_communication_ms),
      100 * categories.overlapped_communication_ms /
          categories.communication_ms);
}

std::string DescribeColdStart(const diagnosis::Evidence& seen,
                              const Diagnosis& found) {
  const int64_t cold_steps =
      found.traced_steps - std::ssize(found.history.steps);
  return absl::StrCat(
      "The card idles or runs trials for ", FormatMs(seen.ms), " in ",
      Counted(seen.count, "place", "places"),
      " where the program first loads or compiles kernels, sets up a library, "
      "searches for an algorithm or allocates. The other findings and all "
      "predictions leave out ",
      cold_steps == 0
          ? absl::StrCat(
                FormatMs(found.breakdown[diagnosis::Category::kColdStart]),
                " of a step")
      : cold_steps == 1 ? "the first step"
                        : absl::StrCat("the first ", cold_steps, " steps"),
      ".");
}

// A loader's workers help only if the card waits for the loader.
CauseWords ChooseWords(CauseWords words, Cause cause, const Timeline& timeline,
                       const diagnosis::Breakdown& categories) {
  const bool blames_loader =
      cause == Cause::kHostWork
          ? 10 * categories[diagnosis::Category::kDataLoader] >
                categories[diagnosis::Category::kHostWork]
          : std::ranges::count(timeline.ranges, HostRange::Kind::kDataLoader,
                               &HostRange::kind) > 0;
  if (blames_loader && !words.pytorch_with_loader.empty()) {
    words.pytorch = words.pytorch_with_loader;
  }
  return words;
}

std::vector<Account::Category> DescribeCategories(const Diagnosis& found,
                                                  bool knows_shares) {
  const char* const labels[diagnosis::kCategoryCount] = {
      "the cold start",
      "migrations of managed memory",
      "kernels that fill the SMs",
      knows_shares ? "kernels that leave room" : "kernels",
      "communication that nothing hides",
      "pageable copies that nothing hides",
      "pinned copies that nothing hides",
      "idle: the data loader",
      "idle: other host work",
      "idle: staging pageable copies",
      "idle: synchronising and allocating",
      "idle: launches",
      "idle: between queued operations"};
  std::vector<Account::Category> categories;
  for (int category = 0; category < diagnosis::kCategoryCount; ++category) {
    const double ms = found.breakdown.categories_ms[category];
    if (ms <= 0) continue;
    categories.push_back(
        {labels[category], FormatMs(ms),
         absl::StrFormat("%.1f%%", 100 * ms / found.traced_step_ms)});
  }
  return categories;
}

std::string DescribeTime(const diagnosis::Prediction& time) {
  if (time.most_ms <= 1.01 * time.least_ms) return FormatMs(time.ms);
  return absl::StrCat(FormatMs(time.ms), " (", FormatMs(time.least_ms), " to ",
                      FormatMs(time.most_ms), ")");
}

std::string Gain(double before_ms, double after_ms) {
  return after_ms > 0 ? FormatRatio(before_ms / after_ms) : "no time left";
}

std::string DescribeCause(const diagnosis::Finding& finding,
                          const Diagnosis& found) {
  const diagnosis::Evidence& seen = finding.evidence;
  const std::string time = FormatMs(seen.ms);
  std::string copies = absl::StrCat(
      "In a step, ", Counted(seen.count, "copy", "copies"), " of ",
      FormatBytes(seen.bytes), " in all: ", time,
      seen.ms > 0
          ? absl::StrCat(", or ", FormatNumber(seen.bytes / seen.ms / 1e6),
                         " GB/s")
          : "",
      ".");
  switch (finding.cause) {
    case Cause::kPageableCopies:
      return copies;
    case Cause::kCopiesInLine:
      return absl::StrCat(
          "Of a step's ", time, " of copies, ",
          FormatMs(found.breakdown[diagnosis::Category::kPageableCopies] +
                   found.breakdown[diagnosis::Category::kPinnedCopies]),
          " has no kernel beside it.");
    case Cause::kBus:
      return absl::StrCat(copies, " The bus is busy for ",
                          FormatMs(found.breakdown.bus_ms), ".");
    case Cause::kHiddenSyncs:
      return absl::StrCat(
          "In a step, the host spends ", time, " in ",
          Counted(seen.count, "call that waits", "calls that wait"),
          " for the card.");
    case Cause::kDefaultStream:
      return absl::StrCat("In a step, ",
                          Counted(seen.count, "operation", "operations"),
                          " started just as another stream's ended, with no "
                          "wait call and with the default stream on one side.");
    case Cause::kConnections:
      return absl::StrCat(
          found.history.streams, " streams share ",
          diagnosis::kDefaultConnections,
          " connections by default. In a step, ",
          Counted(seen.count, "operation", "operations"),
          " with room to run started just as another stream's ended.");
    case Cause::kLaunches:
      return absl::StrCat(
          "The traced host takes ", time, " to issue a step's ",
          Counted(seen.count, "operation", "operations"),
          ", and the card idles for ",
          FormatMs(found.breakdown[diagnosis::Category::kLaunches] +
                   found.breakdown[diagnosis::Category::kQueued]),
          " between them.");
    case Cause::kHostWork:
      return absl::StrCat(
          "In a step, the host spends ", time,
          " on other things than issuing work or waiting for it.");
    case Cause::kSmsFull:
      return absl::StrCat(
          "For ", FormatMs(found.breakdown[diagnosis::Category::kFullKernels]),
          " of a step, no SM has room for another stream's blocks.");
    case Cause::kMemoryGrowth:
      return absl::StrCat(
          "In a step, the host makes ",
          Counted(seen.count, "allocation", "allocations"),
          " while earlier work is still queued.",
          seen.bytes > 0
              ? absl::StrCat(" The reserve outgrows what is in use by ",
                             FormatBytes(seen.bytes), ".")
              : "");
    case Cause::kColdStart:
      return DescribeColdStart(seen, found);
    case Cause::kMigrations:
      return absl::StrCat(
          "In a step, ", Counted(seen.count, "migration", "migrations"), " of ",
          FormatBytes(seen.bytes), " in all: ",
          FormatMs(found.breakdown[diagnosis::Category::kMigrations]),
          ". A kernel or a thread that needs those pages stalls meanwhile.");
    case Cause::kCommunication:
      return absl::StrCat(
          "For ",
          FormatMs(found.breakdown[diagnosis::Category::kCommunication]),
          " of a step, the card exchanges data with others and computes "
          "nothing.");
    default:
      break;
  }
  return absl::StrCat("No cure here is predicted to save ",
                      100 * diagnosis::kLeastGain, "% of a step.");
}

std::string DescribePlace(const diagnosis::Evidence& seen, const Names& names) {
  std::vector<std::string> places;
  if (seen.example != 0) places.push_back(ShortName(names[seen.example]));
  if (seen.in_operator != 0) {
    places.push_back("in " + ShortName(names[seen.in_operator]));
  }
  if (seen.source != 0) places.push_back("at " + ShortName(names[seen.source]));
  return places.empty()
             ? ""
             : absl::StrCat(" Longest: ", absl::StrJoin(places, " "), ".");
}

std::string DescribeStreams(const Diagnosis& found, bool knows_shares) {
  const diagnosis::StreamBound& bound = found.stream_bound;
  const double least_ms = std::min(bound.ms(), found.step_ms);
  const char* floor = bound.ms() == bound.host_ms ? "the host's own time"
                      : bound.ms() == bound.copies_ms
                          ? "the copies of one direction"
                          : "the kernels, packed into the SMs";
  const bool helps = least_ms < (1 - 2 * diagnosis::kLeastGain) * found.step_ms;
  if (helps && !knows_shares) {
    return "The trace can't tell, because it doesn't give the kernels' launch "
           "shapes. PyTorch's default profiler does, and so does nsys with "
           "--cuda-graph-trace=node.";
  }
  return absl::StrCat(helps ? "Perhaps" : "No", ": at most ",
                      Gain(found.step_ms, least_ms),
                      ", even if no operation needs another, which a trace "
                      "doesn't show. The bound is ",
                      floor, ": ", FormatMs(least_ms), ".");
}

std::string DescribeBus(const diagnosis::BusEstimate& bus) {
  using enum diagnosis::BusEstimate::Source;
  const std::string rates =
      absl::StrCat("Pinned copies move ", FormatNumber(bus.likely.up),
                   " GB/s up, ", FormatNumber(bus.likely.down), " down, and ",
                   FormatNumber(bus.likely.both), " each way at once");
  if (bus.source == kGiven) return rates + ", as given.";
  if (bus.source == kTrace) return rates + ", as in the trace.";
  if (bus.source == kTraceOneWay) {
    return absl::StrCat(rates, ". The last is assumed, from ",
                        FormatNumber(bus.slowest.both), " to ",
                        FormatNumber(bus.fastest.both), "; --bus sets it.");
  }
  return absl::StrCat(
      rates, ". These are assumed, from ", FormatNumber(bus.slowest.up), " to ",
      FormatNumber(bus.fastest.up), " one way; --bus sets them.");
}

std::vector<std::string> ListAssumptions(const Timeline& timeline,
                                         const Diagnosis& found,
                                         bool knows_shares) {
  using Reason = diagnosis::Dependency::Reason;
  std::vector<std::string> all = {
      "Kernels keep their traced lengths, and each record costs the profiler "
      "the host time that was measured beside an H100."};
  if (!knows_shares && found.history.streams > 1) {
    all.emplace_back(
        "Kernels of different streams fit side by side, which the trace "
        "doesn't show.");
  }
  if (std::ranges::any_of(timeline.operations, diagnosis::IsBulkCopy)) {
    all.push_back(DescribeBus(found.bus));
    all.emplace_back(
        "For overlap, no upload needs an earlier result, and memory holds "
        "every batch.");
  }
  const auto count = [&](Reason reason) {
    return std::ranges::count(found.history.dependencies, reason,
                              &diagnosis::Dependency::reason);
  };
  if (std::ranges::count(found.findings, Cause::kHiddenSyncs,
                         &diagnosis::Finding::cause) > 0) {
    all.emplace_back(
        "For no_syncs, the host needs no result before the step's end.");
  }
  if (found.history.streams > 1) {
    const int64_t recorded = count(Reason::kRecordedEvent);
    const int64_t inferred = std::ssize(found.history.dependencies) - recorded -
                             count(Reason::kHostWait);
    all.push_back(absl::StrCat(
        recorded + inferred == 0
            ? "No stream waits for another, as inferred"
            : absl::StrCat("Waits between streams: ", recorded,
                           " recorded, and ", inferred, " inferred"),
        " from the order of calls and from timing. A trace has no addresses, "
        "so it can't show whether a wait is missing."));
  }
  return all;
}

// In gaps between queued operations that are too long to be overhead, less what
// migrations may explain.
double UnexplainedIdleMs(const Diagnosis& found) {
  double idle_ns = 0;
  for (const diagnosis::Action& action : found.history.actions) {
    if (action.queued && action.gap_ns > diagnosis::kLongestOverheadNs) {
      idle_ns += action.gap_ns;
    }
  }
  return idle_ns / 1e6 / found.history.step_count() -
         found.breakdown[diagnosis::Category::kMigrations];
}

std::vector<std::string> ListNotes(const LoadedTrace& trace,
                                   const TraceTotals& totals,
                                   const Diagnosis& found) {
  std::vector<std::string> notes = trace.notes;
  for (std::string& note : notes) note = OneLine(ShortenPaths(note));
  if (trace.damaged_records > 0) {
    notes.push_back(absl::StrCat(
        "Skipped: ",
        Counted(trace.damaged_records, "damaged event", "damaged events"),
        "."));
  }
  if (totals.without_launch > 0) {
    notes.push_back(
        absl::StrCat("No launch call: ",
                     Counted(totals.without_launch, "operation", "operations"),
                     ", taken as issued when their stream shows them."));
  }
  const double marks_ms =
      static_cast<double>(found.history.steps.back().end_ns -
                          found.history.steps.front().start_ns) /
      1e6 / found.history.step_count();
  if (found.WarmStepMs() > 1.05 * marks_ms) {
    notes.push_back(absl::StrCat(
        "The card's work outlasts the steps' marks, which take ",
        FormatMs(marks_ms), " each. A step here includes that work."));
  }
  if (const double ms = UnexplainedIdleMs(found);
      ms > 0.1 * found.WarmStepMs()) {
    notes.push_back(absl::StrCat(
        "For ", FormatMs(ms),
        " of a step, work is queued and the trace shows nothing running. "
        "Another process may have had the card, or the profiler lost "
        "records."));
  }
  if (std::abs(found.simulated_step_ms - found.traced_step_ms) >
      0.1 * found.WarmStepMs()) {
    notes.push_back(absl::StrCat("The simulator takes ",
                                 FormatMs(found.simulated_step_ms),
                                 " for the traced step itself, so trust its "
                                 "predictions no further than that."));
  }
  return notes;
}

}  // namespace

std::string ShortName(std::string_view whole) {
  // This comes first, since a cut could leave a part of the user's name.
  const std::string name = ShortenPaths(whole);
  constexpr size_t kMostBytes = 72;
  if (name.size() <= kMostBytes) return OneLine(name);
  // A source line's end says most, and a template's start.
  const auto boundary = [&](size_t at) {
    while (at > 0 && (name[at] & 0xC0) == 0x80) --at;
    return at;
  };
  return OneLine(
      absl::StrCat(name.substr(0, boundary(kMostBytes / 2)), "...",
                   name.substr(boundary(name.size() - kMostBytes / 2 + 3))));
}

Account MakeAccount(std::string_view file, const LoadedTrace& trace,
                    const Diagnosis& found, const CureWords& words) {
  const TraceTotals totals = CountTotals(trace.timeline);
  const bool knows_shares = KnowsShares(trace.timeline, totals);
  Account account = {
      .totals = totals,
      .file = ShortName(file),
      .summary = absl::StrCat(
          Counted(totals.kernels, "kernel", "kernels"), " and ",
          Counted(totals.copies, "copy", "copies"), " on ",
          Counted(totals.streams, "stream", "streams"), " of card ",
          trace.device,
          trace.card.empty() ? ""
                             : absl::StrCat(" (", ShortName(trace.card), ")"),
          ", busy for ", FormatMs(totals.busy_ms), " of ",
          FormatMs(totals.span_ms), "."),
      .step = DescribeStep(found),
      .categories = DescribeCategories(found, knows_shares),
      .communication = DescribeCommunication(found.breakdown),
      .more_streams = DescribeStreams(found, knows_shares),
      .assumptions = ListAssumptions(trace.timeline, found, knows_shares),
      .notes = ListNotes(trace, totals, found)};
  for (const diagnosis::Finding& finding : found.findings) {
    account.findings.push_back(
        {ChooseWords(words[static_cast<int>(finding.cause)], finding.cause,
                     trace.timeline, found.breakdown),
         finding.after
             ? absl::StrCat("predicted ", DescribeTime(*finding.after), ", ",
                            Gain(found.step_ms, finding.after->ms), ", after ",
                            finding.cure)
             : "",
         DescribeCause(finding, found) +
             DescribePlace(finding.evidence, trace.timeline.names)});
  }
  account.cures = absl::StrJoin(found.what_if, ", ",
                                [](std::string* out, const auto& cure) {
                                  absl::StrAppend(out, cure.first, " ",
                                                  FormatMs(cure.second.ms));
                                }) +
                  ".";
  return account;
}

}  // namespace streamlab::analysis
