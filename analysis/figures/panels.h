// Turns rows into one panel. The limits keep a figure legible and quick to
// draw.

#ifndef STREAMLAB_ANALYSIS_FIGURES_PANELS_H_
#define STREAMLAB_ANALYSIS_FIGURES_PANELS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "analysis/figures/figure.h"
#include "analysis/figures/palette.h"
#include "analysis/judge/study_results.h"
#include "analysis/text/units.h"

namespace streamlab::analysis {

inline constexpr size_t kMaxLines = 10;
inline constexpr size_t kMaxPointsPerLine = 100;
inline constexpr size_t kMaxBars = 40;
inline constexpr size_t kMaxCellsPerSide = 24;

// Whether the values of `axis` can be placed on a scale.
bool IsContinuous(const AxisValues& axis);

// Whether `rows` have enough of them, near enough to each other, for a line.
bool SuitsLines(const Rows& rows, const AxisValues& axis);

// What a figure plots: "time", "speedup" or a metric, in one unit and range for
// all of its panels.
class Quantity {
 public:
  Quantity(const StudyResults& study, std::string name);

  // Nothing if the row lacks it, or it is too extreme to draw.
  std::optional<Estimate> Of(const Row& row) const;
  std::optional<double> FloorOf(const Row& row) const;

  const std::string& name() const { return name_; }
  bool is_ratio() const { return is_ratio_; }

  // From the unit of the rows to that of the figure.
  double factor() const { return unit_.factor; }

  // It has no range if no row has the quantity.
  const Scale& scale() const { return scale_; }

 private:
  std::string name_;
  bool is_ratio_;
  Unit unit_;
  Scale scale_;
};

// A tick at each of the rising numbers, if they are few. One whose label
// would touch the last, as 9's would 8's, gets none.
void AddTicks(const std::vector<ParamValue>& values, Scale& scale);

// Adds a mark to the right, which the line skips if it lies over a decade away.
void Extend(Series& line, Mark mark);

// Each takes rows of one source that all have the quantity and a value on the
// axes given, in table order. Each sets `cut` if it leaves some out. Bars are
// named by their value of `x`, or by their whole point if it is null.
Panel LinePanel(const StudyResults& study, const Rows& rows,
                const AxisValues& x, const Quantity& y, const Palette& palette,
                bool& cut);
Panel BarPanel(const StudyResults& study, const Rows& rows, const AxisValues* x,
               const Quantity& length, const Palette& palette, bool& cut);
Panel HeatPanel(const StudyResults& study, const Rows& rows,
                const AxisValues& x, const AxisValues& y,
                const Quantity& colour, bool& cut);

// A bar for each of `parts` of each row's time. The rows are of one source.
Panel PartsPanel(const StudyResults& study, const Rows& rows,
                 absl::Span<const std::string> parts, bool& cut);

// A mark for each row that has both quantities.
Panel ScatterPanel(const StudyResults& study, const Rows& rows,
                   const Quantity& x, const Quantity& y, const Palette& palette,
                   bool& cut);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FIGURES_PANELS_H_
