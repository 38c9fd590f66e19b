#include "common/timeline/timeline.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace streamlab {

NameId Names::Add(std::string_view name) {
  if (const auto found = ids_.find(name); found != ids_.end()) {
    return found->second;
  }
  const auto id = static_cast<NameId>(texts_.size());
  ids_.emplace(texts_.emplace_back(name), id);
  return id;
}

std::string_view NameOf(DeviceOperation::Kind kind) {
  constexpr std::string_view kNames[] = {"kernel", "upload", "download",
                                         "copy",   "memset", "migration"};
  return kNames[static_cast<int>(kind)];
}

bool IsCommunicationKernel(std::string_view name) {
  // Only the function and its namespaces count, and not its arguments' types.
  std::string function = absl::AsciiStrToLower(
      absl::StrReplaceAll(name, {{"(anonymous namespace)", ""}, {"_", ""}}));
  function.resize(std::min(function.size(), function.find_first_of("<(")));
  const auto has = [&](std::string_view word) {
    return absl::StrContains(function, word);
  };
  // torch.compile names a fused kernel after the collective whose result it
  // reads, and a product that is fused with a collective computes throughout.
  if (function.starts_with("triton") || has("gemm")) return false;
  constexpr std::string_view kWords[] = {
      "nccl",      "msccl",         "nvshmem",          "deepep",
      "dpsk::ep:", "userbuffers",   "allreduce",        "allgather",
      "alltoall",  "reducescatter", "crossdevicereduce"};
  return std::ranges::any_of(kWords, has);
}

std::string_view PlainCallName(std::string_view name) {
  return absl::StartsWith(name, "cu") ? name.substr(0, name.find('_')) : name;
}

HostCall::Kind KindOfCall(std::string_view plain_name) {
  using enum HostCall::Kind;
  std::string_view name = plain_name;
  if (!absl::ConsumePrefix(&name, "cuda")) absl::ConsumePrefix(&name, "cu");
  if (absl::StrContains(name, "Async")) return kOther;
  constexpr std::pair<std::string_view, HostCall::Kind> kPrefixes[] = {
      {"GraphLaunch", kGraphLaunch},
      {"Memcpy", kBlockingCopy},
      {"EventRecord", kRecord},
      {"StreamWaitEvent", kStreamWait},
      {"StreamSynchronize", kStreamSync},
      {"EventSynchronize", kEventSync},
      {"DeviceSynchronize", kDeviceSync},
      {"ThreadSynchronize", kDeviceSync},
      {"CtxSynchronize", kDeviceSync},
      {"Malloc", kAllocate},
      {"MemAlloc", kAllocate},
      {"MemCreate", kAllocate},
      {"HostAlloc", kAllocate},
      {"MemHostAlloc", kAllocate},
      {"Free", kFree},
      {"MemFree", kFree}};
  for (const auto& [prefix, kind] : kPrefixes) {
    if (name.starts_with(prefix)) return kind;
  }
  return kOther;
}

void Timeline::Sort() {
  // An enclosing period comes before those within it.
  const auto sort = [](auto& list) {
    const auto earlier = [](const Period& a, const Period& b) {
      return std::pair(a.start_ns, b.end_ns) < std::pair(b.start_ns, a.end_ns);
    };
    if (!std::ranges::is_sorted(list, earlier)) {
      std::ranges::stable_sort(list, earlier);
    }
  };
  sort(operations);
  sort(calls);
  sort(ranges);
  sort(steps);
  sort(module_loads);
  std::ranges::stable_sort(waits, {}, &WaitRecord::correlation);
  std::ranges::stable_sort(memory, {}, &MemorySample::time_ns);
}

Period Timeline::Span() const {
  return {operations.front().start_ns,
          std::ranges::max(operations, {}, &Period::end_ns).end_ns};
}

std::vector<int32_t> FindLaunchCalls(const Timeline& timeline) {
  // A runtime call can share its correlation with a driver call within it. The
  // first counts.
  std::vector<std::pair<int64_t, int32_t>> calls;
  calls.reserve(timeline.calls.size());
  for (const HostCall& call : timeline.calls) {
    calls.emplace_back(call.correlation, calls.size());
  }
  if (!std::ranges::is_sorted(calls)) std::ranges::sort(calls);
  std::vector<int32_t> launches;
  launches.reserve(timeline.operations.size());
  for (const DeviceOperation& operation : timeline.operations) {
    const auto found = std::ranges::lower_bound(
        calls, operation.correlation, {}, &std::pair<int64_t, int32_t>::first);
    const bool known = operation.correlation != 0 && found != calls.end() &&
                       found->first == operation.correlation;
    launches.push_back(known ? found->second : kNoIndex);
  }
  return launches;
}

}  // namespace streamlab
