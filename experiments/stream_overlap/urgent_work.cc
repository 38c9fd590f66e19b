#include "experiments/stream_overlap/urgent_work.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "common/results/statistics.h"
#include "experiments/stream_overlap/round_trip.h"
#include "kernels/kernels.h"

namespace streamlab {
namespace {

// Requests in a sample. Each meets the bulk work at another phase.
int Requests(const Point& point) { return point.small() ? 2 : 10; }

double Phase(int request, int requests) { return (request + 0.5) / requests; }

Schedule UrgentKernel(const SpinShape& bulk, int requests, Priority priority) {
  constexpr SpinShape kUrgent = {
      .blocks = 4, .block_threads = 128, .nanoseconds = 5000};
  Schedule s;
  const Range bulk_output = s.Output("bulk", Space::kDevice, bulk.blocks);
  const Range urgent_output =
      s.Output("urgent", Space::kDevice, kUrgent.blocks);
  const StreamId background = s.AddStream();
  const StreamId foreground = s.AddStream(priority);
  for (int i = 0; i < requests; ++i) {
    s.Launch(background, Spin(bulk, bulk_output));
    // The bulk gets 50 us to start, and then any phase of its first block.
    s.Pause(0.05 +
            Phase(i, requests) * static_cast<double>(bulk.nanoseconds) / 1e6);
    s.Launch(foreground, Spin(kUrgent, urgent_output));
    s.HostWait(foreground);
    s.HostWait(background);
  }
  return s;
}

struct Uploads {
  int64_t chunks() const { return (bulk + chunk - 1) / chunk; }

  int64_t bulk = 0;
  int64_t chunk = 0;  // The last may be shorter.
  int64_t small = 0;
  int requests = 0;
};

// A `paced` host issues a chunk only when the last has ended. Otherwise all are
// in the queue when the small copy arrives.
Schedule SmallCopy(const Uploads& job, Priority priority, bool paced) {
  Schedule s;
  const Range bulk_from = s.Input("bulk_from", Space::kPinned, job.bulk);
  const Range bulk_to = s.Output("bulk_to", Space::kDevice, job.bulk);
  const Range small_from = s.Input("small_from", Space::kPinned, job.small);
  const Range small_to = s.Output("small_to", Space::kDevice, job.small);
  const StreamId background = s.AddStream();
  const StreamId foreground = s.AddStream(priority);
  for (int i = 0; i < job.requests; ++i) {
    const int64_t arrives_after =
        paced ? i * job.chunks() / job.requests : job.chunks() - 1;
    for (int64_t chunk = 0; chunk < job.chunks(); ++chunk) {
      const int64_t start = chunk * job.chunk;
      const int64_t length = std::min(job.chunk, job.bulk - start);
      s.Copy(background, bulk_from.Slice(start, length),
             bulk_to.Slice(start, length));
      if (chunk == arrives_after) {
        s.Pause(0.02 * Phase(i, job.requests));
        s.Copy(foreground, small_from, small_to);
        s.HostWait(foreground);
      }
      if (paced || chunk + 1 == job.chunks()) s.HostWait(background);
    }
  }
  return s;
}

}  // namespace

void AddLatencies(const std::vector<Sample>& samples, Metrics& metrics) {
  std::vector<double> latencies;
  for (const Sample& sample : samples) {
    for (const double issued_ms : sample[0].pauses_ms) {
      latencies.push_back(
          *std::ranges::lower_bound(sample[0].host_waits_ms, issued_ms) -
          issued_ms);
    }
  }
  metrics["p50_ms"] = Median(latencies);
  metrics["p99_ms"] = Percentile(latencies, 0.99);
}

void DefineUrgentKernel(Point& point) {
  // The bulk is 2 ms of work, in waves of blocks that leave no room.
  const int64_t block_us = point.Int("block_us");
  const int waves = point.small() ? 2 : static_cast<int>(2000 / block_us);
  const SpinShape bulk = {.blocks = waves * 2 * point.card().sm_count,
                          .block_threads = point.card().sm_threads / 2,
                          .nanoseconds = block_us * 1000};
  point
      .Add("ordinary", UrgentKernel, bulk, Requests(point), Priority::kOrdinary)
      .WithMetrics(AddLatencies);
  point
      .Add("high_priority", UrgentKernel, bulk, Requests(point),
           Priority::kHigh)
      .WithMetrics(AddLatencies);
}

void DefineSmallCopy(Point& point) {
  constexpr int64_t kBulkMib = 128;
  const Uploads job = {
      .bulk = point.small() ? 1003 : kBulkMib * kFloatsPerMib,
      .chunk = point.small() ? 201 : point.Int("chunk_mib") * kFloatsPerMib,
      .small = point.small() ? 5 : 128 * kFloatsPerKib,
      .requests = Requests(point)};
  point.Add("ordinary", SmallCopy, job, Priority::kOrdinary, false)
      .WithMetrics(AddLatencies);
  point.Add("high_priority", SmallCopy, job, Priority::kHigh, false)
      .WithMetrics(AddLatencies);
  point.Add("paced", SmallCopy, job, Priority::kOrdinary, true)
      .WithMetrics(AddLatencies);
}

}  // namespace streamlab
