#include "experiments/threads_vs_processes/lib/slices.h"

#include <cstdint>
#include <vector>

#include "common/results/statistics.h"

namespace streamlab {

void ReportSlices(const Progress& progress, int workers, PlainRun& run) {
  const auto ms = [&](int64_t ns) {
    return static_cast<double>(ns - progress.stretches[0].start_ns) / 1e6;
  };
  std::vector<double> slices;
  std::vector<double> pauses;
  double ran_ms = 0;
  for (int64_t i = 0; i < progress.count; ++i) {
    const auto& [start, end] = progress.stretches[i];
    slices.push_back(ms(end) - ms(start));
    if (i > 0) {
      pauses.push_back(ms(start) - ms(progress.stretches[i - 1].end_ns));
    }
    run.Plot(ran_ms, ms(start));
    run.Plot(ran_ms += slices.back(), ms(end));
  }
  run.Report("pauses", static_cast<double>(pauses.size()));
  // The first and the last slice may be cut short, and one pause may be chance.
  if (slices.size() < 4) return run.Report("slice_ms", ran_ms);
  const double slice_ms =
      Median(absl::MakeSpan(slices).subspan(1, slices.size() - 2));
  run.Report("slice_ms", slice_ms);
  run.Report("pause_ms", Median(pauses));
  // A pause holds the others' slices, and a switch to each and one back.
  const double switch_ms =
      (Median(pauses) - (workers - 1) * slice_ms) / workers;
  if (switch_ms > 0) run.Report("switch_ms", switch_ms);
}

}  // namespace streamlab
