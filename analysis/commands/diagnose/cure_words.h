#ifndef STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_CURE_WORDS_H_
#define STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_CURE_WORDS_H_

#include <array>
#include <string>

#include "absl/status/statusor.h"
#include "common/diagnosis/cause.h"

namespace streamlab::analysis {

// One table of experiments/cures.toml.
struct CauseWords {
  std::string title;
  std::string pytorch;
  // Replaces `pytorch` where a DataLoader is at fault. It may be empty.
  std::string pytorch_with_loader;
  std::string cuda;
  std::string study;  // "experiment/study", if one measured the cure.
};

using CureWords = std::array<CauseWords, diagnosis::kFindingCauseCount>;

absl::StatusOr<CureWords> ReadCureWords();

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_COMMANDS_DIAGNOSE_CURE_WORDS_H_
