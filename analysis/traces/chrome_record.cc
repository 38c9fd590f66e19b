#include "analysis/traces/chrome_record.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace streamlab::analysis {
namespace {

namespace json = simdjson::ondemand;

// No SM holds fewer threads, and no card has as many SMs.
constexpr int kLeastSmThreads = 1024;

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

void ReadArguments(json::object arguments, ChromeRecord& record) {
  for (json::field field : arguments) {
    const std::string_view key = field.escaped_key();
    json::value value = field.value();
    if (key == "correlation") {
      record.correlation = Integer(value);
    } else if (key == "stream") {
      record.stream = Integer(value);
    } else if (key == "device" || key == "Device Id") {
      record.device = Integer(value);
    } else if (key == "bytes") {
      record.bytes = std::max<int64_t>(0, Integer(value));
    } else if (key == "grid") {
      record.shape.blocks = Volume(value);
    } else if (key == "block") {
      record.shape.block_threads = Volume(value);
    } else if (key == "registers per thread") {
      record.shape.thread_registers = Count(value);
    } else if (key == "shared memory") {
      record.shape.shared_bytes = Count(value);
    } else if (key == "share of card") {
      record.share = value.get_double();
    } else if (key == "pageable") {
      record.pageable = Token(value) == "true";
    } else if (key == "copy kind") {
      record.direction = Token(value);
    } else if (key == "src kind" || key == "dst kind") {
      record.pageable |= Token(value) == "pageable";
    } else if (key == "kernel_details" || key == "hlo_op") {
      record.from_xla = true;
    } else if (key == "wait_on_stream") {
      record.source_stream = Integer(value, -1);
    } else if (key == "wait_on_cuda_event_record_corr_id") {
      record.record_correlation = Integer(value);
    } else if (key == "Device Type") {
      record.on_card = Integer(value) == 1;
    } else if (key == "Total Allocated") {
      record.memory.allocated_bytes = std::max<int64_t>(0, Integer(value));
    } else if (key == "Total Reserved") {
      record.memory.reserved_bytes = std::max<int64_t>(0, Integer(value));
    } else if (key == "Call stack") {
      // The innermost frame is first.
      for (const std::string_view frame : absl::StrSplit(Decoded(value), ';')) {
        if (record.source.empty() && IsOwnFrame(frame)) record.source = frame;
      }
    }
  }
}

}  // namespace

bool ParseInteger(std::string_view text, int64_t& number) {
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

bool IsOwnFrame(std::string_view frame) {
  return absl::StrContains(frame, ".py(") && !frame.starts_with("torch/") &&
         !absl::StrContains(frame, "/torch/") &&
         !absl::StrContains(frame, "-packages") &&
         !absl::StrContains(frame, "/lib/python");
}

// Inlining turns each comparison of keys into one of integers.
[[gnu::flatten]] void ReadChromeRecord(json::object object,
                                       ChromeRecord& record) {
  for (json::field field : object) {
    const std::string_view key = field.escaped_key();
    json::value value = field.value();
    if (key == "ph") {
      record.phase = Token(value);
      if (record.phase != "X" && record.phase != "i" && record.phase != "B" &&
          record.phase != "E") {
        break;
      }
    } else if (key == "cat") {
      record.category = Token(value);
    } else if (key == "name") {
      record.name = value.get_string(/*allow_replacement=*/true);
    } else if (key == "pid") {
      record.process = Token(value);
    } else if (key == "tid") {
      record.thread = Token(value);
    } else if (key == "ts") {
      record.start = Token(value);
    } else if (key == "dur") {
      record.duration = Token(value);
    } else if (key == "args" && value.type() == json::json_type::object) {
      ReadArguments(value, record);
    }
  }
}

std::pair<int64_t, TracedCard> ReadChromeCard(json::object object) {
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
  // PyTorch 2.13's Python writer puts the count of SMs under this key.
  if (int& threads = numbers["maxThreadsPerMultiprocessor"];
      numbers["numSms"] == 0 && threads < kLeastSmThreads) {
    numbers["numSms"] = std::exchange(threads, 0);
  }
  if (numbers["numSms"] == 0) return {numbers["id"], {name, std::nullopt}};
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
  return {numbers["id"], {name, limits}};
}

}  // namespace streamlab::analysis
