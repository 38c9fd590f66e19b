#ifndef STREAMLAB_ANALYSIS_TRACES_TRACE_FILE_H_
#define STREAMLAB_ANALYSIS_TRACES_TRACE_FILE_H_

#include <cstdint>
#include <filesystem>
#include <optional>

#include "absl/status/statusor.h"
#include "analysis/traces/recording.h"

namespace streamlab::analysis {

// Of a file, and of what it unpacks to.
inline constexpr int64_t kMaxTraceBytes = 8'000'000'000;

// A trace packs to about a twentieth of its size.
inline constexpr int64_t kMaxUnpackRatio = 500;

// Reads a trace of any of the formats, which it tells by their content. Errors
// start with the path.
absl::StatusOr<LoadedTrace> ReadTraceFile(const std::filesystem::path& path,
                                          std::optional<int64_t> device);

// Judges by the start of the file alone.
bool LooksLikeTrace(const std::filesystem::path& path);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TRACES_TRACE_FILE_H_
