#include "analysis/input/source.h"

#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"

namespace streamlab::analysis {

std::vector<Source> NameSources(std::vector<Run> runs) {
  std::map<std::string, std::set<std::string>> drivers;
  for (const Run& run : runs) {
    drivers[run.Fact("card")].insert(run.Fact("driver"));
  }
  std::vector<Source> sources;
  std::map<std::string, int> uses;
  for (Run& run : runs) {
    std::string device = run.Fact("card");
    if (device.empty()) {
      device = run.Fact("cpu").empty() ? "unknown device" : run.Fact("cpu");
    } else if (drivers[device].size() > 1 && !run.Fact("driver").empty()) {
      absl::StrAppend(&device, ", driver ", run.Fact("driver"));
    }
    ++uses[device];
    sources.push_back({device, std::move(run)});
  }
  for (size_t i = 0; i < sources.size(); ++i) {
    if (uses[sources[i].device] > 1) {
      absl::StrAppend(&sources[i].device, " (run ", i + 1, ")");
    }
  }
  return sources;
}

}  // namespace streamlab::analysis
