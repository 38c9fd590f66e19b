// Puts a finished report into a folder.

#ifndef STREAMLAB_ANALYSIS_FORMATS_PUBLISH_H_
#define STREAMLAB_ANALYSIS_FORMATS_PUBLISH_H_

#include <filesystem>
#include <map>
#include <string>

#include "absl/status/status.h"

namespace streamlab::analysis {

// The bytes of each file, by its path within the report.
using Files = std::map<std::string, std::string>;

// The file in which a report lists its other files.
inline constexpr char kManifest[] = ".generated";

// Replaces the report in `out`. Nothing there changes until every new file is
// written. Files of the old report that the new one lacks are removed, and all
// other files stay. It refuses to replace a file that no report wrote.
absl::Status Publish(Files files, const std::filesystem::path& out);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FORMATS_PUBLISH_H_
