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

#include <cstdint>
#include <functional>
#include <set>
#include <source_location>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

struct CUstream_st;  // cudaStream_t points to this. No CUDA header is needed.

namespace streamlab {

enum class Space { kDevice, kPinned, kPageable };
enum class Role { kInput, kOutput, kScratch };

// How the card stores an element. The CPU always holds it as a float. Only
// kernels can use the narrow types: they take such a range's address as a
// float*, and cast it.
enum class ElementType { kFloat32, kFloat16, kBfloat16 };

constexpr int64_t SizeOf(ElementType type) {
  return type == ElementType::kFloat32 ? 4 : 2;
}

struct Buffer {
  int64_t bytes() const { return count * SizeOf(type); }
  int64_t float_bytes() const { return count * int64_t{sizeof(float)}; }

  std::string name;
  Space space = Space::kDevice;
  Role role = Role::kScratch;
  int64_t count = 0;
  // See InputOptions and OutputOptions.
  int64_t first = 0;
  float low = 0;
  float high = 0;
  double tolerance = 0;
  int64_t stride = 1;
  bool relative = false;
  ElementType type = ElementType::kFloat32;
  std::string series;
};

// An input's values are uniform in [low, high), and depend only on the run's
// seed, the input's name and the position. A worker that holds only a part of
// an input or output gives the position of the part's first element.
struct InputOptions {
  float low = -1;
  float high = 1;
  int64_t first = 0;
  ElementType type = ElementType::kFloat32;
  // Takes the place of the name, for inputs that are parts of one series.
  std::string series;
};

struct OutputOptions {
  double tolerance = 0;  // The absolute error allowed in each element.
  int64_t first = 0;
  // For a result that the CPU would take minutes over. The reference need write
  // only every stride-th element; the others must merely be finite.
  int64_t stride = 1;
  // Whether the tolerance is a multiple of the reference's root mean square.
  bool relative = false;
  ElementType type = ElementType::kFloat32;
};

// Consecutive elements of one buffer.
struct Range {
  Range Slice(int64_t start, int64_t length) const;

  // Piece `index` of `pieces` nearly equal ones. Pieces start at multiples of
  // four elements where the range is long enough, to keep 16-byte alignment.
  Range Chunk(int64_t index, int64_t pieces) const;

  int64_t end() const { return offset + count; }
  bool operator==(const Range&) const = default;

  int buffer = -1;
  int64_t offset = 0;
  int64_t count = 0;
};

// The addresses of a kernel's ranges, in the order that it declared them.
struct KernelArguments {
  absl::Span<float* const> reads;
  absl::Span<float* const> writes;
};

// One launch. It must touch only its ranges, and write all of `writes`.
struct Kernel {
  std::string name;
  std::vector<Range> reads;
  std::vector<Range> writes;
  std::function<void(const KernelArguments&, CUstream_st*)> launch;
  std::function<void(const KernelArguments&)>
      reference;  // The same on the CPU.
  // Optional. Called once, before any launch or capture and outside the clock,
  // to make a library's handle, say. It may write the kernel's ranges. It
  // returns the bytes of device memory that it added, and that stay with the
  // kernel. ResourceExhausted skips the case, and another error fails it.
  std::function<absl::StatusOr<int64_t>(const KernelArguments&, CUstream_st*)>
      prepare;
};

// A high priority puts a stream's blocks first as room comes free. It pre-empts
// nothing.
enum class Priority { kOrdinary, kHigh };

enum class StreamId : int { kNone = -1 };
enum class EventId : int { kNone = -1 };

struct Operation {
  enum class Kind { kCopy, kLaunch, kRecord, kWait, kHostWait, kPause };

  bool is_work() const { return kind == Kind::kCopy || kind == Kind::kLaunch; }
  int stream_index() const { return static_cast<int>(stream); }
  int event_index() const { return static_cast<int>(event); }

  Kind kind = Kind::kCopy;
  StreamId stream = StreamId::kNone;  // None when the host waits for an event.
  EventId event = EventId::kNone;
  Kernel work;  // A copy has one range of each kind, and no functions.
  bool on_host =
      false;  // Of a launch. It has a stream that stands for the host.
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
  Range Output(std::string name, Space space, int64_t count,
               OutputOptions options = {});
  Range Scratch(std::string name, Space space, int64_t count,
                ElementType type = ElementType::kFloat32);

  StreamId AddStream(Priority priority = Priority::kOrdinary);
  std::vector<StreamId> AddStreams(int64_t count);

  // Gives each stream so far an equal share of the SMs to itself, as a green
  // context. None may have a priority. See CanPartition in
  // common/cuda/partitions.h.
  void PartitionSms();

  // Has the host sleep in its waits. By default it spins, which is quicker.
  void SleepInWaits() { sleeps_ = true; }

  // Work on no elements is left out, so uneven chunks need no special case.
  void Copy(StreamId stream, Range from, Range to,
            Where where = Where::current());
  void Launch(StreamId stream, Kernel kernel, Where where = Where::current());

  // The issuing thread itself runs the kernel's reference, which may touch any
  // host memory. It waits for nothing, and can't be part of a graph.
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

  // A copy that lacks the wait at `index`: what if it were forgotten?
  Schedule WithoutWait(int index) const;

  // The same buffers, with no streams, events or operations.
  Schedule WithoutStreams() const;

  const std::vector<Buffer>& buffers() const { return buffers_; }
  const std::vector<Operation>& operations() const { return operations_; }
  const std::vector<Priority>& priorities() const { return priorities_; }
  int stream_count() const { return static_cast<int>(priorities_.size()); }
  int event_count() const { return event_count_; }
  int partitions() const { return partitions_; }
  bool sleeps() const { return sleeps_; }

  // The size of all buffers in `space`.
  int64_t Bytes(Space space) const;

  // As in "copy x[0, 8) -> y[0, 8) on stream 1 (study.cc:42)".
  std::string Describe(int operation) const;
  std::string Describe(Range range) const;

 private:
  Range AddBuffer(Buffer buffer);
  void Add(Operation operation);

  std::vector<Buffer> buffers_;
  std::set<std::string> names_;  // Of the buffers.
  std::vector<Operation> operations_;
  std::vector<Priority> priorities_;  // Of each stream.
  int event_count_ = 0;
  StreamId host_ = StreamId::kNone;
  int partitions_ = 0;
  bool sleeps_ = false;
};

std::vector<Buffer> OutputsOf(const Schedule& schedule);

// For the harness. The addresses of a schedule's ranges, worked out ahead so
// that running them costs no look-ups.
class BoundRanges {
 public:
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
  std::vector<KernelArguments> arguments_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_SCHEDULE_SCHEDULE_H_
