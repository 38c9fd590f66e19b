#include "analysis/tables/setup.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/format.h"
#include "common/results/folders.h"

namespace streamlab::analysis {
namespace {

using Cases = std::vector<const Case*>;

// Returns the versions that the cases have in that label.
std::string VersionsOf(const Cases& cases, const std::string& label) {
  std::set<std::string> versions;
  for (const Case* result : cases) versions.insert(result->Label(label));
  versions.erase("");
  return absl::StrJoin(versions, " or ");
}

// Returns the rate of the bus in `direction` where the case ran, or "".
std::string BusRate(const Run& run, const Case& result, const char* direction) {
  double rate = 0;
  return absl::SimpleAtod(
             run.Fact(absl::StrCat("ceilings.", direction, "_gb_per_s"),
                      result.id),
             &rate)
             ? FormatNumber(rate) + " GB/s"
             : "";
}

// Returns the number of the run's part that has the case.
size_t PartOf(const Run& run, const Case& result) {
  const auto folder = run.folder_of.find(result.id);
  return folder == run.folder_of.end() ? 0 : folder->second;
}

// Returns a sentence if the case's part lacks some planned cases, or "".
std::string MissingCases(const Run& run, const Case& result) {
  const auto count = [&](const char* fact) {
    int cases = 0;
    return absl::SimpleAtoi(run.Fact(fact, result.id), &cases) ? cases : 0;
  };
  const auto present =
      count(kReplacedCases) +
      std::ranges::count(run.cases, PartOf(run, result),
                         [&](const Case& other) { return PartOf(run, other); });
  const int planned = count("planned_cases");
  if (present >= planned) return "";
  // Another part may have measured the rest.
  return run.folders.empty()
             ? absl::StrCat(" The report has only ", present, " of that run's ",
                            planned, " cases.")
             : absl::StrCat(" One part of that run measured only ", present,
                            " of its ", planned, " cases.");
}

// Names the part's experiments, with their studies where the run has other
// cases of that experiment elsewhere.
std::string ContentsOf(const Run& run, const Cases& part) {
  std::map<std::string, Cases> by_experiment;
  for (const Case* result : part) {
    by_experiment[result->id.experiment].push_back(result);
  }
  std::vector<std::string> names;
  for (const auto& [experiment, cases] : by_experiment) {
    std::set<std::string> studies;
    for (const Case* result : cases) studies.insert(result->id.study);
    const auto in_run = std::ranges::count(
        run.cases, experiment,
        [](const Case& result) { return result.id.experiment; });
    names.push_back(std::ssize(cases) == in_run
                        ? experiment
                        : absl::StrCat(experiment, " (",
                                       absl::StrJoin(studies, ", "), ")"));
  }
  return absl::StrJoin(names, ", ");
}

}  // namespace

Table SetupTable(absl::Span<const Source> sources) {
  Table table = {.columns = {{"card"},
                             {"experiments"},
                             {"upload", true},
                             {"download", true},
                             {"each way, both at once", true},
                             {"PyTorch"},
                             {"cuDNN"}}};
  bool lacks_cudnn = false;
  for (const Source& source : sources) {
    const Run& run = source.run;
    std::map<size_t, Cases> parts;
    for (const Case& result : run.cases) {
      parts[PartOf(run, result)].push_back(&result);
    }
    for (const auto& [folder, cases] : parts) {
      const std::string upload = BusRate(run, *cases[0], "upload");
      const std::string torch = VersionsOf(cases, "torch");
      const std::string cudnn = VersionsOf(cases, "cudnn");
      if (upload.empty() && torch.empty()) continue;
      lacks_cudnn |= !upload.empty() && !torch.empty() && cudnn.empty();
      table.lines.push_back({{source.device, ContentsOf(run, cases), upload,
                              BusRate(run, *cases[0], "download"),
                              BusRate(run, *cases[0], "two_way"), torch, cudnn},
                             folder == 0});
    }
  }
  table.DropEmptyColumns();
  if (lacks_cudnn) {
    table.notes.emplace_back(
        "Where PyTorch has no version of cuDNN beside it, the run did not "
        "record one.");
  }
  return table;
}

std::string SetupSentence(const StudyResults& study, const Source& source) {
  // The study's cases may lie in several parts.
  Cases cases;
  std::map<size_t, const Case*> one_of_each_part;
  std::set<std::string> commits;
  std::set<std::string> rates;
  for (const Row& row : study.rows) {
    if (row.source != &source) continue;
    cases.push_back(row.result);
    one_of_each_part.emplace(PartOf(source.run, *row.result), row.result);
    commits.insert(source.run.Fact("commit", row.id()).substr(0, 10));
    rates.insert(BusRate(source.run, *row.result, "two_way"));
  }
  commits.erase("");
  rates.erase("");
  std::vector<std::string> facts;
  const auto add = [&](const char* before, const std::string& fact,
                       const char* after = "") {
    if (!fact.empty()) facts.push_back(absl::StrCat(before, fact, after));
  };
  add("at commit ", absl::StrJoin(commits, " or "));
  add("with PyTorch ", VersionsOf(cases, "torch"));
  add("with cuDNN ", VersionsOf(cases, "cudnn"));
  add("on a bus that carries ", absl::StrJoin(rates, " or "),
      " each way at once");
  if (facts.empty()) return "";
  std::string text = absl::StrCat("Measured on ", source.device, " ",
                                  absl::StrJoin(facts, ", "), ".");
  for (const auto& [part, result] : one_of_each_part) {
    text += MissingCases(source.run, *result);
  }
  return text;
}

}  // namespace streamlab::analysis
