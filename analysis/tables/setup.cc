#include "analysis/tables/setup.h"

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/format.h"

namespace streamlab::analysis {
namespace {

using Cases = std::vector<const Case*>;

// Returns the versions that the cases have in that label.
std::string VersionsOf(const Cases& cases, const std::string& label) {
  std::set<std::string> versions;
  for (const Case* result : cases) versions.insert(result->Label(label));
  versions.erase("");
  return absl::StrJoin(versions, ", ");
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
      const auto folder = run.folder_of.find(result.id);
      parts[folder == run.folder_of.end() ? 0 : folder->second].push_back(
          &result);
    }
    for (const auto& [folder, cases] : parts) {
      std::set<std::string> experiments;
      for (const Case* result : cases)
        experiments.insert(result->id.experiment);
      const std::string upload = BusRate(run, *cases[0], "upload");
      const std::string torch = VersionsOf(cases, "torch");
      const std::string cudnn = VersionsOf(cases, "cudnn");
      if (upload.empty() && torch.empty()) continue;
      lacks_cudnn |= !upload.empty() && !torch.empty() && cudnn.empty();
      table.lines.push_back({{source.device, absl::StrJoin(experiments, ", "),
                              upload, BusRate(run, *cases[0], "download"),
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
  Cases cases;
  for (const Row& row : study.rows) {
    if (row.source == &source) cases.push_back(row.result);
  }
  std::vector<std::string> facts;
  const auto add = [&](const char* before, const std::string& fact,
                       const char* after = "") {
    if (!fact.empty()) facts.push_back(absl::StrCat(before, fact, after));
  };
  add("at commit ", source.run.Fact("commit", cases[0]->id).substr(0, 10));
  add("with PyTorch ", VersionsOf(cases, "torch"));
  add("with cuDNN ", VersionsOf(cases, "cudnn"));
  add("on a bus that carries ", BusRate(source.run, *cases[0], "two_way"),
      " each way at once");
  return facts.empty() ? ""
                       : absl::StrCat("Measured on ", source.device, " ",
                                      absl::StrJoin(facts, ", "), ".");
}

}  // namespace streamlab::analysis
