#include "common/trace/trace.h"

#include <cupti.h>
#include <cxxabi.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <map>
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

struct Tracer {
  std::optional<SharedLibrary> library;
  std::atomic<bool> started = false;
  std::mutex mutex;  // CUPTI hands buffers back on a thread of its own.
  Timeline timeline;
  // The shape of each operation. Its share is set later, because CUPTI's thread
  // may not ask CUDA about the card.
  std::vector<LaunchShape> shapes;
  std::map<uint32_t, int32_t> threads;  // The number for each of CUPTI's ids.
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
DeviceOperation& KeepOperation(const Record& record, DeviceOperation::Kind kind,
                               std::string_view name,
                               const LaunchShape& shape) {
  Timeline& timeline = State().timeline;
  DeviceOperation& operation = timeline.operations.emplace_back();
  operation.start_ns = static_cast<int64_t>(record.start);
  operation.end_ns = static_cast<int64_t>(record.end);
  operation.correlation = record.correlationId;
  operation.stream = static_cast<int32_t>(record.streamId);
  operation.name = timeline.names.Add(name);
  operation.kind = kind;
  State().shapes.push_back(shape);
  return operation;
}

template <typename Record>
DeviceOperation& KeepTransfer(const Record& record,
                              DeviceOperation::Kind kind) {
  DeviceOperation& operation = KeepOperation(
      record, kind, absl::StrCat(NameOf(kind), " ", record.bytes, " B"), {});
  operation.bytes = static_cast<int64_t>(record.bytes);
  return operation;
}

void KeepKernel(const CUpti_ActivityKernel9& kernel) {
  KeepOperation(
      kernel, DeviceOperation::Kind::kKernel, KernelName(kernel.name),
      {.blocks = int64_t{kernel.gridX} * kernel.gridY * kernel.gridZ,
       .block_threads = int64_t{kernel.blockX} * kernel.blockY * kernel.blockZ,
       .thread_registers = kernel.registersPerThread,
       .shared_bytes = kernel.staticSharedMemory + kernel.dynamicSharedMemory});
}

void KeepCopy(const CUpti_ActivityMemcpy6& copy) {
  using enum DeviceOperation::Kind;
  const bool up = copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
  const bool down = copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
  DeviceOperation& operation = KeepTransfer(copy, up     ? kUpload
                                                  : down ? kDownload
                                                         : kDeviceCopy);
  operation.pageable = (up || down) && (up ? copy.srcKind : copy.dstKind) ==
                                           CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
}

void KeepCall(const CUpti_ActivityAPI& call, CUpti_CallbackDomain domain) {
  const char* full_name = "";
  CUPTI(cuptiGetCallbackName, domain, call.cbid, &full_name);
  const std::string_view name = PlainCallName(full_name);
  if (KindOfCall(name) == HostCall::Kind::kOther &&
      !absl::StrContains(name, "Launch") && !absl::StrContains(name, "Async")) {
    return;
  }
  Tracer& tracer = State();
  tracer.timeline.calls.push_back(
      {{static_cast<int64_t>(call.start), static_cast<int64_t>(call.end)},
       call.correlationId,
       tracer.threads.try_emplace(call.threadId, tracer.threads.size())
           .first->second,
       tracer.timeline.names.Add(name),
       KindOfCall(name)});
}

void Keep(const CUpti_Activity& record) {
  if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    KeepKernel(reinterpret_cast<const CUpti_ActivityKernel9&>(record));
  } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    KeepCopy(reinterpret_cast<const CUpti_ActivityMemcpy6&>(record));
  } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    KeepTransfer(reinterpret_cast<const CUpti_ActivityMemset4&>(record),
                 DeviceOperation::Kind::kMemset);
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
  Trace trace = {.dropped = std::exchange(State().dropped, 0) + State().lent};
  Timeline& timeline =
      trace.processes.emplace_back(std::exchange(State().timeline, {}));
  for (size_t index = 0;
       const LaunchShape& shape : std::exchange(State().shapes, {})) {
    timeline.operations[index++].share = ShareOfCard(shape, limits);
  }
  // CUPTI leaves the stamps at 0 when it has no room for them.
  trace.dropped += static_cast<int64_t>(
      std::erase_if(timeline.operations, [](const DeviceOperation& operation) {
        return operation.start_ns == 0 || operation.length_ns() < 0;
      }));
  timeline.Sort();
  return trace;
}

}  // namespace streamlab
