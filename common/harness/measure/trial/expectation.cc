#include "common/harness/measure/trial/expectation.h"

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/strings/str_cat.h"
#include "common/base/status_macros.h"
#include "common/harness/measure/trial/trial.h"

namespace streamlab {

absl::StatusOr<Evaluation> Expect(const PointDefinition& point, uint64_t seed,
                                  Memory& on_card) {
  if (!point.reference || !point.short_reference) {
    return Evaluation::OfAll(point.MakeReferences(), seed);
  }
  const auto set_up = [&](const std::function<Schedule()>& make) {
    return MakeLocalTrial(point, {.body = BodyOf(make)}, 0, on_card);
  };
  ASSIGN_OR_RETURN(const Evaluation on_cpu,
                   Evaluation::Of(point.short_reference(), seed));
  ASSIGN_OR_RETURN(const auto short_trial, set_up(point.short_reference));
  if (const absl::Status agreed = short_trial->Verify(on_cpu); !agreed.ok()) {
    return absl::Status(
        agreed.code(),
        absl::StrCat("the reference's own kernels gave a ", agreed.message()));
  }
  Evaluation expected;
  ASSIGN_OR_RETURN(const auto reference, set_up(point.reference));
  RETURN_IF_ERROR(
      reference->RunAndVisit([&](const Buffer& output, const float* values) {
        return expected.Adopt(output, values);
      }));
  return expected;
}

}  // namespace streamlab
