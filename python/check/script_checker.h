// The judge of `streamlab check`. It is told what a PyTorch script does, as
// that happens, and lowers it to the steps of the one checker. What it adds are
// the rules of PyTorch's allocator and of the legacy default stream.
//
// Threads, streams, events and sites are numbered from 0 by the caller. Stream
// 0 is the default stream, and kNoStream means the host thread itself. A site
// is a line of the script together with the stream that it ran on.

#ifndef STREAMLAB_PYTHON_CHECK_SCRIPT_CHECKER_H_
#define STREAMLAB_PYTHON_CHECK_SCRIPT_CHECKER_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "common/schedule/check/clocks.h"
#include "common/schedule/check/step.h"
#include "common/schedule/check/step_checker.h"
#include "python/check/byte_ranges.h"

namespace streamlab::check {

// One operator's read or write of one tensor.
struct TensorUse {
  int buffer = 0;
  bool writes = false;
  TensorLayout layout;
};

// Something that could go wrong between two sites. Each pair is given once.
struct Finding {
  enum class Kind {
    kRace,  // Nothing orders two streams' uses.
    // Two threads may issue their uses in either order, so a wait between the
    // streams may come too early.
    kUnorderedThreads,
    kHostRace,  // Nothing orders the host's use and a stream's.
    // The allocation at `later` may get memory that `earlier` still uses.
    kFreedEarly,
    // `later` uses memory that was allocated at `earlier`, and may still be in
    // use by the work before that.
    kUsedEarly,
    // `later` goes on allocating while its freed memory waits for `earlier`.
    kMemoryGrowth,
  };

  Kind kind = Kind::kRace;
  int earlier = 0;
  int later = 0;
  bool earlier_writes = false;
  bool later_writes = false;
  int buffer = 0;  // It may have been freed since.
  int origin = 0;  // The site that allocated the buffer.
};

class ScriptChecker {
 public:
  // A site counts as growing once this many of its freed buffers are waiting.
  static constexpr size_t kMostWaiting = 16;

  // Returns the number of a new buffer from the stream's pool. With kNoStream
  // it is memory that no stream's pool will hand out again.
  int Allocate(int site, int thread, int stream, int64_t bytes);
  void Free(int buffer, int thread);

  // Keeps the buffer from reuse until that stream has caught up with its free.
  void RecordStream(int buffer, int stream);

  void Work(int site, int thread, int stream, std::span<const TensorUse> uses);

  void Record(int thread, int stream, int event);
  void Wait(int thread, int stream, int event);
  void WaitForStream(int thread, int stream);
  void WaitForCard(int thread);

  // Whether the thread has waited for all the work that the event follows.
  bool HasSeen(int thread, int event);

  // Has the stream take turns with the default stream, as one does that was
  // made without cudaStreamNonBlocking. PyTorch's own streams don't.
  void MakeBlocking(int stream) { blocking_.insert(stream); }

  bool has_findings() const { return !findings_.empty(); }
  Finding TakeFinding();

 private:
  struct Buffer {
    int origin = 0;
    int home = kNoStream;  // The stream whose pool it is from.
    int pool = 0;
    // The thread that allocated it, and that thread's handovers until then.
    int thread = 0;
    int64_t handovers = 0;
    bool is_shared = false;  // Whether another thread may have it.
    int foreign_site = -1;   // Its last use on another stream than its home.
    std::set<int> recorded;
    // Once it is freed, the sites that no recorded stream had waited for.
    std::optional<std::set<int>> unrecorded;
  };

  // The clock that a freed buffer waits for, and the site that it waits on.
  struct Waiting {
    Clock clock;
    int site = 0;
  };

  std::vector<Fault> Add(const Step& step);
  const Clock& ClockOf(int lane_thread, int stream);
  void Order(int from_thread, int from_stream, int to_thread, int to_stream);
  void TakeTurns(int thread, int stream);
  void Reuse(int buffer, int site, int thread);
  void Judge(const Step& step, const std::vector<Fault>& faults);
  void Report(const Finding& finding);

  StepChecker checker_;
  Clocks clocks_;  // They follow the checker's own, which it doesn't show.
  std::vector<Buffer> buffers_;
  std::vector<int> spare_buffers_;
  std::map<int, std::vector<int>> freed_;       // By pool, until it allocates.
  std::map<int, std::deque<Waiting>> waiting_;  // By the site that allocated.
  std::map<int, Clock> events_;
  std::map<int, int64_t> handovers_;  // By thread, its records on the host.
  std::vector<int> site_streams_;
  std::set<int> streams_;
  std::set<int> blocking_;
  std::set<std::tuple<Finding::Kind, int, int>> reported_;
  std::deque<Finding> findings_;
};

}  // namespace streamlab::check

#endif  // STREAMLAB_PYTHON_CHECK_SCRIPT_CHECKER_H_
