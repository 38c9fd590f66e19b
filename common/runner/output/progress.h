#ifndef STREAMLAB_COMMON_RUNNER_OUTPUT_PROGRESS_H_
#define STREAMLAB_COMMON_RUNNER_OUTPUT_PROGRESS_H_

#include <ostream>
#include <string>
#include <string_view>

#include "common/base/clock.h"

namespace streamlab {

// Says what the runner is at.
class Progress {
 public:
  enum class Style {
    kEveryStep,   // A line for each.
    kEveryStage,  // A line for the first step of each stage.
    kOneLine,     // For a terminal. Each step replaces the one before.
  };

  Progress(std::ostream& log, Style style) : log_(log), style_(style) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Clear(); }

  // `left_ms` is the time that the run has left, or 0 if that isn't known.
  void Step(std::string_view stage, std::string_view text, double left_ms = 0,
            double now_ms = NowMs());

  // Gives the current step a new estimate of that time. It may be called
  // often: a terminal's line changes each second, and a log gets a line only
  // after a long silence.
  void Estimate(double left_ms, double now_ms = NowMs());

  // A line that stays, in any style.
  void Note(std::string_view text);

  // Erases the line on a terminal, before something else is written.
  void Clear();

 private:
  void Show(std::string_view text, double now_ms);

  std::ostream& log_;
  const Style style_;
  std::string stage_;
  std::string step_;
  double shown_at_ms_ = 0;
  bool shown_ = false;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_RUNNER_OUTPUT_PROGRESS_H_
