#ifndef STREAMLAB_ANALYSIS_TRACES_NSIGHT_TRACE_H_
#define STREAMLAB_ANALYSIS_TRACES_NSIGHT_TRACE_H_

#include <filesystem>

#include "absl/status/status.h"
#include "analysis/traces/recording.h"

namespace streamlab::analysis {

// Reads what `nsys export --type=sqlite` writes. It never changes the file.
absl::Status ReadNsightTrace(const std::filesystem::path& path,
                             Recording& recording);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TRACES_NSIGHT_TRACE_H_
