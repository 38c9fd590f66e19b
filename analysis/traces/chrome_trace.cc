#include "analysis/traces/chrome_trace.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "analysis/traces/chrome_record.h"
#include "common/base/status_macros.h"
#include "simdjson.h"

namespace streamlab::analysis {
namespace {

static_assert(kElementPadding >= simdjson::SIMDJSON_PADDING);

constexpr int64_t kMostTimeUs = 4'000'000'000'000'000;
constexpr int64_t kMostDurationNs = 1'000'000'000'000'000;

bool Goes(const ChromeRecord& copy, std::string_view direction) {
  return copy.direction == direction || absl::StrContains(copy.name, direction);
}

std::optional<DeviceOperation::Kind> OperationKind(const ChromeRecord& record) {
  using enum DeviceOperation::Kind;
  const std::string_view category = record.category;
  if (category == "kernel" || category == "Kernel") return kKernel;
  if (category == "gpu_memset" || category == "Memset" ||
      category == "memset") {
    return kMemset;
  }
  if (category == "upload") return kUpload;
  if (category == "download") return kDownload;
  if (category != "gpu_memcpy" && category != "Memcpy" && category != "copy") {
    return std::nullopt;
  }
  if (absl::StrContains(record.name, "Unified") ||
      absl::StrContains(record.name, "UVM")) {
    return kMigration;
  }
  if (Goes(record, "HtoD") || Goes(record, "HtoA")) return kUpload;
  return Goes(record, "DtoH") || Goes(record, "AtoH") ? kDownload : kDeviceCopy;
}

void AddOperation(const ChromeRecord& record, Period period,
                  DeviceOperation::Kind kind, Recording& recording) {
  int64_t lane = 0;
  const bool has_lane =
      ParseInteger(record.thread.substr(record.thread.rfind(' ') + 1), lane);
  DeviceOperation operation = {
      period,
      record.correlation,
      record.bytes,
      static_cast<int32_t>(record.stream.value_or(has_lane ? lane : 0)),
      recording.names().Add(record.name),
      static_cast<float>(std::clamp(record.share, 0.0, 1.0)),
      kind};
  operation.pageable =
      operation.uses_bus() &&
      (record.pageable || absl::StrContains(record.name, "Pageable"));
  operation.communicates = kind == DeviceOperation::Kind::kKernel
                               ? recording.IsCommunication(operation.name)
                               : Goes(record, "PtoP");
  // streamlab's traces name no card, and their "pid" is a multiple of 10,000
  // that stands for a process. Older ones give a copy's size only as in "upload
  // 8 B".
  const bool is_own = !record.device && record.process.ends_with("0000");
  if (is_own && operation.bytes == 0 &&
      kind != DeviceOperation::Kind::kKernel) {
    const std::vector<std::string_view> words =
        absl::StrSplit(record.name, ' ');
    if (words.size() != 3 || !ParseInteger(words[1], operation.bytes) ||
        operation.bytes < 0) {
      operation.bytes = 0;
    }
  }
  if (is_own) recording.SetCompiled();
  recording.AddOperation(operation, record.device.value_or(0),
                         is_own ? recording.names().Add(record.process) : 0,
                         record.shape);
}

// False if its length is impossible.
bool AddPeriod(const ChromeRecord& record, int64_t start_ns, int64_t length_ns,
               Recording& recording) {
  if (length_ns < 0 || length_ns > kMostDurationNs) return false;
  const Period period = {start_ns, start_ns + length_ns};
  const auto thread = [&] {
    return recording.Thread(recording.names().Add(record.process),
                            recording.names().Add(record.thread));
  };
  const std::string_view category = record.category;
  if (category == "cpu_op" || category == "Operator") {
    recording.AddRange(period, thread(), record.name,
                       HostRange::Kind::kOperator, record.source);
  } else if (category == "cuda_runtime" || category == "cuda_driver" ||
             category == "Runtime") {
    recording.AddCall(period, thread(), record.name, record.correlation);
  } else if (const auto kind = OperationKind(record)) {
    AddOperation(record, period, *kind, recording);
  } else if (category == "python_function") {
    recording.AddRange(period, thread(), record.name,
                       HostRange::Kind::kPythonFunction,
                       IsOwnFrame(record.name) ? record.name : "");
  } else if (category == "user_annotation") {
    recording.AddRange(period, thread(), record.name,
                       HostRange::Kind::kAnnotation);
  } else if (category == "cuda_sync") {
    WaitRecord wait = {record.correlation,
                       static_cast<int32_t>(record.stream.value_or(-1)),
                       {},
                       record.record_correlation};
    if (record.source_stream >= 0) {
      wait.source_stream = static_cast<int32_t>(record.source_stream);
    }
    recording.AddWait(wait, start_ns, 0);
  } else if (category == "overhead") {
    if (record.name.ends_with(" Loading") || record.name == "Driver Compiler") {
      recording.AddModuleLoad(period, 0);
    }
  } else if (category == "Op") {
    recording.SetOtherTool("TensorFlow's timeline");
  } else if (record.from_xla) {
    recording.SetOtherTool("a trace from the profiler of JAX or TensorFlow");
  }
  return true;
}

// Takes any record but a half of a pair. False if it is damaged.
bool AddRecord(const ChromeRecord& record, Recording& recording) {
  // PyTorch's Python writer gives these the phase "X", and a length that means
  // nothing.
  const bool is_memory =
      (record.phase == "i" || record.phase == "X") && record.name == "[memory]";
  if (record.phase != "X" && !is_memory) return !record.phase.empty();
  const std::optional<int64_t> start_ns = MicrosecondsToNs(record.start);
  if (!start_ns) return false;
  if (!is_memory) {
    return AddPeriod(record, *start_ns,
                     MicrosecondsToNs(record.duration).value_or(-1), recording);
  }
  if (record.on_card) {
    recording.AddMemory({*start_ns, record.memory.allocated_bytes,
                         record.memory.reserved_bytes},
                        record.device.value_or(0),
                        recording.names().Add(record.process));
  }
  return true;
}

// Joins each record of phase "B" with the "E" that ends it, on one thread.
class RecordPairs {
 public:
  explicit RecordPairs(Names& names) : names_(names) {}

  // False if the record is damaged.
  bool Begin(ChromeRecord record) {
    const std::optional<int64_t> start_ns = MicrosecondsToNs(record.start);
    // The parser's texts are about to be overwritten.
    for (std::string_view* text :
         {&record.category, &record.name, &record.process, &record.thread,
          &record.direction, &record.source}) {
      *text = names_[names_.Add(*text)];
    }
    record.phase = record.start = record.duration = {};
    std::vector<Begun>& begun = begun_[LaneOf(record)];
    if (begun.size() == kMostBegun) return false;
    begun.push_back({record, start_ns});
    return true;
  }

  // Ends the latest record of the same name, or else the latest. Records of a
  // stream's lane can overlap without nesting. False if the pair is damaged.
  bool End(const ChromeRecord& end, simdjson::ondemand::document& document,
           Recording& recording) {
    std::vector<Begun>& begun = begun_[LaneOf(end)];
    if (begun.empty()) return false;
    auto match = std::find_if(
        begun.rbegin(), begun.rend(),
        [&](const Begun& each) { return each.record.name == end.name; });
    if (match == begun.rend()) match = begun.rbegin();
    const Begun beginning = *match;
    begun.erase(std::next(match).base());
    const std::optional<int64_t> end_ns = MicrosecondsToNs(end.start);
    if (!beginning.start_ns || !end_ns) return false;

    // Either half may have the arguments.
    ChromeRecord record = beginning.record;
    document.rewind();
    ReadChromeRecord(document, record);
    record.name = beginning.record.name;
    record.category = beginning.record.category;
    return AddPeriod(record, *beginning.start_ns, *end_ns - *beginning.start_ns,
                     recording);
  }

  int64_t CountUnended() const {
    int64_t count = 0;
    for (const auto& [lane, begun] : begun_) count += std::ssize(begun);
    return count;
  }

 private:
  struct Begun {
    ChromeRecord record;
    std::optional<int64_t> start_ns;
  };

  // On one thread. It is deeper than Python's calls nest.
  static constexpr size_t kMostBegun = 2000;

  std::pair<NameId, NameId> LaneOf(const ChromeRecord& record) {
    return {names_.Add(record.process), names_.Add(record.thread)};
  }

  Names& names_;
  std::map<std::pair<NameId, NameId>, std::vector<Begun>> begun_;
};

}  // namespace

std::optional<int64_t> MicrosecondsToNs(std::string_view text) {
  const size_t point = std::min(text.find('.'), text.size());
  const std::string_view fraction =
      text.substr(std::min(point + 1, text.size()));
  int64_t whole = 0;
  if (!ParseInteger(text.substr(0, point), whole) ||
      !std::ranges::all_of(fraction, absl::ascii_isdigit)) {
    double value = 0;  // With an exponent.
    if (!absl::SimpleAtod(text, &value) || !(std::abs(value) < kMostTimeUs)) {
      return std::nullopt;
    }
    return std::llround(value * 1000);
  }
  if (whole <= -kMostTimeUs || whole >= kMostTimeUs) return std::nullopt;
  int64_t tenths = 0;  // Of a nanosecond, for rounding.
  for (size_t digit = 0; digit < 4; ++digit) {
    tenths =
        10 * tenths + (digit < fraction.size() ? fraction[digit] - '0' : 0);
  }
  return whole * 1000 + (text.starts_with('-') ? -1 : 1) * ((tenths + 5) / 10);
}

absl::Status ReadChromeTrace(ByteReader read, Recording& recording) {
  simdjson::ondemand::parser parser;
  RecordPairs pairs(recording.names());
  const auto visit = [&](TraceList list, std::string_view text) {
    try {
      simdjson::ondemand::document document =
          parser.iterate(text, text.size() + kElementPadding);
      if (list == TraceList::kDevices) {
        auto [device, card] = ReadChromeCard(document);
        recording.AddCard(device, std::move(card));
        return true;
      }
      ChromeRecord record;
      ReadChromeRecord(document, record);
      if (record.phase == "B") return pairs.Begin(record);
      if (record.phase == "E") return pairs.End(record, document, recording);
      return AddRecord(record, recording);
    } catch (const simdjson::simdjson_error&) {
      return false;
    }
  };
  ASSIGN_OR_RETURN(const ScanResult scanned, ScanChromeTrace(read, visit));
  recording.CountDamaged(scanned.damaged + pairs.CountUnended());
  if (scanned.cut_short) recording.SetCutShort();
  return absl::OkStatus();
}

}  // namespace streamlab::analysis
