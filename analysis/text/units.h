// Estimates, counts and scales as people read them.

#ifndef STREAMLAB_ANALYSIS_TEXT_UNITS_H_
#define STREAMLAB_ANALYSIS_TEXT_UNITS_H_

#include <string>
#include <string_view>
#include <vector>

#include "common/results/records.h"
#include "common/results/statistics.h"

namespace streamlab::analysis {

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

Unit ChooseUnit(const ColumnInfo& metric, double largest);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TEXT_UNITS_H_
