// Small made-up runs for tests.

#ifndef STREAMLAB_ANALYSIS_JUDGE_TEST_RUNS_H_
#define STREAMLAB_ANALYSIS_JUDGE_TEST_RUNS_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "analysis/judge/study_results.h"
#include "common/results/records.h"
#include "common/results/run.h"

namespace streamlab::analysis {

// A case of the study e/s with the baseline "serial". Its nine samples lie
// within 0.4% of their median, `ms`.
inline Case Timed(const std::string& variant, Params params, double ms,
                  Metrics metrics = {}) {
  Case result = {.id = {"e", "s", variant, std::move(params)},
                 .baseline = "serial",
                 .metrics = std::move(metrics)};
  for (int step = -4; step <= 4; ++step) {
    result.samples_ms.push_back(ms * (1 + step / 1000.0));
  }
  return result;
}

inline Case Stopped(Case result, CaseStatus status, const std::string& reason) {
  result.status = status;
  result.reason = reason;
  return result;
}

// The same case, but every request outlasted the background.
inline Case Starved(Case result) {
  result.latencies_ms.assign(10 * result.samples_ms.size(), 50);
  result.metrics["late_fraction"] = 1;
  return result;
}

// The same case, as PyTorch ran it.
inline Case InPyTorch(Case result) {
  result.labels["torch"] = "2.11.0";
  return result;
}

// The same case with a tenth sample, so that it needs no caveat.
inline Case WellSampled(Case result) {
  result.samples_ms.push_back(result.samples_ms.at(4));
  return result;
}

inline Params At(int64_t n) { return {{"n", n}}; }

inline Run RunOf(std::vector<Case> cases, Presentation presentation = {},
                 const std::string& card = "X1") {
  return {.provenance = {{"card", card}, {"ceilings.launch_ms", "0.01"}},
          .studies = {{"e", "s", "Why?", {}, std::move(presentation)}},
          .cases = std::move(cases)};
}

// Runs together with their studies, which point into them.
class Analysed {
 public:
  explicit Analysed(std::vector<Run> runs)
      : sources_(NameSources(std::move(runs))),
        studies_(Analyse(sources_).value()) {}
  Analysed(const Analysed&) = delete;
  Analysed& operator=(const Analysed&) = delete;

  const std::vector<Source>& sources() const { return sources_; }
  const std::vector<StudyResults>& studies() const { return studies_; }
  const StudyResults& study() const { return studies_.at(0); }

 private:
  std::vector<Source> sources_;
  std::vector<StudyResults> studies_;
};

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_JUDGE_TEST_RUNS_H_
