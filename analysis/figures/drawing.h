#ifndef STREAMLAB_ANALYSIS_FIGURES_DRAWING_H_
#define STREAMLAB_ANALYSIS_FIGURES_DRAWING_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "analysis/figures/figure.h"
#include "analysis/formats/publish.h"

namespace streamlab::analysis {

// Runs draw.py on the pinned Python, cut off from the user's settings. Returns
// "figures/STEM.svg" and "figures/STEM.pdf" for each figure.
absl::StatusOr<Files> Draw(absl::Span<const Figure> figures);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FIGURES_DRAWING_H_
