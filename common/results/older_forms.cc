#include "common/results/older_forms.h"

#include <filesystem>
#include <string>

#include "absl/strings/match.h"
#include "common/base/short_paths.h"

namespace streamlab {

void UpgradeCase(const std::filesystem::path& file, Case& result) {
  // Tracebacks were stored whole, and a report would repeat their paths.
  result.reason = ShortenPaths(result.reason);
  // PyTorch variants had a file of their own. One that doesn't say otherwise
  // was timed after its baseline.
  if (absl::EndsWithIgnoreCase(file.native(), ".torch.jsonl")) {
    result.labels.emplace("interleaved", "no");
  }
}

void UpgradeStudy(const Json& stored, StudyInfo& study) {
  // The first release wrote no "metric_info". In its timelines' selectors, an
  // axis that was left out could have any value, which is now spelled "*".
  if (stored.contains("metric_info")) return;
  Presentation& shown = study.presentation;
  for (auto* selectors : {&shown.timelines, &shown.block_timelines}) {
    for (std::string& selector : *selectors) selector += " *";
  }
}

}  // namespace streamlab
