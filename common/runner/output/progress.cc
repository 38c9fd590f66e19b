#include "common/runner/output/progress.h"

#include <cmath>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/base/format.h"

namespace streamlab {

namespace {

std::string TimeLeftInWords(double left_ms) {
  if (left_ms <= 0) return "";
  return left_ms < 120e3
             ? absl::StrCat(" (about ", std::ceil(left_ms / 1e3), " s left)")
             : absl::StrCat(" (about ", std::round(left_ms / 60e3),
                            " min left)");
}

}  // namespace

void Progress::Step(std::string_view stage, std::string_view text,
                    double left_ms, double now_ms) {
  const bool same_stage = std::exchange(stage_, stage) == stage;
  step_ = text;
  if (style_ != Style::kEveryStage) {
    Show(step_ + TimeLeftInWords(left_ms), now_ms);
  } else if (!same_stage) {
    Show(absl::StrCat("Running ", stage), now_ms);
  }
}

void Progress::Estimate(double left_ms, double now_ms) {
  const double silence_ms = style_ == Style::kOneLine     ? 1e3
                            : style_ == Style::kEveryStep ? 10e3
                                                          : 60e3;
  if (now_ms - shown_at_ms_ >= silence_ms) {
    Show(step_ + TimeLeftInWords(left_ms), now_ms);
  }
}

void Progress::Show(std::string_view text, double now_ms) {
  shown_at_ms_ = now_ms;
  if (style_ != Style::kOneLine) {
    log_ << text << "\n";
    return;
  }
  // Wrapping is off meanwhile, since only one row of the screen gets erased.
  log_ << "\r\033[K\033[?7l" << OneLine(text) << "\033[?7h" << std::flush;
  shown_ = true;
}

void Progress::Note(std::string_view text) {
  Clear();
  log_ << text << "\n";
}

void Progress::Clear() {
  if (std::exchange(shown_, false)) log_ << "\r\033[K" << std::flush;
}

}  // namespace streamlab
