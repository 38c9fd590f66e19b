// Chrome's trace event format, as PyTorch and streamlab write it.

#ifndef STREAMLAB_ANALYSIS_TRACES_CHROME_TRACE_H_
#define STREAMLAB_ANALYSIS_TRACES_CHROME_TRACE_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "analysis/traces/record_scanner.h"
#include "analysis/traces/recording.h"

namespace streamlab::analysis {

absl::Status ReadChromeTrace(ByteReader read, Recording& recording);

// Keeps every digit, which a double can't for a time since the epoch. Nothing
// if `text` is no number, or is so large that a difference of two could
// overflow.
std::optional<int64_t> MicrosecondsToNs(std::string_view text);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TRACES_CHROME_TRACE_H_
