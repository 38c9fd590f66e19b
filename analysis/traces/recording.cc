#include "analysis/traces/recording.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "analysis/traces/cut_short.h"
#include "analysis/traces/other_formats.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {
namespace {

constexpr char kCutTooEarly[] =
    "is cut short, and what is left has no GPU activity to diagnose; copy or "
    "export it again";

// "ProfilerStep#3", or an annotation such as "step" or "step 3".
bool IsStepMark(std::string_view name, HostRange::Kind kind) {
  if (name.starts_with("ProfilerStep")) return true;
  return kind == HostRange::Kind::kAnnotation &&
         absl::ConsumePrefix(&name, "step") &&
         name.find_first_not_of(" _#0123456789") == std::string_view::npos;
}

Correlated::Sort SortOfOperation(const DeviceOperation& operation) {
  using enum DeviceOperation::Kind;
  if (operation.kind == kKernel) return Correlated::Sort::kKernel;
  return operation.kind == kMemset ? Correlated::Sort::kMemset
                                   : Correlated::Sort::kCopy;
}

}  // namespace

bool Recording::IsCommunication(NameId kernel) {
  const auto [found, is_new] = communication_.try_emplace(kernel);
  if (is_new) found->second = IsCommunicationKernel(names()[kernel]);
  return found->second;
}

int32_t Recording::Thread(Process process, NameId thread) {
  const auto [found, is_new] =
      threads_.try_emplace({process, thread}, threads_.size());
  if (is_new) process_of_thread_.push_back(process);
  return found->second;
}

void Recording::AddOperation(const DeviceOperation& operation, int64_t device,
                             Process process, const LaunchShape& shape) {
  timeline_.operations.push_back(operation);
  origins_.push_back(
      {owners_.try_emplace({device, process}, owners_.size()).first->second,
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
  for (size_t index = 0; index < origins_.size(); ++index) {
    busy_ns[origins_[index].owner] +=
        static_cast<double>(timeline_.operations[index].length_ns());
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
    const bool shared = std::ranges::any_of(owners_, [&](const auto& each) {
      return each.first.first == card && each.first.second != process;
    });
    Note(absl::StrCat(
        "The trace has several processes. This is process ",
        names()[process].substr(0, 40), ", the busiest on this card.",
        shared ? " The others' work on the card is left out." : ""));
  }
  return best->first;
}

void Recording::KeepOperations(const Owner& owner) {
  const std::optional<SmLimits> limits = cards_[owner.first].limits;
  std::vector<float> shares(shapes_.size());
  for (const auto& [shape, index] : shapes_) {
    shares[index] = ShareOfCard(shape, limits.value_or(SmLimits()));
  }
  if (!limits && std::ranges::max(shares) > 0) {
    Note(
        "The trace doesn't describe the card, so its SMs are assumed to be an "
        "H100's.");
  }
  const int32_t wanted = owners_[owner];
  std::vector<DeviceOperation>& operations = timeline_.operations;
  size_t kept = 0;
  for (size_t index = 0; const Origin& origin : std::exchange(origins_, {})) {
    DeviceOperation& operation = operations[index++];
    operation.share = std::max(operation.share, shares[origin.shape]);
    if (origin.owner == wanted) operations[kept++] = operation;
  }
  operations.resize(kept);
}

std::vector<Recording::Process> Recording::FindProcesses(
    const std::vector<Correlated>& records) const {
  std::vector<Correlated> calls;
  std::vector<Process> callers;
  std::set<std::pair<Process, int64_t>> seen;
  for (const HostCall& call : timeline_.calls) {
    const Process process = process_of_thread_[call.thread];
    if (!seen.emplace(process, call.correlation).second) continue;
    calls.push_back({call.correlation, call.start_ns,
                     SortOfCall(timeline_.names[call.name])});
    callers.push_back(process);
  }
  std::vector<Process> processes;
  processes.reserve(records.size());
  for (const int32_t call : MatchCalls(records, calls)) {
    processes.push_back(callers[call == kNoIndex ? 0 : call]);
  }
  return processes;
}

// Gives each operation and wait that names no process that of its call.
void Recording::AssignProcesses() {
  std::set<Process> callers;
  for (const HostCall& call : timeline_.calls) {
    callers.insert(process_of_thread_[call.thread]);
  }
  std::vector<Owner> listed(owners_.size());
  for (const auto& [owner, index] : owners_) listed[index] = owner;
  if (callers.empty() || std::ranges::count(listed, 0, &Owner::second) == 0) {
    return;
  }

  std::vector<Process> found;  // For the operations, and then the waits.
  if (callers.size() > 1) {
    std::vector<Correlated> records;
    records.reserve(origins_.size() + waits_.size());
    for (const DeviceOperation& each : timeline_.operations) {
      records.push_back(
          {each.correlation, each.start_ns, SortOfOperation(each)});
    }
    for (const OwnedWait& each : waits_) {
      records.push_back({each.wait.correlation, each.start_ns});
    }
    found = FindProcesses(records);
  }
  size_t next = 0;
  const auto assign = [&](Process& process) {
    if (process == 0) process = found.empty() ? *callers.begin() : found[next];
    ++next;
  };
  owners_.clear();
  for (Origin& each : origins_) {
    Owner owner = listed[each.owner];
    assign(owner.second);
    each.owner = owners_.try_emplace(owner, owners_.size()).first->second;
  }
  for (OwnedWait& each : waits_) assign(each.process);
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
  for (const auto& [wait, start_ns, owner] : waits_) {
    if (owner == 0 || owner == process) timeline_.waits.push_back(wait);
  }
  for (const auto& [load, owner] : module_loads_) {
    if (owner == 0 || owner == process) timeline_.module_loads.push_back(load);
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

absl::Status Recording::CheckActivity() const {
  if (from_amd_ || std::ranges::any_of(cards_, [](const auto& card) {
        return absl::StartsWith(card.second.name, "AMD");
      })) {
    return absl::InvalidArgumentError(
        "comes from an AMD card, and only CUDA traces can be diagnosed; open "
        "it in Perfetto, or trace the program on an NVIDIA card");
  }
  if (!timeline_.operations.empty()) return absl::OkStatus();
  if (!other_tool_.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "is ", other_tool_, ", which can't be diagnosed; ", kTraceWithNsight));
  }
  if (cut_short_) return absl::InvalidArgumentError(kCutTooEarly);
  return absl::InvalidArgumentError(absl::StrCat(
      "has no GPU activity",
      damaged_ > 0 ? absl::StrCat(" outside its ", damaged_, " damaged events")
                   : "",
      "; trace on a GPU, with ProfilerActivity.CUDA among PyTorch's "
      "activities or with nsys profile --trace=cuda"));
}

absl::StatusOr<LoadedTrace> Recording::Choose(
    std::optional<int64_t> device) && {
  RETURN_IF_ERROR(CheckActivity());
  AssignProcesses();
  ASSIGN_OR_RETURN(const Owner owner, ChooseOwner(device));
  KeepOperations(owner);
  KeepProcess(owner.second);
  for (const auto& [sampled, samples] : memory_) {
    if (sampled.first == owner.first &&
        (sampled.second == owner.second || sampled.second == 0 ||
         owner.second == 0)) {
      timeline_.memory.insert(timeline_.memory.end(), samples.begin(),
                              samples.end());
    }
  }
  timeline_.Sort();
  if (cut_short_) {
    const auto cards = std::ranges::count_if(owners_, [&](const auto& each) {
      return each.first.second == owner.second;
    });
    Note(KeepRecordedPeriod(cards == 1, timeline_));
    if (timeline_.operations.empty()) {
      return absl::InvalidArgumentError(kCutTooEarly);
    }
  }
  DropEarlierWork();
  if (std::ranges::count(
          timeline_.operations, DeviceOperation::Kind::kMigration,
          &DeviceOperation::kind) == std::ssize(timeline_.operations)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "has only migrations of managed memory on card ", owner.first,
        "; trace the kernels too, or choose another card with --device"));
  }
  return LoadedTrace{std::move(timeline_), owner.first,
                     cards_[owner.first].name, damaged_, std::move(notes_)};
}

}  // namespace streamlab::analysis
