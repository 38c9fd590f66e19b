// The forms that earlier releases stored and that a run no longer has. The
// reader passes what it reads through these functions, so other code sees only
// today's form. testdata/ has a whole run of each release.

#ifndef STREAMLAB_COMMON_RESULTS_OLDER_FORMS_H_
#define STREAMLAB_COMMON_RESULTS_OLDER_FORMS_H_

#include <filesystem>

#include "common/results/json.h"
#include "common/results/records.h"

namespace streamlab {

// The file of the baselines that were timed again before and after the PyTorch
// variants, when those came after all others. It is read into Run::repeats.
inline constexpr char kRepeatFile[] = "repeats/baselines.jsonl";

// Brings a case that was read from `file` to today's form.
void UpgradeCase(const std::filesystem::path& file, Case& result);

// Brings a study to today's form. `stored` is its entry in run.json.
void UpgradeStudy(const Json& stored, StudyInfo& study);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_OLDER_FORMS_H_
