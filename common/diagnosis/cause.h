// The causes that can limit a program. A diagnosis, the report and the pipeline
// model's advice all answer "what limits it?" with one of these.

#ifndef STREAMLAB_COMMON_DIAGNOSIS_CAUSE_H_
#define STREAMLAB_COMMON_DIAGNOSIS_CAUSE_H_

#include <cstdint>
#include <string_view>

namespace streamlab::diagnosis {

enum class Cause : uint8_t {
  // A diagnosis has a finding for each of these. docs/diagnose.md defines them.
  kPageableCopies,
  kCopiesInLine,
  kHiddenSyncs,
  kDefaultStream,
  kLaunches,
  kHostWork,
  kSmsFull,
  kBus,
  kConnections,
  kMemoryGrowth,
  kColdStart,
  kMigrations,
  kCommunication,
  kNothingToGain,
  // Only a timed case or the model shows these.
  kSmallKernels,
  kMemoryBandwidth,
  kMemoryBudget,
  kUnknown,
};

// The number of causes that a finding can have. They come first.
inline constexpr int kFindingCauseCount =
    static_cast<int>(Cause::kNothingToGain) + 1;

// Returns the cause's key in JSON and in cures.toml, such as "sms_full".
std::string_view NameOf(Cause cause);

// Returns its cell in the report's tables and CSV files, such as "SMs full".
std::string_view ToString(Cause cause);

// Returns its words after "limited by", such as "SMs that are already full".
std::string_view ToPhrase(Cause cause);

}  // namespace streamlab::diagnosis

#endif  // STREAMLAB_COMMON_DIAGNOSIS_CAUSE_H_
