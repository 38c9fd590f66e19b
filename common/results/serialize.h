// Turns records into JSON and back. Unknown keys are ignored, and an error
// names the key at fault.

#ifndef STREAMLAB_COMMON_RESULTS_SERIALIZE_H_
#define STREAMLAB_COMMON_RESULTS_SERIALIZE_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/results/json.h"
#include "common/results/records.h"

namespace streamlab {

Json ToJson(const Params& params);
Json ToJson(const Case& result);
Json ToJson(const StudyInfo& study);
Json ToJson(const TraceSummary& trace);

absl::StatusOr<Params> ParamsFromJson(const Json& json);
absl::StatusOr<CaseId> IdFromJson(const Json& json);
absl::StatusOr<Case> CaseFromJson(const Json& json);
absl::StatusOr<StudyInfo> StudyFromJson(const Json& json);
absl::StatusOr<TraceSummary> TraceFromJson(const Json& json);

// Whether `json` is an object of a schema that this build reads.
absl::Status CheckSchema(const Json& json);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_SERIALIZE_H_
