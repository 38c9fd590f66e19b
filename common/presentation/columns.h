// The labels and units of axes and metrics.

#ifndef STREAMLAB_COMMON_PRESENTATION_COLUMNS_H_
#define STREAMLAB_COMMON_PRESENTATION_COLUMNS_H_

#include <string>
#include <string_view>

#include "common/results/records.h"

namespace streamlab {

// Returns an axis's label and unit as the study declares them. By default its
// name is its label.
ColumnInfo AxisInfo(const std::string& name, const Presentation& shown);

// Returns a metric's label and unit as the study or the harness declares them.
// Otherwise the name is the label, and its suffix gives the unit: _ms, _bytes,
// _fraction, _gain or _per_s.
ColumnInfo MetricInfo(const std::string& name, const Presentation& shown = {});

// Whether the study or the harness declares that metric or label.
bool IsDeclared(const std::string& name, const Presentation& shown);

// Returns the title of a metric's column, such as "p99" or "rate (GB/s)". A
// unit that is scaled goes in the cells instead.
std::string MetricTitle(const ColumnInfo& metric);

// Returns an axis's title, such as "size (MiB)".
std::string AxisTitle(const ColumnInfo& axis);

// Formats a metric for a cell under its title: "1.20 ms", "960 MB", "35%",
// "1.57x" or "12,345".
std::string FormatMetric(std::string_view unit, double value);

// Formats a metric for a sentence, where no title gives the unit: "12,345
// frames/s".
std::string SpellMetric(std::string_view unit, double value);

// Returns the words that stand in place of the time of a case that is not ok.
std::string WhyUntimed(const Case& result);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PRESENTATION_COLUMNS_H_
