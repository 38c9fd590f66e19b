// Writes a run's folder, a point at a time.

#ifndef STREAMLAB_COMMON_RESULTS_RUN_WRITER_H_
#define STREAMLAB_COMMON_RESULTS_RUN_WRITER_H_

#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "common/base/files.h"
#include "common/results/records.h"
#include "nlohmann/json_fwd.hpp"

namespace streamlab {

// What run.json holds from the claim until the run is described.
inline constexpr char kBareClaim[] = "{}\n";

// The one writer of a run's folder. It holds the folder's lock while it lives.
class RunWriter {
 public:
  // Makes `folder` if need be and claims it, which only one writer can do. The
  // error is AlreadyExists if it holds an earlier run.
  static absl::StatusOr<RunWriter> Claim(const std::filesystem::path& folder);

  // Claims a folder whatever it holds, unless another writer is at work there.
  static absl::StatusOr<RunWriter> Reopen(const std::filesystem::path& folder);

  // Removes the records that `keep` rejects, and any line cut short.
  absl::Status Retain(absl::FunctionRef<bool(const CaseId&)> keep) const;

  // Replaces run.json.
  absl::Status Describe(nlohmann::json provenance,
                        absl::Span<const StudyInfo> studies) const;

  // Adds the cases of one point to their experiment's file, all or none.
  absl::Status Append(absl::Span<const Case> cases) const;

  // Adds a summary, and the whole trace in the format that Perfetto opens.
  absl::Status AddTrace(const TraceSummary& summary,
                        const std::string& perfetto) const;

  const std::filesystem::path& folder() const { return folder_; }

 private:
  RunWriter(std::filesystem::path folder, FileLock lock)
      : folder_(std::move(folder)),
        lock_(std::make_unique<FileLock>(std::move(lock))) {}

  std::filesystem::path folder_;
  std::unique_ptr<FileLock> lock_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RESULTS_RUN_WRITER_H_
