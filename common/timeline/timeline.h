// A timeline says what one card and the host threads that feed it did. It is
// the only form of a trace in memory: CUPTI's records and every profiler's file
// are read into it.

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

// The number of a name in a `Names`. The empty name is 0.
using NameId = int32_t;

// A table that holds each distinct name once.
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
  const std::deque<std::string>& texts() const { return texts_; }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, NameId> ids_;
};

// The index of something that is absent.
inline constexpr int32_t kNoIndex = -1;

// The id that CUPTI gives the legacy default stream of a process's first
// context.
inline constexpr int32_t kDefaultStreamId = 7;

// A kernel, a copy, a memset or a migration that ran on the card.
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

  int64_t correlation = 0;  // It equals its call's, or is 0 if unknown.
  int64_t bytes = 0;
  int32_t stream = 0;
  NameId name = 0;
  float share = 0;  // A kernel's ShareOfCard.
  Kind kind = Kind::kKernel;
  bool pageable = false;
  bool communicates = false;  // It exchanges data with other cards.
};

// Returns the word that stored traces have for a kind, such as "upload".
std::string_view NameOf(DeviceOperation::Kind kind);

// Whether a kernel of this full name belongs to NCCL or a library like it.
bool IsCommunicationKernel(std::string_view name);

// A call of CUDA's runtime or driver.
struct HostCall : Period {
  enum class Kind : uint8_t {
    kOther,  // Launches and asynchronous copies are among these.
    kGraphLaunch,
    kBlockingCopy,
    kRecord,
    kStreamWait,
    kStreamSync,
    kEventSync,
    kDeviceSync,
    kAllocate,
    kFree,  // It waits for the device.
  };

  int64_t correlation = 0;
  int32_t thread = 0;
  NameId name = 0;
  Kind kind = Kind::kOther;
};

// Returns a call's name without its suffixes: "cudaMemcpy" for
// "cudaMemcpy_ptds_v7000" or "cudaMemcpy_v3020".
std::string_view PlainCallName(std::string_view name);

HostCall::Kind KindOfCall(std::string_view plain_name);

// A range says what the program was doing around its calls. The ranges of one
// thread nest.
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
  // The event's stream and the call that recorded it, if the trace has them.
  std::optional<int32_t> source_stream;
  int64_t record_correlation = 0;
};

// The state of a caching allocator.
struct MemorySample {
  int64_t time_ns = 0;
  int64_t allocated_bytes = 0;
  int64_t reserved_bytes = 0;
};

// The records of one process on one card. Threads are numbered from 0.
struct Timeline {
  // Puts every list in order of time, as its readers expect.
  void Sort();

  // Returns the period from the first operation's start to the last end. There
  // must be an operation.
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

// Returns the index of each operation's call, or kNoIndex.
std::vector<int32_t> FindLaunchCalls(const Timeline& timeline);

// Returns the time within `window` for which an operation that passes `counts`
// ran.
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
