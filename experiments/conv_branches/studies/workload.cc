// The user's own layers, from --workload=FILE. Which way of running them is the
// fastest, and why?

#include <filesystem>
#include <string>

#include "absl/base/no_destructor.h"
#include "common/harness/study.h"
#include "experiments/conv_branches/lib/network_file.h"
#include "experiments/conv_branches/lib/network_schedules.h"
#include "experiments/conv_branches/lib/recommendation.h"
#include "experiments/conv_branches/lib/stream_gain.h"

namespace streamlab {
namespace {

Network& UsersNetwork() {
  static absl::NoDestructor<Network> network;
  return *network;
}

absl::Status Read(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(UsersNetwork(), ReadNetwork(file));
  return absl::OkStatus();
}

void Conclude(const Outcome& outcome) {
  AddStreamGains(outcome);
  if (Case* serial = outcome.Find("serial")) {
    serial->labels["recommendation"] = Recommend(outcome);
  }
}

void Define(Point& point) {
  const absl::StatusOr<Network> network =
      point.Has("batch") ? UsersNetwork().WithBatch(point.Int("batch"))
                         : UsersNetwork();
  if (!network.ok()) {
    return point.Refuse(std::string(network.status().message()));
  }
  for (const std::string& notice : network->notices) point.Notice(notice);
  AddNetworkVariants(point, *network);
  point.AfterTiming(Conclude);
}

STREAMLAB_STUDY({
    .name = "workload",
    .baseline = "serial",
    .axes = {{.name = "batch", .max = 1'000'000, .optional = true}},
    .read_workload = Read,
    .define = Define,
});

}  // namespace
}  // namespace streamlab
