// What one card and the host threads that feed it did, whichever tool traced
// it.

#ifndef STREAMLAB_COMMON_TIMELINE_TIMELINE_H_
#define STREAMLAB_COMMON_TIMELINE_TIMELINE_H_

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "common/timeline/periods.h"

namespace streamlab {

using NameId = int32_t;  // 0 is the empty name.

// Holds each distinct name once.
class Names {
 public:
  Names() { Add(""); }
  Names(const Names& other) {
    for (const std::string& text : other.texts_) Add(text);
  }
  Names(Names&&) noexcept = default;
  Names& operator=(Names&&) noexcept = default;

  NameId Add(std::string_view name);
  const std::string& operator[](NameId id) const { return texts_[id]; }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, NameId> ids_;
};

// In place of an index.
inline constexpr int32_t kNoIndex = -1;

// The id that CUPTI gives the legacy default stream of a process's first
// context.
inline constexpr int32_t kDefaultStreamId = 7;

struct DeviceOperation : Period {
  enum class Kind : uint8_t {
    kKernel,
    kUpload,
    kDownload,
    kDeviceCopy,
    kMemset,
    // The driver moved pages of managed memory. No stream orders that.
    kMigration
  };

  bool uses_bus() const {
    return kind == Kind::kUpload || kind == Kind::kDownload;
  }

  int64_t correlation = 0;  // Equals that of its call. 0 if unknown.
  int64_t bytes = 0;
  int32_t stream = 0;
  NameId name = 0;
  float share = 0;  // Of the card's room for blocks. See ShareOfCard.
  Kind kind = Kind::kKernel;
  bool pageable = false;
  bool communicates = false;  // It exchanges data with other cards.
};

// Whether a kernel of this full name belongs to NCCL or a library like it.
bool IsCommunicationKernel(std::string_view name);

// A call of CUDA's runtime or driver.
struct HostCall : Period {
  enum class Kind : uint8_t {
    kOther,  // Includes launches and asynchronous copies.
    kGraphLaunch,
    kBlockingCopy,
    kRecord,
    kStreamWait,
    kStreamSync,
    kEventSync,
    kDeviceSync,
    kAllocate,
    kFree,  // Waits for the device.
  };

  int64_t correlation = 0;
  int32_t thread = 0;
  NameId name = 0;
  Kind kind = Kind::kOther;
};

// "cudaMemcpy" for "cudaMemcpy_ptds_v7000" or "cudaMemcpy_v3020".
std::string_view PlainCallName(std::string_view name);

HostCall::Kind KindOfCall(std::string_view plain_name);

// What the program was doing around its calls. Ranges of a thread nest.
struct HostRange : Period {
  enum class Kind : uint8_t {
    kOperator,
    kPythonFunction,
    kDataLoader,
    kAnnotation
  };

  int32_t thread = 0;
  NameId name = 0;
  NameId source = 0;  // "train.py(12): step", if the trace has it.
  Kind kind = Kind::kOperator;
};

// What a trace says of the arguments of a call that waits.
struct WaitRecord {
  int64_t correlation = 0;
  int32_t stream = 0;  // The one that waits, or that the host waits for.
  // Of the event, if known: its stream, and the call that recorded it.
  std::optional<int32_t> source_stream;
  int64_t record_correlation = 0;
};

// The state of a caching allocator.
struct MemorySample {
  int64_t time_ns = 0;
  int64_t allocated_bytes = 0;
  int64_t reserved_bytes = 0;
};

struct Timeline {
  // Puts every list in order of time, as its readers expect.
  void Sort();

  // From the first operation's start to the last end. Needs an operation.
  Period Span() const;

  Names names;
  std::vector<DeviceOperation> operations;
  std::vector<HostCall> calls;
  std::vector<HostRange> ranges;
  std::vector<Period> steps;  // The profiler's marks, on the host.
  // When the driver loaded or compiled kernels, if the profiler recorded that.
  std::vector<Period> module_loads;
  std::vector<WaitRecord> waits;
  std::vector<MemorySample> memory;
  // The end of work that was issued before tracing began, and is left out.
  int64_t earlier_work_end_ns = INT64_MIN;
  int32_t default_stream = kDefaultStreamId;
  // streamlab traced it, so there is no interpreter between its calls.
  bool compiled = false;
};

// The index of each operation's call, or kNoIndex.
std::vector<int32_t> FindLaunchCalls(const Timeline& timeline);

// The time within `window` for which an operation that passes `counts` ran.
template <typename Predicate>
int64_t BusyNs(const Timeline& timeline, Period window, Predicate counts) {
  int64_t busy_ns = 0;
  for (const DeviceOperation& operation : timeline.operations) {
    if (!counts(operation)) continue;
    const int64_t end_ns = std::min(operation.end_ns, window.end_ns);
    if (end_ns <= window.start_ns || operation.start_ns >= end_ns) continue;
    busy_ns += end_ns - std::max(operation.start_ns, window.start_ns);
    window.start_ns = end_ns;
  }
  return busy_ns;
}

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TIMELINE_TIMELINE_H_
