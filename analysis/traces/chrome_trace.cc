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
#include "analysis/traces/chrome_event.h"
#include "common/base/status_macros.h"
#include "simdjson.h"

namespace streamlab::analysis {
namespace {

static_assert(kElementPadding >= simdjson::SIMDJSON_PADDING);

constexpr int64_t kMostTimeUs = 4'000'000'000'000'000;
constexpr int64_t kMostDurationNs = 1'000'000'000'000'000;

bool Goes(const ChromeEvent& copy, std::string_view direction) {
  return copy.direction == direction || absl::StrContains(copy.name, direction);
}

std::optional<DeviceOperation::Kind> OperationKind(const ChromeEvent& event) {
  using enum DeviceOperation::Kind;
  const std::string_view category = event.category;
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
  if (absl::StrContains(event.name, "Unified") ||
      absl::StrContains(event.name, "UVM")) {
    return kMigration;
  }
  if (Goes(event, "HtoD") || Goes(event, "HtoA")) return kUpload;
  return Goes(event, "DtoH") || Goes(event, "AtoH") ? kDownload : kDeviceCopy;
}

void AddOperation(const ChromeEvent& event, Period period,
                  DeviceOperation::Kind kind, Recording& recording) {
  int64_t lane = 0;
  const bool has_lane =
      ParseInteger(event.thread.substr(event.thread.rfind(' ') + 1), lane);
  DeviceOperation operation = {
      period,
      event.correlation,
      event.bytes,
      static_cast<int32_t>(event.stream.value_or(has_lane ? lane : 0)),
      recording.names().Add(event.name),
      static_cast<float>(std::clamp(event.share, 0.0, 1.0)),
      kind};
  operation.pageable =
      operation.uses_bus() &&
      (event.pageable || absl::StrContains(event.name, "Pageable"));
  operation.communicates = kind == DeviceOperation::Kind::kKernel
                               ? recording.IsCommunication(operation.name)
                               : Goes(event, "PtoP");
  // streamlab's traces name no card, and their "pid" is a multiple of 10,000
  // that stands for a process. Older ones give a copy's size only as in "upload
  // 8 B".
  const bool is_own = !event.device && event.process.ends_with("0000");
  if (is_own && operation.bytes == 0 &&
      kind != DeviceOperation::Kind::kKernel) {
    const std::vector<std::string_view> words = absl::StrSplit(event.name, ' ');
    if (words.size() != 3 || !ParseInteger(words[1], operation.bytes) ||
        operation.bytes < 0) {
      operation.bytes = 0;
    }
  }
  if (is_own) recording.SetCompiled();
  recording.AddOperation(operation, event.device.value_or(0),
                         is_own ? recording.names().Add(event.process) : 0,
                         event.shape);
}

// False if its length is impossible.
bool AddPeriod(const ChromeEvent& event, int64_t start_ns, int64_t length_ns,
               Recording& recording) {
  if (length_ns < 0 || length_ns > kMostDurationNs) return false;
  const Period period = {start_ns, start_ns + length_ns};
  const auto thread = [&] {
    return recording.Thread(recording.names().Add(event.process),
                            recording.names().Add(event.thread));
  };
  const std::string_view category = event.category;
  if (category == "cpu_op" || category == "Operator") {
    recording.AddRange(period, thread(), event.name, HostRange::Kind::kOperator,
                       event.source);
  } else if (category == "cuda_runtime" || category == "cuda_driver" ||
             category == "Runtime") {
    recording.AddCall(period, thread(), event.name, event.correlation);
  } else if (const auto kind = OperationKind(event)) {
    AddOperation(event, period, *kind, recording);
  } else if (category == "python_function") {
    recording.AddRange(period, thread(), event.name,
                       HostRange::Kind::kPythonFunction,
                       IsOwnFrame(event.name) ? event.name : "");
  } else if (category == "user_annotation") {
    recording.AddRange(period, thread(), event.name,
                       HostRange::Kind::kAnnotation);
  } else if (category == "cuda_sync") {
    WaitRecord wait = {event.correlation,
                       static_cast<int32_t>(event.stream.value_or(-1)),
                       {},
                       event.record_correlation};
    if (event.source_stream >= 0) {
      wait.source_stream = static_cast<int32_t>(event.source_stream);
    }
    recording.AddWait(wait, start_ns, 0);
  } else if (category == "overhead") {
    if (event.name.ends_with(" Loading") || event.name == "Driver Compiler") {
      recording.AddModuleLoad(period, 0);
    }
  } else if (category == "Op") {
    recording.SetOtherTool("TensorFlow's timeline");
  } else if (event.from_xla) {
    recording.SetOtherTool("a trace from the profiler of JAX or TensorFlow");
  }
  return true;
}

// Takes any event but a half of a pair. False if it is damaged.
bool AddEvent(const ChromeEvent& event, Recording& recording) {
  // PyTorch's Python writer gives these the phase "X", and a length that means
  // nothing.
  const bool is_memory =
      (event.phase == "i" || event.phase == "X") && event.name == "[memory]";
  if (event.phase != "X" && !is_memory) return !event.phase.empty();
  const std::optional<int64_t> start_ns = MicrosecondsToNs(event.start);
  if (!start_ns) return false;
  if (!is_memory) {
    return AddPeriod(event, *start_ns,
                     MicrosecondsToNs(event.duration).value_or(-1), recording);
  }
  if (event.on_card) {
    recording.AddMemory(
        {*start_ns, event.memory.allocated_bytes, event.memory.reserved_bytes},
        event.device.value_or(0), recording.names().Add(event.process));
  }
  return true;
}

// Joins each event of phase "B" with the "E" that ends it, on one thread.
class EventPairs {
 public:
  explicit EventPairs(Names& names) : names_(names) {}

  // False if the event is damaged.
  bool Begin(ChromeEvent event) {
    const std::optional<int64_t> start_ns = MicrosecondsToNs(event.start);
    // The parser's texts are about to be overwritten.
    for (std::string_view* text :
         {&event.category, &event.name, &event.process, &event.thread,
          &event.direction, &event.source}) {
      *text = names_[names_.Add(*text)];
    }
    event.phase = event.start = event.duration = {};
    std::vector<Begun>& begun = begun_[LaneOf(event)];
    if (begun.size() == kMostBegun) return false;
    begun.push_back({event, start_ns});
    return true;
  }

  // Ends the latest event of the same name, or else the latest. Events of a
  // stream's lane can overlap without nesting. False if the pair is damaged.
  bool End(const ChromeEvent& end, simdjson::ondemand::document& document,
           Recording& recording) {
    std::vector<Begun>& begun = begun_[LaneOf(end)];
    if (begun.empty()) return false;
    auto match = std::find_if(
        begun.rbegin(), begun.rend(),
        [&](const Begun& each) { return each.event.name == end.name; });
    if (match == begun.rend()) match = begun.rbegin();
    const Begun beginning = *match;
    begun.erase(std::next(match).base());
    const std::optional<int64_t> end_ns = MicrosecondsToNs(end.start);
    if (!beginning.start_ns || !end_ns) return false;

    // Either half may have the arguments.
    ChromeEvent event = beginning.event;
    document.rewind();
    ReadChromeEvent(document, event);
    event.name = beginning.event.name;
    event.category = beginning.event.category;
    return AddPeriod(event, *beginning.start_ns, *end_ns - *beginning.start_ns,
                     recording);
  }

  int64_t CountUnended() const {
    int64_t count = 0;
    for (const auto& [lane, begun] : begun_) count += std::ssize(begun);
    return count;
  }

 private:
  struct Begun {
    ChromeEvent event;
    std::optional<int64_t> start_ns;
  };

  // On one thread. It is deeper than Python's calls nest.
  static constexpr size_t kMostBegun = 2000;

  std::pair<NameId, NameId> LaneOf(const ChromeEvent& event) {
    return {names_.Add(event.process), names_.Add(event.thread)};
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
  EventPairs pairs(recording.names());
  const auto visit = [&](TraceList list, std::string_view text) {
    try {
      simdjson::ondemand::document document =
          parser.iterate(text, text.size() + kElementPadding);
      if (list == TraceList::kDevices) {
        auto [device, card] = ReadChromeCard(document);
        recording.AddCard(device, std::move(card));
        return true;
      }
      ChromeEvent event;
      ReadChromeEvent(document, event);
      if (event.phase == "B") return pairs.Begin(event);
      if (event.phase == "E") return pairs.End(event, document, recording);
      return AddEvent(event, recording);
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
