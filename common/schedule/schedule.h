// A schedule is GPU work written down as data: buffers, streams, and the
// operations that the host issues, in order. The checker, the evaluator and the
// executor all read the same one, so what is proved is what is timed.
//
//   Schedule s;
//   const Range x = s.Input("x", Space::kPinned, n);
//   const Range on_device = s.Scratch("on_device", Space::kDevice, n);
//   const StreamId upload = s.AddStream(), compute = s.AddStream();
//   s.Copy(upload, x, on_device);
//   s.Wait(compute, s.Record(upload));
//   s.Launch(compute, Relu(on_device, s.Output("y", Space::kDevice, n)));
//   s.HostWait(compute);
//
// No wait is ever inferred. Misuse, such as a range outside its buffer, is a
// bug in the study and stops the program.

#ifndef STREAMLAB_COMMON_SCHEDULE_SCHEDULE_H_
#define STREAMLAB_COMMON_SCHEDULE_SCHEDULE_H_

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/schedule/element_type.h"
#include "common/schedule/range.h"

struct CUstream_st;  // cudaStream_t points to this. No CUDA header is needed.

namespace streamlab {

enum class Space { kDevice, kPinned, kPageable };
enum class Role { kInput, kOutput, kScratch };

// A buffer is one named array of a schedule.
struct Buffer {
  int64_t bytes() const { return count * SizeOf(type); }
  int64_t cpu_bytes() const { return count * SizeOf(CpuTypeOf(type)); }

  std::string name;
  Space space = Space::kDevice;
  Role role = Role::kScratch;
  int64_t count = 0;
  // InputOptions and OutputOptions describe the fields from here on.
  int64_t first = 0;
  float low = 0;
  float high = 0;
  double tolerance = 0;
  int64_t stride = 1;
  bool relative = false;
  ElementType type = ElementType::kFloat32;
  std::string series;
  std::function<void(void* values, uint64_t seed)> fill;  // See InputFrom.
};

// InputOptions say how an input is filled.
// An input's values are uniform in [low, high), and depend only on the run's
// seed, the input's name and the position. A worker that holds only a slice of
// an input or output gives the position of the slice's first element.
// Integers are rounded down, and with the default bounds take every value.
struct InputOptions {
  float low = -1;
  float high = 1;
  int64_t first = 0;
  ElementType type = ElementType::kFloat32;
  // This takes the place of the name, for inputs that are slices of one series.
  std::string series;
};

// OutputOptions say how an output is compared with the reference's.
struct OutputOptions {
  double tolerance = 0;  // The absolute error allowed in each element.
  int64_t first = 0;
  // A stride is for a result that the CPU would take minutes over. The
  // reference need write only every stride-th element; the others must merely
  // be finite.
  int64_t stride = 1;
  // If this is set, the tolerance is a multiple of the reference's root mean
  // square.
  bool relative = false;
  ElementType type = ElementType::kFloat32;
};

// KernelArguments holds the addresses of a kernel's ranges, in the order that
// it declared them.
struct KernelArguments {
  // T must be the buffer's type. In a reference, that of a 16-bit float is
  // float.
  template <typename T>
  const T* Read(size_t index) const {
    return static_cast<const T*>(Address(reads, index, ElementTypeOf<T>(), 0));
  }
  template <typename T>
  T* Write(size_t index) const {
    return static_cast<T*>(
        Address(writes, index, ElementTypeOf<T>(), reads.size()));
  }
  template <typename T>
  T* Atomic(size_t index) const {
    return static_cast<T*>(Address(atomics, index, ElementTypeOf<T>(),
                                   reads.size() + writes.size()));
  }

  // These are the ranges' addresses. A kernel whose buffers are all float32 can
  // use them directly.
  absl::Span<float* const> reads;
  absl::Span<float* const> writes;
  absl::Span<float* const> atomics;
  // These are the types of the reads, the writes and the atomics, in that
  // order.
  absl::Span<const ElementType> types;

 private:
  void* Address(absl::Span<float* const> addresses, size_t index,
                ElementType type, size_t first_type) const;
};

// A kernel describes one launch. It must touch only its ranges, and write all
// of `writes`.
struct Kernel {
  std::array<const std::vector<Range>*, 3> ranges() const {
    return {&reads, &writes, &atomics};
  }

  std::string name;
  std::vector<Range> reads;
  std::vector<Range> writes;
  std::function<void(const KernelArguments&, CUstream_st*)> launch;
  // The reference computes the same result on the CPU.
  std::function<void(const KernelArguments&)> reference;
  // This is optional. It is called once, before any launch or capture and
  // outside the clock, to make a library's handle, say. It may write the
  // kernel's ranges. It returns the bytes of device memory that it added, and
  // that stay with the kernel. ResourceExhausted skips the case, and another
  // error fails it.
  std::function<absl::StatusOr<int64_t>(const KernelArguments&, CUstream_st*)>
      prepare;
  // The kernel changes these ranges only by atomic operations whose order
  // doesn't matter. Those race only with plain reads and writes, and need an
  // earlier write.
  std::vector<Range> atomics;
  // This says whether the kernel follows its ranges' pitches. If not, none may
  // be strided.
  bool takes_strides = false;
};

// A high priority puts a stream's blocks first as room comes free. It pre-empts
// nothing.
enum class Priority { kOrdinary, kHigh };

// Level 0 is kOrdinary, and one past the card's highest is kHigh. Hopper's
// highest is 5.
constexpr Priority PriorityLevel(int level) {
  return Priority{level > 0 ? -level : 0};
}

// An SmRange is the SMs [first, end) of the card, as a green context. They come
// in groups of kGroup, and a group counts if its first SM does.
struct SmRange {
  static constexpr int kGroup = 8;

  int first = 0;
  int end = 1 << 30;
};

enum class StreamId : int { kNone = -1 };
enum class EventId : int { kNone = -1 };

// An operation is one thing that the host issues.
struct Operation {
  enum class Kind { kCopy, kLaunch, kRecord, kWait, kHostWait, kPause };

  bool is_work() const { return kind == Kind::kCopy || kind == Kind::kLaunch; }
  int stream_index() const { return static_cast<int>(stream); }
  int event_index() const { return static_cast<int>(event); }

  Kind kind = Kind::kCopy;
  StreamId stream = StreamId::kNone;  // A host's wait for an event has none.
  EventId event = EventId::kNone;
  Kernel work;  // A copy has one range of each kind, and no functions.
  // A launch that runs on the host has a stream that stands for the host.
  bool on_host = false;
  double pause_ms = 0;
  std::source_location where;
};

class Schedule {
 public:
  using Where = std::source_location;

  // Inputs are filled before the clock starts, and are never written. Outputs
  // are compared with the reference's of the same name.
  Range Input(std::string name, Space space, int64_t count,
              InputOptions options = {});
  // Adds an input whose values fill(absl::Span<T>, seed) gives. A point's
  // inputs of one name share their memory, so they must have the same values.
  template <typename T, typename Function>
  Range InputFrom(const std::string& name, Space space, int64_t count,
                  Function fill, ElementType type = ElementTypeOf<T>()) {
    return AddFilledInput(
        {.name = name,
         .space = space,
         .role = Role::kInput,
         .count = count,
         .type = type,
         .fill =
             [=](void* values, uint64_t seed) {
               fill(absl::Span<T>(static_cast<T*>(values), count), seed);
             }},
        ElementTypeOf<T>());
  }
  Range Output(std::string name, Space space, int64_t count,
               OutputOptions options = {});
  Range Scratch(std::string name, Space space, int64_t count,
                ElementType type = ElementType::kFloat32);

  StreamId AddStream(Priority priority = Priority::kOrdinary);
  // Adds a stream whose kernels run only on those SMs. See CanUseSms in
  // common/cuda/partitions.h.
  StreamId AddStream(Priority priority, SmRange sms);
  std::vector<StreamId> AddStreams(int64_t count);

  // Gives each stream so far an equal share of the SMs to itself, as a green
  // context. None may have a priority. See CanPartition in
  // common/cuda/partitions.h.
  void PartitionSms();

  // Has the host sleep in its waits. By default it spins, which is quicker.
  void SleepInWaits() { sleeps_ = true; }

  // Work on no elements is left out, so uneven chunks need no special case.
  // Both sides of a copy have one type and, if both are strided, one width.
  void Copy(StreamId stream, Range from, Range to,
            Where where = Where::current());
  void Launch(StreamId stream, Kernel kernel, Where where = Where::current());

  // The issuing thread itself runs the kernel's reference, which may touch any
  // host memory but 16-bit floats. It waits for nothing, and can't be in a
  // graph.
  void RunOnHost(Kernel kernel, Where where = Where::current());

  // Each record makes a fresh event, so a wait can't come before its record.
  EventId Record(StreamId stream, Where where = Where::current());
  void Wait(StreamId stream, EventId event, Where where = Where::current());

  // Blocks the host, and so orders everything that it issues afterwards.
  void HostWait(StreamId stream, Where where = Where::current());
  void HostWait(EventId event, Where where = Where::current());

  // Keeps the host busy, as a slow caller would be. It orders nothing. A graph
  // is issued in one call, and keeps only a pause that is the first operation.
  void Pause(double milliseconds, Where where = Where::current());

  // Returns a copy that lacks the wait at `index`, as if it had been forgotten.
  Schedule WithoutWait(int index) const;

  // Returns the same buffers, with no streams, events or operations.
  Schedule WithoutStreams() const;

  const std::vector<Buffer>& buffers() const { return buffers_; }
  const std::vector<Operation>& operations() const { return operations_; }
  const std::vector<Priority>& priorities() const { return priorities_; }
  const std::vector<std::optional<SmRange>>& sms() const { return sms_; }
  int stream_count() const { return static_cast<int>(priorities_.size()); }
  int event_count() const { return event_count_; }
  int partitions() const { return partitions_; }
  bool sleeps() const { return sleeps_; }

  // Returns the size of all buffers in `space`.
  int64_t Bytes(Space space) const;

  // Returns text such as "copy x[0, 8) -> y[0, 8) on stream 1 (study.cc:42)".
  std::string Describe(int operation) const;
  std::string Describe(Range range) const;

 private:
  Range AddBuffer(Buffer buffer);
  Range AddFilledInput(Buffer buffer, ElementType filled);
  void Add(Operation operation);
  void CheckRange(const Operation& operation, const Range& range) const;

  std::vector<Buffer> buffers_;
  std::set<std::string> names_;  // These are the buffers' names.
  std::vector<Operation> operations_;
  // These two have an element for each stream.
  std::vector<Priority> priorities_;
  std::vector<std::optional<SmRange>> sms_;
  int event_count_ = 0;
  StreamId host_ = StreamId::kNone;
  int partitions_ = 0;
  bool sleeps_ = false;
};

std::vector<Buffer> OutputsOf(const Schedule& schedule);

// CopyRows describes a copy as rows, for the harness. There is one row if
// neither side is strided.
struct CopyRows {
  int64_t count = 0;
  int64_t bytes = 0;  // This is a row's size. The pitches are in bytes too.
  int64_t from_pitch = 0;
  int64_t to_pitch = 0;
};
CopyRows RowsOf(const Kernel& copy, ElementType type);

// BoundRanges holds the addresses of a schedule's ranges, for the harness. They
// are worked out ahead so that running them costs no look-ups.
class BoundRanges {
 public:
  // With kFloats, elements are of their CpuTypeOf.
  enum class Storage { kFloats, kAsDeclared };

  // `buffers` has the address of each of the schedule's buffers.
  BoundRanges(const Schedule& schedule, absl::Span<float* const> buffers,
              Storage storage = Storage::kFloats);
  BoundRanges(const BoundRanges&) = delete;
  BoundRanges& operator=(const BoundRanges&) = delete;

  const KernelArguments& operator[](size_t operation) const {
    return arguments_[operation];
  }

 private:
  std::vector<float*> addresses_;
  std::vector<ElementType> types_;
  std::vector<KernelArguments> arguments_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_SCHEDULE_SCHEDULE_H_
