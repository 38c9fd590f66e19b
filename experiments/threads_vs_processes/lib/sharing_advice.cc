#include "experiments/threads_vs_processes/lib/sharing_advice.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/format.h"
#include "common/results/statistics.h"
#include "experiments/threads_vs_processes/lib/sharing_code.h"

namespace streamlab {
namespace {

// What a more laborious way, or a further instance, must add.
constexpr double kLeastGain = 1.05;

// A way that seems this much better than the chosen one gets a warning.
constexpr double kDoubtfulGain = 1.25;

// The share of the cores from which they count as busy.
constexpr double kBusyShare = 0.8;

struct SharingGain {
  const Case* result = nullptr;
  int64_t instances = 0;
  double value = 1;  // Over serial, as is the interval.
  Interval interval = {1, 1};
  double noise = 1;  // The factor between the baseline and its control.

  bool Beats(const SharingGain& other) const {
    return value > kLeastGain * std::max(noise, other.noise) * other.value &&
           interval.low > other.value;
  }
};

// Of each way, by rising number of instances.
using SharingGains = std::map<std::string, std::vector<SharingGain>>;

SharingGains GainsOf(const std::vector<const Case*>& cases) {
  SharingGains gains;
  for (const Case* serial : cases) {
    if (serial->id.variant != serial->baseline) continue;
    const double control =
        serial->control_ms.empty()
            ? 1
            : Median(serial->control_ms) / Median(serial->samples_ms);
    for (const Case* result : cases) {
      const auto speedup =
          result->id.params == serial->id.params
              ? EstimateSpeedup(serial->samples_ms, result->samples_ms)
              : std::nullopt;
      if (!speedup || !speedup->interval) continue;
      gains[result->id.variant].push_back(
          {result, std::get<int64_t>(result->id.params.at("instances")),
           speedup->value, *speedup->interval, std::max(control, 1 / control)});
    }
  }
  for (auto& [way, points] : gains) {
    std::ranges::sort(points, {}, &SharingGain::instances);
  }
  return gains;
}

// The fewest instances that no other number beats.
const SharingGain& Plateau(const std::vector<SharingGain>& points) {
  return *std::ranges::find_if(points, [&](const SharingGain& point) {
    return std::ranges::none_of(
        points, [&](const SharingGain& other) { return other.Beats(point); });
  });
}

std::string CountOfInstances(int64_t count) {
  return absl::StrCat(count, count == 1 ? " instance" : " instances");
}

// Whether that way was timed with more than one instance.
bool WasShared(const SharingGains& gains, const std::string& way) {
  return gains.contains(way) && gains.at(way).back().instances > 1;
}

// Why nothing beats one instance, as far as the measurements show it.
std::string WhySerialWins(const Case& serial, bool on_gpu,
                          const SharingGains& gains) {
  if (on_gpu && WasShared(gains, "graphs")) {
    return "Even a graph on a stream for each gains nothing, so the card is "
           "the limit, and not the host.";
  }
  const std::optional<double> busy = serial.Metric("busy_cores");
  const std::optional<double> cores = serial.Metric("usable_cores");
  // On a GPU a thread that waits spins, so busy cores show nothing there.
  const std::string use =
      on_gpu || !busy || !cores
          ? ""
          : absl::StrCat("One instance keeps ", FormatNumber(*busy), " of the ",
                         *cores, " cores busy");
  if (!use.empty() && *busy >= kBusyShare * *cores) {
    return use + ", which leaves little for another.";
  }
  if (!WasShared(gains, "processes")) {
    return "Several processes weren't timed, and may gain if the host is the "
           "limit.";
  }
  return use.empty() ? "These measurements don't show why."
                     : use +
                           ", and these measurements don't show what stops "
                           "several from using more.";
}

// Why a way wins. Each reason follows from its beating a simpler way, so it is
// given only if that way was timed.
std::string WhyItWins(const Case& best, bool on_gpu,
                      const SharingGains& gains) {
  struct Reason {
    const char* way;
    const char* beaten;
    const char* words;
  };
  constexpr Reason kReasons[] = {
      {"streams", "serial",
       "One instance leaves the card partly idle, and one thread launches "
       "quickly enough to overlap them."},
      {"threads", "serial",
       "A request spends time outside the GIL, in waits or in library calls, "
       "so threads overlap it."},
      {"graphs", "streams",
       "Python's work is the limit, and a graph replaces it with one launch."},
      {"processes", "threads",
       "Threads gain less, so something that they share is the limit, as the "
       "GIL usually is."},
      {"mps", "processes",
       "Plain processes gain less, since their kernels take turns, and under "
       "MPS they overlap."}};
  const std::string& way = best.id.variant;
  if (way == "serial") return WhySerialWins(best, on_gpu, gains);
  const Reason& reason = *std::ranges::find(kReasons, way, &Reason::way);
  std::string text =
      gains.contains(reason.beaten)
          ? reason.words
          : absl::StrCat("To see why, time ", reason.beaten, " beside it.");
  if (way == "graphs") {
    text +=
        " A graph leaves out the function's host code, so any that each "
        "request needs must move outside it.";
  }
  return text;
}

// What the check couldn't see, as a line to put first, or "".
std::string Unverified(const std::vector<const Case*>& cases) {
  for (const Case* result : cases) {
    if (result->labels.contains("unverified")) {
      return "Warning: " + result->Label("unverified") + "\n";
    }
  }
  return "";
}

std::string Choice(const SharingGain& best, const SharingGains& gains) {
  const std::string& way = best.result->id.variant;
  if (way == "serial") {
    return "Use serial: no other way is clearly faster, so nothing is gained "
           "past 1 instance.";
  }
  const int64_t most = gains.at(way).back().instances;
  return absl::StrCat(
      "Use ", way, ", with ", CountOfInstances(best.instances),
      ": that serves ", FormatRatio(best.value),
      " the requests of as many in turn (95% interval ",
      FormatNumber(best.interval.low), " to ", FormatNumber(best.interval.high),
      "). ",
      best.instances < most
          ? absl::StrCat("Nothing is gained past ", best.instances,
                         ", up to the ", most, " tried.")
          : "That is the most that ran, so more may gain further.");
}

std::string Alternatives(const SharingGain& best, const SharingGains& gains) {
  std::vector<std::string> others;
  for (const auto& [way, points] : gains) {
    if (way == "serial" || way == "batched" || way == best.result->id.variant) {
      continue;
    }
    others.push_back(absl::StrCat(
        way, " ",
        FormatRatio(std::ranges::max(points, {}, &SharingGain::value).value)));
  }
  std::string text;
  if (!others.empty()) {
    text = absl::StrCat(
        " At best the others give: ", absl::StrJoin(others, ", "), ".");
  }
  if (gains.contains("batched") && Plateau(gains.at("batched")).Beats(best)) {
    const SharingGain& batched = Plateau(gains.at("batched"));
    absl::StrAppend(&text, " If the instances have the same weights, one at ",
                    batched.instances,
                    " times the batch is better still, with ",
                    FormatRatio(batched.value), ".");
  }
  return text;
}

// Why the choice may be wrong, if there is a reason.
std::string Doubts(const SharingGain& best, const SharingGains& gains) {
  std::string text;
  std::string disturbed;
  for (const auto& [way, points] : gains) {
    const double peak = std::ranges::max(points, {}, &SharingGain::value).value;
    if (way != "batched" && peak > kDoubtfulGain * best.value) {
      absl::StrAppend(&text, " The samples of ", way,
                      " vary too much to show that it is better; run again.");
    }
    for (const SharingGain& point : points) {
      if (disturbed.empty()) disturbed = point.result->Label("disturbed");
    }
  }
  const SharingGain& fewest = gains.at("serial")[0];
  const double rate = best.result->Metric("requests_per_s").value_or(0);
  const double plain = fewest.result->Metric("requests_per_s").value_or(0);
  if (plain > rate) {
    absl::StrAppend(&text, " Yet serial served more with ",
                    CountOfInstances(fewest.instances), ": ",
                    FormatNumber(plain), " requests/s against ",
                    FormatNumber(rate),
                    ". Use that, unless you need the others.");
  }
  if (!disturbed.empty()) {
    absl::StrAppend(&text, " The run was disturbed: ", disturbed, ".");
  }
  return text;
}

std::string AdviseOnBatch(int64_t batch,
                          const std::vector<const Case*>& cases) {
  const SharingGains gains = GainsOf(cases);
  if (gains.empty()) {
    return std::ranges::count(
               cases, "serial",
               [](const Case* result) { return result->id.variant; }) > 0
               ? "There are too few samples for a recommendation; use "
                 "--preset=quick."
               : "The job didn't run, so there is nothing to recommend.";
  }
  if (gains.size() == 1) {
    return "Only serial was timed, so there is nothing to recommend.";
  }
  SharingGain best = {.result = gains.at("serial")[0].result, .instances = 1};
  for (const char* way : {"streams", "threads", "graphs", "processes", "mps"}) {
    if (gains.contains(way) && Plateau(gains.at(way)).Beats(best)) {
      best = Plateau(gains.at(way));
    }
  }
  const Case& result = *best.result;
  const bool on_gpu = result.Label("processor") == "gpu";
  return absl::StrCat(
      on_gpu ? "" : "This is for the CPU, since there is no GPU. ",
      Choice(best, gains), " ", WhyItWins(result, on_gpu, gains),
      Alternatives(best, gains), Doubts(best, gains), "\n",
      CodeForSharing(result.id.variant, result.Label("function"), batch,
                     best.instances, on_gpu));
}

}  // namespace

std::string AdviseOnSharing(absl::Span<const Case> cases) {
  std::map<int64_t, std::vector<const Case*>> by_batch;
  for (const Case& result : cases) {
    auto& timed = by_batch[std::get<int64_t>(result.id.params.at("batch"))];
    if (result.status == CaseStatus::kOk) timed.push_back(&result);
  }
  std::vector<std::string> parts;
  parts.reserve(by_batch.size());
  for (const auto& [batch, timed] : by_batch) {
    parts.push_back(
        (by_batch.size() > 1 ? absl::StrCat("At batch ", batch, ": ") : "") +
        Unverified(timed) + AdviseOnBatch(batch, timed));
  }
  return absl::StrJoin(parts, "\n");
}

}  // namespace streamlab
