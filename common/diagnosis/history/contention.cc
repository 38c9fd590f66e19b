#include "common/diagnosis/history/contention.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <queue>
#include <tuple>
#include <utility>
#include <vector>

namespace streamlab::diagnosis {
namespace {

class Sweep {
 public:
  Sweep(const Timeline& timeline, const BusRates& bus)
      : operations_(timeline.operations),
        bus_(bus),
        result_(operations_.size()),
        now_ns_(operations_.front().start_ns) {}

  std::vector<Contention> Run() && {
    for (int32_t index = 0; index < std::ssize(operations_); ++index) {
      if (operations_[index].kind == DeviceOperation::Kind::kMigration) {
        continue;
      }
      EndUpTo(operations_[index].start_ns);
      Start(index);
    }
    EndUpTo(INT64_MAX);
    return std::move(result_);
  }

 private:
  enum Resource : uint8_t { kSms, kUp, kDown };

  struct Ended {
    int32_t index = kNoIndex;
    std::array<double, 3> loads = {};  // Just before.
  };

  static Resource ResourceOf(const DeviceOperation& operation) {
    if (!operation.uses_bus()) return kSms;
    return operation.kind == DeviceOperation::Kind::kUpload ? kUp : kDown;
  }

  static double LoadOf(const DeviceOperation& operation) {
    return operation.uses_bus() ? 1 : operation.share;
  }

  void Advance(int64_t to_ns) {
    const auto length_ns =
        static_cast<double>(to_ns - std::exchange(now_ns_, to_ns));
    for (const Resource resource : {kSms, kUp, kDown}) {
      const bool two_way =
          resource != kSms && loads_[kUp] > 0 && loads_[kDown] > 0;
      progress_ns_[resource] +=
          length_ns / std::max(1.0, loads_[resource]) *
          (two_way ? bus_.SharedSpeed(resource == kUp) : 1);
    }
  }

  void EndUpTo(int64_t time_ns) {
    while (!running_.empty() && std::get<0>(running_.top()) <= time_ns) {
      const auto [end_ns, index, start_progress_ns] = running_.top();
      running_.pop();
      Advance(end_ns);
      const DeviceOperation& operation = operations_[index];
      result_[index].alone_ns = static_cast<float>(
          progress_ns_[ResourceOf(operation)] - start_progress_ns);
      if (ended_[0].index != kNoIndex &&
          operations_[ended_[0].index].stream != operation.stream) {
        ended_[1] = ended_[0];
      }
      ended_[0] = {index, loads_};
      loads_[ResourceOf(operation)] -= LoadOf(operation);
    }
  }

  void Start(int32_t index) {
    const DeviceOperation& operation = operations_[index];
    const Resource resource = ResourceOf(operation);
    Contention& contention = result_[index];
    if (running_.empty()) {
      contention.idle_ns =
          ended_[0].index == kNoIndex
              ? std::numeric_limits<float>::max()
              : static_cast<float>(operation.start_ns - now_ns_);
    }
    for (const auto& [other, loads] : ended_) {
      if (other == kNoIndex || operations_[other].stream == operation.stream ||
          operation.start_ns - operations_[other].end_ns > kHandoverNs) {
        continue;
      }
      contention.preceded_by = other;
      contention.crowded = ResourceOf(operations_[other]) == resource &&
                           loads[resource] + LoadOf(operation) > 1.001;
      break;
    }
    Advance(operation.start_ns);
    loads_[resource] += LoadOf(operation);
    running_.emplace(operation.end_ns, index, progress_ns_[resource]);
  }

  const std::vector<DeviceOperation>& operations_;
  const BusRates bus_;
  std::vector<Contention> result_;
  int64_t now_ns_;
  std::array<double, 3> loads_ = {};
  // Of anything that has run all along.
  std::array<double, 3> progress_ns_ = {};
  // An operation's end, its index, and the progress at its start.
  using Running = std::tuple<int64_t, int32_t, double>;
  std::priority_queue<Running, std::vector<Running>, std::greater<>> running_;
  std::array<Ended, 2> ended_;  // The last, and the last of another stream.
};

}  // namespace

std::vector<Contention> FindContention(const Timeline& timeline,
                                       const BusRates& bus) {
  return Sweep(timeline, bus).Run();
}

}  // namespace streamlab::diagnosis
