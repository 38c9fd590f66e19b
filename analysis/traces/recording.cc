#include "analysis/traces/recording.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {
namespace {

// "ProfilerStep#3", or an annotation such as "step" or "step 3".
bool IsStepMark(std::string_view name, HostRange::Kind kind) {
  if (name.starts_with("ProfilerStep")) return true;
  return kind == HostRange::Kind::kAnnotation &&
         absl::ConsumePrefix(&name, "step") &&
         name.find_first_not_of(" _#0123456789") == std::string_view::npos;
}

}  // namespace

int32_t Recording::Thread(Process process, NameId thread) {
  const auto [found, is_new] =
      threads_.try_emplace({process, thread}, threads_.size());
  if (is_new) process_of_thread_.push_back(process);
  return found->second;
}

void Recording::AddOperation(const DeviceOperation& operation, int64_t device,
                             Process process, const LaunchShape& shape) {
  operations_.push_back(
      {operation,
       owners_.try_emplace({device, process}, owners_.size()).first->second,
       shapes_.try_emplace(shape, shapes_.size()).first->second});
}

void Recording::AddCall(Period period, int32_t thread, std::string_view name,
                        int64_t correlation) {
  from_amd_ |= name.starts_with("hip");
  name = PlainCallName(name);
  const NameId id = names().Add(name);
  const auto [kind, is_new] = call_kinds_.try_emplace(id);
  if (is_new) kind->second = KindOfCall(name);
  timeline_.calls.push_back({period, correlation, thread, id, kind->second});
}

void Recording::AddRange(Period period, int32_t thread, std::string_view name,
                         HostRange::Kind kind, std::string_view source) {
  if (IsStepMark(name, kind)) {
    if (period.length_ns() > 0) steps_.emplace_back(period, thread);
    return;
  }
  if (name.ends_with("__next__") &&
      absl::StrContainsIgnoreCase(name, "DataLoader")) {
    kind = HostRange::Kind::kDataLoader;
  }
  timeline_.ranges.push_back({period, thread, names().Add(name),
                              source.empty() ? 0 : names().Add(source), kind});
}

absl::StatusOr<Recording::Owner> Recording::ChooseOwner(
    std::optional<int64_t> device) {
  std::vector<double> busy_ns(owners_.size());
  for (const OwnedOperation& each : operations_) {
    busy_ns[each.owner] += static_cast<double>(each.operation.length_ns());
  }
  std::set<int64_t> devices;
  const std::pair<const Owner, int32_t>* best = nullptr;
  for (const auto& each : owners_) {
    devices.insert(each.first.first);
    if (device.value_or(each.first.first) == each.first.first &&
        (best == nullptr || busy_ns[each.second] > busy_ns[best->second])) {
      best = &each;
    }
  }
  const std::string listed =
      devices.size() > 16
          ? absl::StrCat(*devices.begin(), " to ", *devices.rbegin())
          : absl::StrJoin(devices, ", ");
  if (best == nullptr) {
    return absl::InvalidArgumentError(absl::StrCat(
        "has no work on card ", device.value_or(0), ", only on ", listed));
  }
  const auto [card, process] = best->first;
  if (devices.size() > 1) {
    Note(absl::StrCat("The trace has cards ", listed, ". This is card ", card,
                      device ? "" : ", the busiest; --device=N takes another",
                      "."));
  }
  if (process != 0 && std::ranges::any_of(owners_, [&](const auto& each) {
        return each.first.second != process;
      })) {
    Note(absl::StrCat("The trace has several processes. This is process ",
                      names()[process].substr(0, 40),
                      ", the busiest on this card."));
  }
  return best->first;
}

void Recording::TakeOperations(const Owner& owner) {
  const auto card = cards_.find(owner.first);
  std::vector<float> shares(shapes_.size());
  for (const auto& [shape, index] : shapes_) {
    shares[index] = ShareOfCard(
        shape, card == cards_.end() ? SmLimits() : card->second.limits);
  }
  if (card == cards_.end() && std::ranges::max(shares) > 0) {
    Note(
        "The trace doesn't describe the card, so its SMs are assumed to be an "
        "H100's.");
  }
  const int32_t wanted = owners_[owner];
  timeline_.operations.reserve(operations_.size());
  // Each is freed as it moves, so a large trace is never held twice.
  for (; !operations_.empty(); operations_.pop_front()) {
    auto& [operation, its_owner, shape] = operations_.front();
    operation.share = std::max(operation.share, shares[shape]);
    if (its_owner == wanted) timeline_.operations.push_back(operation);
  }
}

// PyTorch gives an operation no process. Its call has one.
Recording::Process Recording::FindLaunchingProcess() {
  std::map<Process, int64_t> launches;
  for (const HostCall& call : timeline_.calls) {
    launches.try_emplace(process_of_thread_[call.thread]);
  }
  if (launches.size() < 2) {
    return launches.empty() ? 0 : launches.begin()->first;
  }
  std::unordered_set<int64_t> correlations;
  for (const DeviceOperation& operation : timeline_.operations) {
    correlations.insert(operation.correlation);
  }
  for (const HostCall& call : timeline_.calls) {
    if (correlations.contains(call.correlation)) {
      ++launches[process_of_thread_[call.thread]];
    }
  }
  const Process process =
      std::ranges::max_element(launches, {}, [](const auto& each) {
        return each.second;
      })->first;
  for (const HostCall& call : timeline_.calls) {
    if (process_of_thread_[call.thread] != process) {
      correlations.erase(call.correlation);
    }
  }
  for (const HostCall& call : timeline_.calls) {
    if (process_of_thread_[call.thread] == process) {
      correlations.insert(call.correlation);
    }
  }
  std::erase_if(timeline_.operations, [&](const DeviceOperation& operation) {
    return !correlations.contains(operation.correlation);
  });
  Note(absl::StrCat("The trace has several processes. This is process ",
                    names()[process].substr(0, 40),
                    ", which launches most on this card."));
  return process;
}

void Recording::KeepProcess(Process process) {
  const auto is_other = [&](int32_t thread) {
    return process != 0 && process_of_thread_[thread] != process;
  };
  std::erase_if(timeline_.calls,
                [&](const HostCall& call) { return is_other(call.thread); });
  std::erase_if(timeline_.ranges,
                [&](const HostRange& range) { return is_other(range.thread); });
  for (const auto& [step, thread] : steps_) {
    if (!is_other(thread)) timeline_.steps.push_back(step);
  }
  for (const auto& [wait, owner] : waits_) {
    if (owner == 0 || owner == process) timeline_.waits.push_back(wait);
  }
  if (default_streams_.contains(process)) {
    timeline_.default_stream = default_streams_[process];
  }
}

// If only the first operations lack calls, they were issued before tracing
// began.
void Recording::DropEarlierWork() {
  const std::vector<int32_t> launches = FindLaunchCalls(timeline_);
  const auto earlier = std::ranges::count(launches, kNoIndex);
  if (earlier == 0 || earlier == std::ssize(launches) ||
      timeline_.steps.empty() ||
      std::count(launches.begin(), launches.begin() + earlier, kNoIndex) <
          earlier) {
    return;
  }
  const auto first = timeline_.operations.begin();
  timeline_.earlier_work_end_ns =
      std::ranges::max(std::ranges::subrange(first, first + earlier), {},
                       &Period::end_ns)
          .end_ns;
  timeline_.operations.erase(first, first + earlier);
  Note(absl::StrCat("Left out: ", earlier,
                    " operations that were issued before tracing began."));
}

absl::StatusOr<LoadedTrace> Recording::Choose(
    std::optional<int64_t> device) && {
  if (from_amd_ || std::ranges::any_of(cards_, [](const auto& card) {
        return absl::StartsWith(card.second.name, "AMD");
      })) {
    return absl::InvalidArgumentError(
        "comes from an AMD card, and only CUDA traces can be diagnosed; open "
        "it in Perfetto, or trace the program on an NVIDIA card");
  }
  if (operations_.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "has no GPU activity",
        damaged_ > 0
            ? absl::StrCat(" outside its ", damaged_, " damaged events")
            : "",
        "; trace on a GPU, with ProfilerActivity.CUDA among PyTorch's "
        "activities or with nsys profile --trace=cuda"));
  }
  ASSIGN_OR_RETURN(const Owner owner, ChooseOwner(device));
  TakeOperations(owner);
  KeepProcess(owner.second != 0 ? owner.second : FindLaunchingProcess());
  timeline_.memory = std::move(memory_[owner.first]);
  timeline_.Sort();
  DropEarlierWork();
  return LoadedTrace{std::move(timeline_), owner.first,
                     cards_[owner.first].name, damaged_, std::move(notes_)};
}

}  // namespace streamlab::analysis
