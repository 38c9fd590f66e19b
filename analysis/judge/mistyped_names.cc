#include "analysis/judge/mistyped_names.h"

#include <string>
#include <vector>

#include "common/base/status_macros.h"
#include "common/presentation/known_names.h"
#include "common/presentation/study_files.h"

namespace streamlab::analysis {

absl::Status CheckNames(absl::Span<const Source> own,
                        absl::Span<const Source> recorded,
                        absl::Span<const Paper> papers,
                        std::vector<std::string>& warnings) {
  KnownNames names;
  for (const Source& source : recorded) names.AddRecorded(source.run);
  for (const Source& source : own) names.AddOwn(source.run);
  for (const Paper& paper : papers) RETURN_IF_ERROR(names.Check(paper));
  const StudyFiles files = StudyFiles::Find();
  for (const Source& source : own) {
    for (StudyInfo study : source.run.studies) {
      RETURN_IF_ERROR(files.Apply(study));
      absl::Status status = names.Check(study);
      if (status.ok()) continue;
      if (files.Has(study)) return status;
      warnings.emplace_back(status.message());
    }
  }
  return absl::OkStatus();
}

}  // namespace streamlab::analysis
