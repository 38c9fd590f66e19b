#include "experiments/async_prefetch/lib/ring.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/kernels.h"

namespace streamlab {

Schedule Ring(const Job& job, const RingOptions& options) {
  Schedule s;
  const Tensors tensors(s, job);
  const int64_t slots = options.slots;
  const int64_t slot_size = job.slot_size();
  const Range ring = s.Scratch("ring", Space::kDevice, slots * slot_size);
  const Range spun =
      options.spin_ns > 0 ? s.Scratch("spun", Space::kDevice, 1) : Range();
  const auto slot = [&](int64_t i) {
    return ring.Slice(i % slots * slot_size, job.visits[i].count);
  };
  const StreamId upload = s.AddStream();
  const StreamId compute = s.AddStream();
  const StreamId download = s.AddStream();

  // A download to pageable memory blocks the host until its piece is computed.
  // So each is issued as late as can be, when the next piece is on its way.
  std::vector<EventId> computed;
  std::vector<EventId> downloaded;
  const auto download_through = [&](int64_t last) {
    for (int64_t i = std::ssize(downloaded); i <= last; ++i) {
      s.Wait(download, computed[i]);
      s.Copy(download, slot(i), tensors.To(job.visits[i]));
      downloaded.push_back(s.Record(download));
    }
  };
  for (int64_t i = 0; i < std::ssize(job.visits); ++i) {
    // The slot's last user, or the visit whose result this one needs.
    if (const int64_t awaited = std::max(i - slots, job.visits[i].follows);
        awaited >= 0) {
      download_through(awaited);
      s.Wait(upload,
             (options.mistake == Mistake::kReuseEarly ? computed
                                                      : downloaded)[awaited]);
    }
    s.Copy(upload, tensors.From(job.visits[i]), slot(i));
    if (options.mistake != Mistake::kComputeEarly) {
      s.Wait(compute, s.Record(upload));
    }
    if (options.spin_ns > 0) {
      s.Launch(compute, Spin({.nanoseconds = options.spin_ns}, spun));
    }
    Compute(s, compute, job, slot(i));
    computed.push_back(s.Record(compute));
    download_through(i - 1);
  }
  download_through(std::ssize(job.visits) - 1);
  s.HostWait(download);
  if (options.mistake == Mistake::kComputeEarly) s.HostWait(upload);
  return s;
}

}  // namespace streamlab
