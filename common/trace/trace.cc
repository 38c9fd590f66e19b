#include "common/trace/trace.h"

#include <cupti.h>
#include <cxxabi.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/base/data_files.h"
#include "common/cuda/check.h"
#include "common/cuda/device.h"
#include "common/cuda/loader/shared_library.h"
#include "common/timeline/occupancy.h"
#include "common/timeline/timeline.h"

// Calls a function of the loaded library.
#define CUPTI(function, ...) \
  State().library->Find<decltype(function)>(#function)(__VA_ARGS__)

namespace streamlab {
namespace {

struct Recorded {
  Activity activity;
  LaunchShape shape;  // Of a kernel.
};

struct Tracer {
  std::optional<SharedLibrary> library;
  std::atomic<bool> started = false;
  std::mutex mutex;  // CUPTI hands buffers back on a thread of its own.
  std::vector<Recorded> records;
  std::vector<TracedCall> calls;
  int64_t dropped = 0;
  std::atomic<int> lent = 0;  // The buffers that CUPTI holds.
};

Tracer& State() {
  static absl::NoDestructor<Tracer> tracer;
  return *tracer;
}

// The function's name with its template arguments, without namespaces of ours.
std::string KernelName(const char* mangled) {
  char* demangled = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
  std::string name = absl::StrReplaceAll(
      demangled != nullptr ? demangled : mangled,
      {{"void ", ""}, {"streamlab::", ""}, {"(anonymous namespace)::", ""}});
  std::free(demangled);
  const size_t arguments = name.find(">(");
  return name.substr(
      0, arguments == std::string::npos ? name.find('(') : arguments + 1);
}

template <typename Record>
Activity ActivityOf(const Record& record, const std::string& name,
                    const char* kind) {
  return {.name = name,
          .kind = kind,
          .stream = record.streamId,
          .start_ns = static_cast<int64_t>(record.start),
          .end_ns = static_cast<int64_t>(record.end),
          .correlation = record.correlationId};
}

template <typename Record>
Activity TransferOf(const Record& record, const char* kind) {
  Activity activity =
      ActivityOf(record, absl::StrCat(kind, " ", record.bytes, " B"), kind);
  activity.bytes = static_cast<int64_t>(record.bytes);
  return activity;
}

void KeepKernel(const CUpti_ActivityKernel9& kernel) {
  State().records.push_back(
      {ActivityOf(kernel, KernelName(kernel.name), "kernel"),
       {.blocks = int64_t{kernel.gridX} * kernel.gridY * kernel.gridZ,
        .block_threads = int64_t{kernel.blockX} * kernel.blockY * kernel.blockZ,
        .thread_registers = kernel.registersPerThread,
        .shared_bytes =
            kernel.staticSharedMemory + kernel.dynamicSharedMemory}});
}

void KeepCopy(const CUpti_ActivityMemcpy6& copy) {
  const bool up = copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
  const bool down = copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
  Activity activity = TransferOf(copy, up     ? "upload"
                                       : down ? "download"
                                              : "copy");
  activity.pageable = (up || down) && (up ? copy.srcKind : copy.dstKind) ==
                                          CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  State().records.push_back({std::move(activity)});
}

void KeepCall(const CUpti_ActivityAPI& call, CUpti_CallbackDomain domain) {
  const char* full_name = "";
  CUPTI(cuptiGetCallbackName, domain, call.cbid, &full_name);
  const std::string_view name = PlainCallName(full_name);
  if (KindOfCall(name) == HostCall::Kind::kOther &&
      !absl::StrContains(name, "Launch") && !absl::StrContains(name, "Async")) {
    return;
  }
  State().calls.push_back({.name = std::string(name),
                           .thread = call.threadId,
                           .start_ns = static_cast<int64_t>(call.start),
                           .end_ns = static_cast<int64_t>(call.end),
                           .correlation = call.correlationId});
}

void Keep(const CUpti_Activity& record) {
  if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    KeepKernel(reinterpret_cast<const CUpti_ActivityKernel9&>(record));
  } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    KeepCopy(reinterpret_cast<const CUpti_ActivityMemcpy6&>(record));
  } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    State().records.push_back({TransferOf(
        reinterpret_cast<const CUpti_ActivityMemset4&>(record), "memset")});
  } else if (record.kind == CUPTI_ACTIVITY_KIND_RUNTIME ||
             record.kind == CUPTI_ACTIVITY_KIND_DRIVER) {
    KeepCall(reinterpret_cast<const CUpti_ActivityAPI&>(record),
             record.kind == CUPTI_ACTIVITY_KIND_RUNTIME
                 ? CUPTI_CB_DOMAIN_RUNTIME_API
                 : CUPTI_CB_DOMAIN_DRIVER_API);
  }
}

void CUPTIAPI GiveBuffer(uint8_t** buffer, size_t* size, size_t* max_records) {
  *size = size_t{4} << 20;
  *buffer = static_cast<uint8_t*>(std::calloc(*size, 1));
  *max_records = 0;  // As many as fit.
  ++State().lent;
}

void CUPTIAPI TakeBuffer(CUcontext context, uint32_t stream, uint8_t* buffer,
                         size_t, size_t used) {
  const std::scoped_lock lock(State().mutex);
  CUpti_Activity* record = nullptr;
  while (CUPTI(cuptiActivityGetNextRecord, buffer, used, &record) ==
         CUPTI_SUCCESS) {
    Keep(*record);
  }
  size_t dropped = 0;
  CUPTI(cuptiActivityGetNumDroppedRecords, context, stream, &dropped);
  State().dropped += static_cast<int64_t>(dropped);
  std::free(buffer);
  --State().lent;
}

absl::Status Start() {
  const std::vector<std::filesystem::path> files =
      FindDataFiles("/libcupti.so.12");
  const std::string remedy = "unpack the whole bundle, which holds it";
  if (files.empty()) {
    return absl::UnimplementedError("CUPTI is missing; " + remedy);
  }
  const absl::Status loaded =
      State().library.emplace(files[0].string()).status();
  if (!loaded.ok()) {
    return absl::UnimplementedError(
        absl::StrCat(loaded.message(), "; ", remedy));
  }

  // There can be only one subscriber, so subscribing finds another profiler.
  // KERNEL, unlike CONCURRENT_KERNEL, would serialise the kernels.
  CUpti_SubscriberHandle subscriber = nullptr;
  CUptiResult result = CUPTI(
      cuptiSubscribe, &subscriber,
      [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {},
      nullptr);
  if (result == CUPTI_SUCCESS) {
    result = CUPTI(cuptiActivityRegisterCallbacks, GiveBuffer, TakeBuffer);
  }
  for (const auto kind :
       {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_RUNTIME,
        CUPTI_ACTIVITY_KIND_DRIVER}) {
    if (result == CUPTI_SUCCESS) result = CUPTI(cuptiActivityEnable, kind);
  }
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    return absl::UnimplementedError(
        "CUPTI is taken by another profiler; run without that");
  }
  if (result != CUPTI_SUCCESS) {
    const char* cause = "an unknown error";
    CUPTI(cuptiGetResultString, result, &cause);
    return absl::UnimplementedError(
        absl::StrCat("CUPTI doesn't start: ", cause));
  }
  State().started = true;
  return absl::OkStatus();
}

SmLimits LimitsOfCurrentCard() {
  cudaDeviceProp card;
  CUDA_CHECK(cudaGetDeviceProperties(&card, CurrentDevice()));
  return {.sm_count = card.multiProcessorCount,
          .threads = card.maxThreadsPerMultiProcessor,
          .registers = card.regsPerMultiprocessor,
          .shared_bytes = static_cast<int>(card.sharedMemPerMultiprocessor),
          .blocks = card.maxBlocksPerMultiProcessor,
          .reserved_shared_bytes =
              static_cast<int>(card.reservedSharedMemPerBlock)};
}

}  // namespace

absl::Status StartTracing() {
  static const absl::NoDestructor<absl::Status> status(Start());
  return *status;
}

int64_t TraceClockNs() {
  return std::chrono::nanoseconds(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

bool IsTracing() { return State().started; }

Trace TakeRecordedTrace() {
  CHECK(IsTracing());
  static const SmLimits limits = LimitsOfCurrentCard();
  CUDA_CHECK(cudaDeviceSynchronize());
  // Never forced. After forced flushes, CUPTI 12.9 can make the first launch of
  // a later branched graph end in cudaErrorLaunchFailure.
  CHECK_EQ(CUPTI(cuptiActivityFlushAll, 0), CUPTI_SUCCESS);

  const std::scoped_lock lock(State().mutex);
  // CUPTI keeps back a buffer that has an unfinished record.
  Trace trace = {.dropped = std::exchange(State().dropped, 0) + State().lent,
                 .calls = std::exchange(State().calls, {})};
  for (Recorded& record : std::exchange(State().records, {})) {
    // CUPTI leaves the stamps at 0 when it has no room for them.
    if (record.activity.start_ns == 0 ||
        record.activity.end_ns < record.activity.start_ns) {
      ++trace.dropped;
      continue;
    }
    record.activity.share = ShareOfCard(record.shape, limits);
    trace.activities.push_back(std::move(record.activity));
  }
  return trace;
}

}  // namespace streamlab
