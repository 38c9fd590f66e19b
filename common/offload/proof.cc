#include "common/offload/proof.h"

#include <cstdint>
#include <map>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "common/base/status_macros.h"
#include "common/offload/streamer.h"
#include "common/schedule/check/step.h"
#include "common/schedule/check/step_checker.h"
#include "common/schedule/range.h"

namespace streamlab::offload {
namespace {

using check::Access;
using check::Step;

// A Prover gives the checker the steps that the prefetcher and the model take
// for each entry of a program. The ring is buffer 0.
class Prover {
 public:
  Prover(const Problem& problem, const Plan& plan, int64_t ring_bytes)
      : problem_(problem), plan_(plan), ring_bytes_(ring_bytes) {
    checker_.Add({.kind = Step::Kind::kAllocate, .buffer = 0});
  }

  absl::Status operator()(const Action& action) {
    if (action.kind == Action::Kind::kRelease) {
      RETURN_IF_ERROR(Add({.kind = Step::Kind::kRecord,
                           .stream = kComputing,
                           .event = kLastUse}));
      return Add(
          {.kind = Step::Kind::kWait, .stream = kUploading, .event = kLastUse});
    }
    const Range slot = {.buffer = 0,
                        .offset = action.offset,
                        .count = StoredBytes(problem_, plan_, action.weight)};
    if (slot.offset < 0 || slot.end() > ring_bytes_) {
      return Refusal(action.weight, "is uploaded outside the ring");
    }
    std::erase_if(contents_, [&](const auto& content) {
      return content.second.Overlaps(slot);
    });
    contents_[action.weight] = slot;
    RETURN_IF_ERROR(Add({.id = action.weight,
                         .stream = kUploading,
                         .accesses = {{slot, Access::Mode::kWrite}}}));
    return Add({.kind = Step::Kind::kRecord,
                .stream = kUploading,
                .event = UploadOf(action.weight)});
  }

  absl::Status operator()(const Await& await) {
    return Add({.kind = Step::Kind::kWait,
                .stream = kComputing,
                .event = UploadOf(await.weight)});
  }

  absl::Status operator()(const Launch& launch) {
    for (const int weight : problem_.uses[launch.use].weights) {
      if (plan_[weight].is_kept) continue;
      const auto content = contents_.find(weight);
      if (content == contents_.end()) {
        return Refusal(weight, "is not in the ring when it is used");
      }
      RETURN_IF_ERROR(
          Add({.id = weight,
               .stream = kComputing,
               .accesses = {{content->second, Access::Mode::kRead}}}));
    }
    return absl::OkStatus();
  }

 private:
  static constexpr int kComputing = 0;  // These two are streams.
  static constexpr int kUploading = 1;
  static constexpr int kLastUse = 0;  // It is an event, as UploadOf gives.
  static int UploadOf(int weight) { return 1 + weight; }

  static absl::Status Refusal(int weight, const char* why) {
    return absl::InternalError(absl::StrCat("weight ", weight, " ", why));
  }

  absl::Status Add(const Step& step) {
    const std::vector<check::Fault> faults = checker_.Add(step);
    if (faults.empty()) return absl::OkStatus();
    return absl::InternalError(absl::StrCat(
        "weight ", step.id, " races with weight ", faults[0].other));
  }

  const Problem& problem_;
  const Plan& plan_;
  const int64_t ring_bytes_;
  check::StepChecker checker_;
  // These are the weights that would be whole if each entry ended before the
  // next began.
  std::map<int, Range> contents_;
};

}  // namespace

absl::Status Prove(const Problem& problem, const Plan& plan, int64_t ring_bytes,
                   const Program& program) {
  Prover prover(problem, plan, ring_bytes);
  for (const auto& entry : program) RETURN_IF_ERROR(std::visit(prover, entry));
  return absl::OkStatus();
}

}  // namespace streamlab::offload
