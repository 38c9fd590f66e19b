// A figure, described completely enough that draw.py has only to draw it.

#ifndef STREAMLAB_ANALYSIS_FIGURES_FIGURE_H_
#define STREAMLAB_ANALYSIS_FIGURES_FIGURE_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/results/statistics.h"

namespace streamlab::analysis {

struct Scale {
  std::string label;
  bool log = false;
  std::vector<std::pair<double, std::string>> ticks;  // Empty for automatic.
  std::optional<Interval> range;                      // Of the data to show.
};

// What x, y and the interval mean depends on the panel's kind.
struct Mark {
  double x = 0;
  double y = 0;
  std::optional<Interval> interval;
  double value = 0;    // Of a heat map's cell.
  std::string text;    // It is written in a cell, or beside a bar or a point.
  bool joined = true;  // Whether a line comes to it from the mark before.
};

struct Style {
  bool operator==(const Style&) const = default;

  std::string colour;
  char marker = 'o';  // One of matplotlib's.
};

struct Series {
  std::string name;
  Style style;
  bool floor = false;  // Drawn as a dashed line.
  std::vector<Mark> marks;
};

struct Panel {
  enum class Kind {
    kLines,     // The interval is of y.
    kBars,      // y is the bar's row, and the interval is of its length x.
    kHeat,      // x and y are the cell's column and row.
    kTimeline,  // y is the lane, and the interval is the span.
    kScatter,   // Both scales are alike, and the diagonal is marked.
    kPoints,  // Two quantities with scales of their own. The interval is of y.
  };

  Kind kind = Kind::kLines;
  std::string title;
  Scale x;
  Scale y;
  Scale colour;        // Of a heat map.
  bool ratio = false;  // Whether it shows ratios, so that 1 is marked.
  std::vector<Series> series;
  double row_inches = 0;  // Of a bar or a lane. The range of y has their rows.
  std::string note;       // Stands under the panel, and names what has no mark.
  std::optional<Mark> level;  // A line across a panel of points, at its y.
};

struct Figure {
  std::string stem;  // Its file name, less the extension.
  std::string caption;
  int columns = 1;
  std::vector<Panel> panels;
  bool narrow = false;  // As wide as one column of a paper, and not two.
  // Stands above the legend, and names the language and the baseline.
  std::string heading;
};

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FIGURES_FIGURE_H_
