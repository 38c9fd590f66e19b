// Files that people take for a trace, and that can't be read as they are.

#ifndef STREAMLAB_ANALYSIS_TRACES_OTHER_FORMATS_H_
#define STREAMLAB_ANALYSIS_TRACES_OTHER_FORMATS_H_

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace streamlab::analysis {

// What to do about a profiler whose own format can't be diagnosed.
inline constexpr char kTraceWithNsight[] =
    "run the program under nsys profile --trace=cuda,nvtx, and diagnose what "
    "nsys export --type=sqlite writes";

// `start` is the start of the file, after gzip's unpacking.
bool IsNsightReport(const std::filesystem::path& path, std::string_view start);

// Says what the file is and what to do, as in "is a zip archive; unpack it".
// Nothing if it is of no such format.
std::optional<std::string> DescribeOtherFormat(
    const std::filesystem::path& path, std::string_view start);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TRACES_OTHER_FORMATS_H_
