#include "analysis/traces/chrome_trace.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/base/status_macros.h"
#include "simdjson.h"

namespace streamlab::analysis {
namespace {

namespace json = simdjson::ondemand;

static_assert(kElementPadding >= simdjson::SIMDJSON_PADDING);

constexpr int64_t kMostTimeUs = 4'000'000'000'000'000;
constexpr int64_t kMostDurationNs = 1'000'000'000'000'000;

// Far above any true size or count, and low enough to multiply.
constexpr int64_t kMostCount = int64_t{1} << 31;

// The text of a number or a string, without its quotes. A tool that saves a
// trace again may write 7 as 7.0.
std::string_view Token(json::value value) {
  std::string_view token = value.raw_json_token();
  while (!token.empty() && token.back() <= ' ') token.remove_suffix(1);
  if (token.size() >= 2 && token.front() == '"') {
    return token.substr(1, token.size() - 2);
  }
  return absl::StripSuffix(token, ".0");
}

// A string with its escapes decoded, or nothing if it isn't one.
std::string_view Decoded(json::value value) {
  std::string_view text;
  const auto error = value.get_string(/*allow_replacement=*/true).get(text);
  return error == simdjson::SUCCESS ? text : "";
}

bool ParseInteger(std::string_view text, int64_t& number) {
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

// `otherwise` if the value is no integer, as when a tool writes null.
int64_t Integer(json::value value, int64_t otherwise = 0) {
  int64_t number = 0;
  return ParseInteger(Token(value), number) ? number : otherwise;
}

int64_t Count(json::value value) {
  return std::clamp<int64_t>(Integer(value), 0, kMostCount);
}

int64_t Volume(json::value value) {
  json::array sizes;
  if (value.get(sizes) != simdjson::SUCCESS) return 0;
  int64_t volume = 1;
  for (auto size : sizes) {
    volume = std::min(volume * Count(size.value()), kMostCount);
  }
  return volume;
}

// A frame such as "train.py(12): step", unless it is a library's.
bool IsOwnFrame(std::string_view frame) {
  return absl::StrContains(frame, ".py(") && !frame.starts_with("torch/") &&
         !absl::StrContains(frame, "/torch/") &&
         !absl::StrContains(frame, "-packages") &&
         !absl::StrContains(frame, "/lib/python");
}

struct Event {
  std::string_view phase;
  std::string_view category;
  std::string_view name;
  std::string_view process;
  std::string_view thread;
  std::string_view start;
  std::string_view duration;

  // From "args".
  std::optional<int64_t> device;
  std::optional<int64_t> stream;
  int64_t correlation = 0;
  int64_t bytes = 0;
  LaunchShape shape;
  double share = 0;
  bool pageable = false;
  int64_t source_stream = -1;
  int64_t record_correlation = 0;
  std::string_view source;
  bool on_card = false;
  MemorySample memory;
};

void ReadArguments(json::object arguments, Event& event) {
  for (json::field field : arguments) {
    const std::string_view key = field.escaped_key();
    json::value value = field.value();
    if (key == "correlation") {
      event.correlation = Integer(value);
    } else if (key == "stream") {
      event.stream = Integer(value);
    } else if (key == "device" || key == "Device Id") {
      event.device = Integer(value);
    } else if (key == "bytes") {
      event.bytes = std::max<int64_t>(0, Integer(value));
    } else if (key == "grid") {
      event.shape.blocks = Volume(value);
    } else if (key == "block") {
      event.shape.block_threads = Volume(value);
    } else if (key == "registers per thread") {
      event.shape.thread_registers = Count(value);
    } else if (key == "shared memory") {
      event.shape.shared_bytes = Count(value);
    } else if (key == "share of card") {
      event.share = value.get_double();
    } else if (key == "pageable") {
      event.pageable = Token(value) == "true";
    } else if (key == "wait_on_stream") {
      event.source_stream = Integer(value, -1);
    } else if (key == "wait_on_cuda_event_record_corr_id") {
      event.record_correlation = Integer(value);
    } else if (key == "Device Type") {
      event.on_card = Integer(value) == 1;
    } else if (key == "Total Allocated") {
      event.memory.allocated_bytes = std::max<int64_t>(0, Integer(value));
    } else if (key == "Total Reserved") {
      event.memory.reserved_bytes = std::max<int64_t>(0, Integer(value));
    } else if (key == "Call stack") {
      // The innermost frame is first.
      for (const std::string_view frame : absl::StrSplit(Decoded(value), ';')) {
        if (event.source.empty() && IsOwnFrame(frame)) event.source = frame;
      }
    }
  }
}

// Stops early at an event of a phase that means nothing here. Inlining turns
// each comparison of keys into one of integers.
[[gnu::flatten]] Event ReadEvent(json::object object) {
  Event event;
  for (json::field field : object) {
    const std::string_view key = field.escaped_key();
    json::value value = field.value();
    if (key == "ph") {
      event.phase = Token(value);
      if (event.phase != "X" && event.phase != "i") break;
    } else if (key == "cat") {
      event.category = Token(value);
    } else if (key == "name") {
      event.name = value.get_string(/*allow_replacement=*/true);
    } else if (key == "pid") {
      event.process = Token(value);
    } else if (key == "tid") {
      event.thread = Token(value);
    } else if (key == "ts") {
      event.start = Token(value);
    } else if (key == "dur") {
      event.duration = Token(value);
    } else if (key == "args" && value.type() == json::json_type::object) {
      ReadArguments(value, event);
    }
  }
  return event;
}

std::optional<DeviceOperation::Kind> OperationKind(const Event& event) {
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
  if (absl::StrContains(event.name, "HtoD") ||
      absl::StrContains(event.name, "HtoA")) {
    return kUpload;
  }
  return absl::StrContains(event.name, "DtoH") ||
                 absl::StrContains(event.name, "AtoH")
             ? kDownload
             : kDeviceCopy;
}

void AddOperation(const Event& event, Period period, DeviceOperation::Kind kind,
                  Recording& recording) {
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

// False if the event is damaged.
bool AddEvent(const Event& event, Recording& recording) {
  const bool is_memory =
      event.phase == "i" && event.name == "[memory]" && event.on_card;
  if (event.phase != "X" && !is_memory) return !event.phase.empty();
  const std::optional<int64_t> start_ns = MicrosecondsToNs(event.start);
  const std::optional<int64_t> length_ns =
      is_memory ? 0 : MicrosecondsToNs(event.duration);
  if (!start_ns || !length_ns || *length_ns < 0 ||
      *length_ns > kMostDurationNs) {
    return false;
  }
  const Period period = {*start_ns, *start_ns + *length_ns};
  const auto thread = [&] {
    return recording.Thread(recording.names().Add(event.process),
                            recording.names().Add(event.thread));
  };
  const std::string_view category = event.category;
  if (is_memory) {
    recording.AddMemory(
        {*start_ns, event.memory.allocated_bytes, event.memory.reserved_bytes},
        event.device.value_or(0));
  } else if (category == "cpu_op" || category == "Operator") {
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
    recording.AddWait(wait, 0);
  }
  return true;
}

void AddDevice(json::object object, Recording& recording) {
  std::string name;
  std::map<std::string, int, std::less<>> numbers;
  for (json::field field : object) {
    const std::string key(field.escaped_key());
    if (key == "name") {
      name = Decoded(field.value());
    } else {
      numbers[key] = static_cast<int>(Count(field.value()) % kMostCount);
    }
  }
  if (numbers["numSms"] == 0) return;
  SmLimits limits = numbers["computeMajor"] == 0
                        ? SmLimits()
                        : LimitsOfCapability(numbers["computeMajor"],
                                             numbers["computeMinor"]);
  for (const auto& [key, limit] :
       {std::pair("numSms", &limits.sm_count),
        {"maxThreadsPerMultiprocessor", &limits.threads},
        {"regsPerMultiprocessor", &limits.registers},
        {"sharedMemPerMultiprocessor", &limits.shared_bytes}}) {
    if (numbers[key] > 0) *limit = numbers[key];
  }
  recording.AddCard(numbers["id"], {name, limits});
}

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
  json::parser parser;
  const auto visit = [&](TraceList list, std::string_view text) {
    try {
      json::document document =
          parser.iterate(text, text.size() + kElementPadding);
      if (list == TraceList::kEvents) {
        return AddEvent(ReadEvent(document), recording);
      }
      AddDevice(document, recording);
      return true;
    } catch (const simdjson::simdjson_error&) {
      return false;
    }
  };
  ASSIGN_OR_RETURN(const ScanResult scanned, ScanChromeTrace(read, visit));
  recording.CountDamaged(scanned.damaged);
  if (scanned.cut_short) {
    recording.Note(
        "The file is cut short. What it holds up to there was read.");
  }
  return absl::OkStatus();
}

}  // namespace streamlab::analysis
