// Cuts a Chrome trace into its records as it streams in, so that memory doesn't
// grow with the file and damage costs only the records that it is in.

#ifndef STREAMLAB_ANALYSIS_TRACES_RECORD_SCANNER_H_
#define STREAMLAB_ANALYSIS_TRACES_RECORD_SCANNER_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "analysis/traces/json_extent.h"

namespace streamlab::analysis {

inline constexpr size_t kMaxRecordBytes = 16'000'000;

enum class TraceList { kRecords, kDevices };

struct ScanResult {
  int64_t damaged = 0;
  bool cut_short = false;
};

// Fills some of the space, and returns how much: 0 at the end.
using ByteReader = absl::FunctionRef<absl::StatusOr<size_t>(char*, size_t)>;

// Gets one object of a list, with its brackets and quotes balanced but nothing
// else checked, and kElementPadding bytes after it. Returns false if it is
// damaged.
using ElementVisitor = absl::FunctionRef<bool(TraceList, std::string_view)>;

// Visits the elements of "traceEvents" and "deviceProperties", or of a bare
// list. It is an error if there is no list of records, or past the limits on a
// record's size and depth.
absl::StatusOr<ScanResult> ScanChromeTrace(ByteReader read,
                                           ElementVisitor visit);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TRACES_RECORD_SCANNER_H_
