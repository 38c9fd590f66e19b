#include "common/harness/define/misuse.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"

namespace streamlab {
namespace {

thread_local const std::source_location* current_place = nullptr;

class FailedCheckSink : public absl::LogSink {
 public:
  FailedCheckSink() { absl::AddLogSink(this); }

  void Send(const absl::LogEntry& entry) override {
    if (current_place != nullptr &&
        entry.log_severity() == absl::LogSeverity::kFatal) {
      ExitOnMisuse(*current_place, entry.text_message());
    }
  }
};

}  // namespace

void ExitOnMisuse(std::source_location where, std::string_view cause) {
  std::cerr << where.file_name() << ":" << where.line() << ": " << cause
            << "\n";
  std::_Exit(EXIT_FAILURE);
}

void CheckName(const std::string& name, std::source_location where) {
  if (name.empty() || !std::ranges::all_of(name, [](char c) {
        return absl::ascii_isalnum(c) || c == '_';
      })) {
    ExitOnMisuse(where, "the name '" + name +
                            "' must be letters, digits and underscores");
  }
}

StudyScope::StudyScope(std::source_location where)
    : where_(where), outer_(std::exchange(current_place, &where_)) {
  static absl::NoDestructor<FailedCheckSink> sink;
}

StudyScope::~StudyScope() { current_place = outer_; }

}  // namespace streamlab
