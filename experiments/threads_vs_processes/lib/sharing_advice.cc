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
#include "common/results/recommendation.h"
#include "experiments/threads_vs_processes/lib/sharing_code.h"

namespace streamlab {
namespace {

// A way that seems this much better than the chosen one gets a warning.
constexpr double kDoubtfulGain = 1.25;

// The share of the cores from which they count as busy.
constexpr double kBusyShare = 0.8;

int64_t InstancesOf(const Gain& gain) {
  return std::get<int64_t>(gain.result->id.params.at("instances"));
}

// The gains of each way, by rising number of instances.
using SharingGains = std::map<std::string, std::vector<Gain>>;

SharingGains GainsOf(const std::vector<const Case*>& cases) {
  SharingGains gains;
  for (const Gain& gain : GainsOverBaselines(cases)) {
    gains[gain.result->id.variant].push_back(gain);
  }
  for (auto& [way, points] : gains) std::ranges::sort(points, {}, InstancesOf);
  return gains;
}

// Returns the fewest instances that no other number beats.
const Gain& Plateau(const std::vector<Gain>& points) {
  return *std::ranges::find_if(points, [&](const Gain& point) {
    return std::ranges::none_of(
        points, [&](const Gain& other) { return ClearlyBeats(other, point); });
  });
}

std::string CountOfInstances(int64_t count) {
  return absl::StrCat(count, count == 1 ? " instance" : " instances");
}

// Whether that way was timed with more than one instance.
bool WasShared(const SharingGains& gains, const std::string& way) {
  return gains.contains(way) && InstancesOf(gains.at(way).back()) > 1;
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

std::string Choice(const Gain& best, const SharingGains& gains) {
  const std::string& way = best.result->id.variant;
  if (way == "serial") {
    return "Use serial: no other way is clearly faster, so nothing is gained "
           "past 1 instance.";
  }
  const int64_t most = InstancesOf(gains.at(way).back());
  return absl::StrCat(
      "Use ", way, ", with ", CountOfInstances(InstancesOf(best)),
      ": that serves ", FormatRatio(best.value),
      " the requests of as many in turn (95% interval ",
      FormatNumber(best.interval.low), " to ", FormatNumber(best.interval.high),
      "). ",
      InstancesOf(best) < most
          ? absl::StrCat("Nothing is gained past ", InstancesOf(best),
                         ", up to the ", most, " tried.")
          : "That is the most that ran, so more may gain further.");
}

std::string Alternatives(const Gain& best, const SharingGains& gains) {
  std::vector<std::string> others;
  for (const auto& [way, points] : gains) {
    if (way == "serial" || way == "batched" || way == best.result->id.variant) {
      continue;
    }
    others.push_back(absl::StrCat(
        way, " ",
        FormatRatio(std::ranges::max(points, {}, &Gain::value).value)));
  }
  std::string text;
  if (!others.empty()) {
    text = absl::StrCat(
        " At best the others give: ", absl::StrJoin(others, ", "), ".");
  }
  if (gains.contains("batched") &&
      ClearlyBeats(Plateau(gains.at("batched")), best)) {
    const Gain& batched = Plateau(gains.at("batched"));
    absl::StrAppend(&text, " If the instances have the same weights, one at ",
                    InstancesOf(batched),
                    " times the batch is better still, with ",
                    FormatRatio(batched.value), ".");
  }
  return text;
}

// Why the choice may be wrong, if there is a reason.
std::string Doubts(const Gain& best, const SharingGains& gains) {
  std::string text;
  std::string disturbed;
  for (const auto& [way, points] : gains) {
    const double peak = std::ranges::max(points, {}, &Gain::value).value;
    if (way != "batched" && peak > kDoubtfulGain * best.value) {
      absl::StrAppend(&text, " The samples of ", way,
                      " vary too much to show that it is better; run again.");
    }
    for (const Gain& point : points) {
      if (disturbed.empty()) disturbed = point.result->Label("disturbed");
    }
  }
  const Gain& fewest = gains.at("serial")[0];
  const double rate = best.result->Metric("requests_per_s").value_or(0);
  const double plain = fewest.result->Metric("requests_per_s").value_or(0);
  if (plain > rate) {
    absl::StrAppend(&text, " Yet serial served more with ",
                    CountOfInstances(InstancesOf(fewest)), ": ",
                    FormatNumber(plain), " requests/s against ",
                    FormatNumber(rate),
                    ". Use that, unless you need the others.");
  }
  if (!disturbed.empty()) {
    absl::StrAppend(&text, " The run was disturbed: ", disturbed, ".");
  }
  return text;
}

std::string ChooseWay(int64_t batch, const std::vector<const Case*>& cases) {
  const SharingGains gains = GainsOf(cases);
  if (gains.empty()) {
    return std::ranges::any_of(cases,
                               [](const Case* result) {
                                 return result->id.variant == "serial" &&
                                        result->status == CaseStatus::kOk;
                               })
               ? kTooFewSamples
               : "The job didn't run, so there is nothing to recommend.";
  }
  if (gains.size() == 1) {
    return "Only serial was timed, so there is nothing to recommend.";
  }
  std::vector<Gain> ways = {gains.at("serial")[0]};
  for (const char* way : {"streams", "threads", "graphs", "processes", "mps"}) {
    if (gains.contains(way)) ways.push_back(Plateau(gains.at(way)));
  }
  const Gain& best = Choose(ways);
  const Case& result = *best.result;
  const bool on_gpu = result.Label("processor") == "gpu";
  return absl::StrCat(
      on_gpu ? "" : "This is for the CPU, since there is no GPU. ",
      Choice(best, gains), " ", WhyItWins(result, on_gpu, gains),
      Alternatives(best, gains), Doubts(best, gains), "\n",
      CodeForSharing(result.id.variant, result.Label("function"), batch,
                     &best == ways.data() ? 1 : InstancesOf(best), on_gpu));
}

}  // namespace

std::string AdviseOnSharing(absl::Span<const Case> cases) {
  return AdviseOnEachBatch(
      cases, [](int64_t batch, const std::vector<const Case*>& all) {
        return Unverified(all) + ChooseWay(batch, all);
      });
}

}  // namespace streamlab
