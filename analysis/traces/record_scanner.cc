#include "analysis/traces/record_scanner.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace streamlab::analysis {
namespace {

constexpr size_t kBlockBytes = 1 << 18;  // It stays in the L2 cache.

bool IsBlank(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

class Scanner {
 public:
  Scanner(ByteReader read, ElementVisitor visit) : read_(read), visit_(visit) {}

  absl::StatusOr<ScanResult> Run() {
    while (rest_.size() < 3 && ReadMore()) {
    }
    if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
    const char first = Peek();
    if (first == '[') {
      ScanList(TraceList::kRecords);
    } else if (first == '{') {
      while (const std::optional<TraceList> list = FindList()) ScanList(*list);
    }
    if (!status_.ok()) return status_;
    if (!has_records_) {
      return absl::InvalidArgumentError(
          "is not a trace: it is neither JSON with \"traceEvents\" nor Nsight "
          "Systems' SQLite export");
    }
    return result_;
  }

 private:
  // Keeps the rest, and adds to it. False at the end or after an error.
  bool ReadMore() {
    if (position() - progress_ + rest_.size() > kMaxRecordBytes) {
      Fail(absl::StrCat("has over ", kMaxRecordBytes / 1'000'000,
                        " MB with no whole event in it, which is the limit"));
    }
    if (!status_.ok()) return false;
    const size_t kept = rest_.size();
    if (kept > 0) std::memmove(buffer_.data(), rest_.data(), kept);
    buffer_.resize(
        std::max(buffer_.size(), kept + kBlockBytes + kElementPadding));
    const absl::StatusOr<size_t> added =
        read_(buffer_.data() + kept, kBlockBytes);
    status_.Update(added.status());
    read_bytes_ += added.value_or(0);
    rest_ = {buffer_.data(), kept + added.value_or(0)};
    return rest_.size() > kept;
  }

  size_t position() const { return read_bytes_ - rest_.size(); }
  void Fail(const std::string& cause) {
    status_.Update(absl::InvalidArgumentError(cause));
  }

  // The next byte that isn't blank, or 0 at the end.
  char Peek() {
    while (!rest_.empty() || ReadMore()) {
      if (!IsBlank(rest_.front())) return rest_.front();
      rest_.remove_prefix(1);
    }
    return 0;
  }

  bool Take(char wanted) {
    if (Peek() != wanted) return false;
    rest_.remove_prefix(1);
    return true;
  }

  // Moves past the next `wanted`. False if there is none.
  bool SkipPast(char wanted) {
    while (!rest_.empty() || ReadMore()) {
      const size_t at = rest_.find(wanted);
      rest_.remove_prefix(at == std::string_view::npos ? rest_.size() : at + 1);
      if (at != std::string_view::npos) return true;
    }
    return false;
  }

  // Keys are sought as text, since the values between them can be damaged too.
  std::optional<TraceList> FindList() {
    constexpr std::pair<std::string_view, TraceList> kKeys[] = {
        {"traceEvents\"", TraceList::kRecords},
        {"deviceProperties\"", TraceList::kDevices}};
    while (SkipPast('"')) {
      while (rest_.size() < kKeys[1].first.size() && ReadMore()) {
      }
      for (const auto& [key, list] : kKeys) {
        if (!rest_.starts_with(key)) continue;
        rest_.remove_prefix(key.size());
        if (Take(':') && Peek() == '[') return list;
      }
    }
    return std::nullopt;
  }

  // Takes the element that comes next. False if it is damaged.
  bool TakeElement(TraceList list) {
    JsonExtent extent = MeasureJson(rest_);
    while (extent.kind == JsonExtent::Kind::kUnfinished && ReadMore()) {
      extent = MeasureJson(rest_);
    }
    if (extent.kind == JsonExtent::Kind::kTooDeep) {
      Fail(absl::StrCat("nests more than ", kMaxRecordDepth,
                        " deep, which is the limit"));
    }
    if (extent.kind != JsonExtent::Kind::kWhole ||
        !visit_(list, rest_.substr(0, extent.size))) {
      return false;
    }
    rest_.remove_prefix(extent.size);
    progress_ = position();
    return true;
  }

  // Moves from the start of a damaged element to that of the next, or to the
  // end of the list. False if the file ends first.
  bool SkipElement() {
    while (SkipPast('}')) {
      if (Take(',') && Peek() == '{') return true;
      if (Peek() == ']') {
        while (rest_.size() < 16 && ReadMore()) {
        }
        const std::string_view after =
            absl::StripLeadingAsciiWhitespace(rest_.substr(1, 15));
        if (after.empty() || after[0] == ',' || after[0] == '}') return true;
      }
    }
    return false;
  }

  void ScanList(TraceList list) {
    has_records_ |= list == TraceList::kRecords;
    rest_.remove_prefix(1);
    while (status_.ok() && !Take(']')) {
      if (Take(',')) continue;
      const char next = Peek();
      if (rest_.empty()) {
        result_.cut_short = true;
        return;
      }
      if ((next == '{' || next == '[') && TakeElement(list)) continue;
      ++result_.damaged;
      if (!SkipElement()) {
        result_.cut_short = true;
        return;
      }
    }
  }

  const ByteReader read_;
  const ElementVisitor visit_;
  std::string buffer_;
  std::string_view rest_;  // What of the buffer is still to scan.
  size_t read_bytes_ = 0;
  size_t progress_ = 0;  // The position after the last whole element.
  bool has_records_ = false;
  absl::Status status_;
  ScanResult result_;
};

}  // namespace

absl::StatusOr<ScanResult> ScanChromeTrace(ByteReader read,
                                           ElementVisitor visit) {
  return Scanner(read, visit).Run();
}

}  // namespace streamlab::analysis
