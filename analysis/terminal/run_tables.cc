#include "analysis/terminal/run_tables.h"

#include <filesystem>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/formats/table.h"
#include "analysis/input/inputs.h"
#include "analysis/input/source.h"
#include "analysis/judge/study_results.h"
#include "analysis/tables/study_tables.h"
#include "common/base/format.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {
namespace {

// Returns the study's title and question, and then its table.
std::string DescribeStudy(const StudyResults& study) {
  Rows shown;
  int untimed = 0;
  int checked = 0;
  for (const Row& row : study.rows) {
    if (!row.source->run.LackedAGpu(*row.result)) {
      shown.push_back(&row);
      continue;
    }
    ++untimed;
    if (row.Label("checked") == "yes") ++checked;
  }
  Table table = BriefTable(study.With(shown));
  if (untimed > 0) {
    table.notes.push_back(
        absl::StrCat("GPU cases not timed: ", untimed,
                     ". Their CUDA code didn't run, so it is unverified."));
  }
  if (checked > 0) {
    table.notes.push_back(absl::StrCat(
        "Schedules free of races, whose CPU references agree at small sizes: ",
        checked,
        checked < untimed ? "; the rest are plain CUDA or PyTorch." : "."));
  }
  return absl::StrCat(
      "\n", OneLine(absl::StrCat(study.Title(), ": ", study.info.question)),
      "\n", ToText(table));
}

}  // namespace

absl::StatusOr<std::string> DescribeTables(const Run& run) {
  const std::vector<Source> sources = NameSources({run});
  ASSIGN_OR_RETURN(const std::vector<StudyResults> studies, Analyse(sources));
  std::string text;
  for (const StudyResults& study : studies) text += DescribeStudy(study);
  return text;
}

absl::StatusOr<std::string> DescribeRecorded(
    const Run& run, absl::Span<const std::filesystem::path> recorded) {
  std::set<CaseId> wanted;
  std::set<std::pair<std::string, std::string>> studies_left;
  for (const Case& result : run.cases) {
    if (!run.LackedAGpu(result)) continue;
    wanted.insert(result.id);
    studies_left.emplace(result.id.experiment, result.id.study);
  }
  if (wanted.empty()) return "";
  ASSIGN_OR_RETURN(std::vector<Source> sources, ReadSources(recorded));
  std::string text;
  for (Source& source : sources) {
    // Judging takes most of the time, so the other studies are left out first.
    std::erase_if(source.run.cases, [&](const Case& result) {
      return !studies_left.contains({result.id.experiment, result.id.study});
    });
    ASSIGN_OR_RETURN(const std::vector<StudyResults> studies,
                     Analyse({&source, 1}));
    std::string tables;
    std::set<std::string> origins;
    for (const StudyResults& study : studies) {
      Rows rows;
      for (const Row& row : study.rows) {
        if (!wanted.contains(row.id())) continue;
        rows.push_back(&row);
        origins.insert(absl::StrCat(
            "on ", source.run.Fact("date", row.id()), " at commit ",
            source.run.Fact("commit", row.id()).substr(0, 10)));
      }
      if (rows.empty()) continue;
      studies_left.erase({study.info.experiment, study.info.name});
      tables += DescribeStudy(study.With(rows));
    }
    if (tables.empty()) continue;
    absl::StrAppend(&text, "\n==== Not measured here: recorded on ",
                    OneLine(absl::StrCat(source.run.Fact("card"), ", driver ",
                                         source.run.Fact("driver"), ", ",
                                         absl::StrJoin(origins, " and "))),
                    " ====\n", tables);
  }
  if (text.empty()) return text;
  return text +
         "\nanalysis/report/REPORT.md has every recorded case and card.\n";
}

}  // namespace streamlab::analysis
