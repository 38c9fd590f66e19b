#include "analysis/tables/headline.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "analysis/judge/selection.h"
#include "analysis/text/caveats.h"
#include "analysis/text/units.h"
#include "analysis/text/words.h"
#include "common/base/format.h"
#include "common/presentation/overload.h"
#include "common/results/drift.h"
#include "common/results/statistics.h"

namespace streamlab::analysis {
namespace {

// Buses whose rates differ by more than this factor get a note.
constexpr double kSameBus = 1.1;

// Returns null if that run lacks the case.
const Row* FindRow(const StudyResults& study, const Source* source,
                   const CaseId& id) {
  const auto row = std::ranges::find_if(study.rows, [&](const Row& one) {
    return one.source == source && one.id() == id;
  });
  return row == study.rows.end() ? nullptr : &*row;
}

// Returns words such as "2.00 ms, 1.50x as fast (6 samples)". `rival` may be
// null.
std::string HeadlineCell(const Row& row, const Row* rival) {
  if (!row.median) return row.overloaded ? kOverloaded : "";
  std::string cell = FormatMs(row.median->value);
  std::vector<std::string> doubts;
  size_t samples = row.result->samples_ms.size();
  std::optional<Estimate> speedup;
  if (rival != nullptr && rival != &row && rival->median) {
    speedup =
        EstimateSpeedup(rival->result->samples_ms, row.result->samples_ms);
    samples = std::min(samples, rival->result->samples_ms.size());
  }
  if (speedup) {
    if (const std::optional<Drift>& drift =
            row.drift ? row.drift : rival->drift) {
      speedup = AllowForDrift(*speedup, drift->factor());
      doubts.emplace_back("timed separately");
    }
    absl::StrAppend(&cell, ", ", FormatRatio(speedup->value), " as fast");
    if (Judge(*speedup) == Verdict::kInconclusive) {
      doubts.emplace_back("inconclusive");
    }
  }
  if (!row.Label("disturbed").empty()) doubts.emplace_back("disturbed");
  if (samples < kEnoughSamples) doubts.push_back(Count(samples, "sample"));
  return doubts.empty() ? cell
                        : absl::StrCat(cell, " (", JoinWords(doubts), ")");
}

// Returns the first timed row of each case that `headline` names.
Rows HeadlineCases(const StudyResults& study,
                   const Presentation::Headline& headline) {
  Rows rows = Select(study, ParseSelector(headline.where)).value_or(Rows());
  std::erase_if(
      rows, [](const Row* row) { return !row->median && !row->overloaded; });
  rows.erase(std::ranges::unique(rows, {}, &Row::id).begin(), rows.end());
  return rows;
}

// Returns "" unless the rows were measured on buses of different speeds.
std::string BusNote(const Rows& rows) {
  std::vector<double> rates;
  for (const Row* row : rows) {
    double rate = 0;
    if (absl::SimpleAtod(
            row->source->run.Fact("ceilings.two_way_gb_per_s", row->id()),
            &rate)) {
      rates.push_back(rate);
    }
  }
  if (rates.empty()) return "";
  const auto [low, high] = std::ranges::minmax(rates);
  if (high <= kSameBus * low) return "";
  return absl::StrCat("The jobs ran on several hosts, whose buses carry from ",
                      FormatNumber(low), " to ", FormatNumber(high),
                      " GB/s each way at once. So compare the ways of doing a "
                      "job, and not the cards.");
}

}  // namespace

Table HeadlineTable(absl::Span<const StudyResults> studies) {
  const std::vector<const Source*> sources = SourcesOf(studies);
  Table table = {.columns = {{"job"}, {"done with"}, {"compared with"}}};
  for (const Source* source : sources) {
    table.columns.push_back({"median time on " + source->device});
  }
  Rows shown;
  std::vector<Table::Line> not_pytorch;
  for (const StudyResults& study : studies) {
    for (const Presentation::Headline& headline :
         study.info.presentation.headline) {
      for (const Row* first : HeadlineCases(study, headline)) {
        CaseId rival = first->id();
        rival.variant = headline.against.empty() ? first->result->baseline
                                                 : headline.against;
        std::vector<std::string> cells = {
            headline.job.empty()
                ? JoinWords({study.Title(),
                             PointWords(study, study.Varying(rival.params))})
                : headline.job,
            VariantWithLanguage(study, first->id().variant),
            rival == first->id() ? ""
                                 : VariantWithLanguage(study, rival.variant)};
        for (const Source* source : sources) {
          const Row* row = FindRow(study, source, first->id());
          cells.push_back(
              row == nullptr
                  ? "not measured"
                  : HeadlineCell(*row, FindRow(study, source, rival)));
          if (row != nullptr) shown.push_back(row);
        }
        (first->Language() == "PyTorch" ? table.lines : not_pytorch)
            .push_back({cells});
      }
    }
  }
  table.lines.insert(table.lines.end(), not_pytorch.begin(), not_pytorch.end());
  if (const std::string note = BusNote(shown); !note.empty()) {
    table.notes.push_back(note);
  }
  table.DropEmptyColumns();
  return table;
}

}  // namespace streamlab::analysis
