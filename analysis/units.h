// Estimates and metrics as people read them. A metric's suffix gives its unit.

#ifndef STREAMLAB_ANALYSIS_UNITS_H_
#define STREAMLAB_ANALYSIS_UNITS_H_

#include <string>
#include <string_view>
#include <vector>

#include "common/results/statistics.h"

namespace streamlab::analysis {

// For a table's column: "p99_ms" is "p99", and "frames_per_s" is "frames/s".
std::string MetricTitle(std::string_view name);

// For a sentence, where no title gives a rate its unit: "12,345 frames/s".
std::string SpellMetric(std::string_view name, double value);

// "1.57x (1.55–1.60)", or "1.57x" if there is no interval.
std::string FormatSpeedup(const Estimate& speedup);

// "1 case", "2 cases".
std::string Count(size_t count, std::string_view noun);

// Those that aren't empty, with commas between them.
std::string JoinWords(std::vector<std::string> words);

// The unit in which a figure shows a metric.
struct Unit {
  std::string label;  // "p99 (ms)".
  double factor = 1;  // Turns the metric into that unit.
};

Unit ChooseUnit(std::string_view name, double largest);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_UNITS_H_
