#include "common/runner/output/provenance.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/crc/crc32c.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "common/base/data_files.h"
#include "common/base/files.h"
#include "common/base/parallel.h"
#include "re2/re2.h"

namespace streamlab {
namespace {

constexpr char kHiddenPath[] = "<path>";

std::string CpuName() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) {
      return std::string(
          absl::StripAsciiWhitespace(line.substr(line.find(':') + 1)));
    }
  }
  return "unknown";
}

std::string CommandLine(std::vector<std::string> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    for (const std::string flag :
         {"--out", "--benchmark_out", "--workload", "--job"}) {
      if (arguments[i] == flag && i + 1 < arguments.size()) {
        arguments[i + 1] = kHiddenPath;
      }
      if (arguments[i].starts_with(flag + "=")) {
        arguments[i] = flag + "=" + kHiddenPath;
      }
    }
  }
  return absl::StrJoin(arguments, " ");
}

Json CudaVariables() {
  Json variables = Json::object();
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::pair<std::string, std::string> variable =
        absl::StrSplit(*entry, absl::MaxSplits('=', 1));
    if (!variable.first.starts_with("CUDA_")) continue;
    variables[variable.first] =
        absl::StrContains(variable.second, '/') ? kHiddenPath : variable.second;
  }
  return variables;
}

std::string Digest(const std::vector<std::filesystem::path>& files) {
  absl::crc32c_t sum{0};
  for (const std::filesystem::path& file : files) {
    sum = absl::ExtendCrc32c(sum, ReadFile(file).value_or(""));
  }
  return absl::StrFormat("%08x", static_cast<uint32_t>(sum));
}

// All that decides which cases there are and how they are measured, however it
// was spelled.
Json Flags(const Options& options) {
  const auto pattern = [](const auto& regex) {
    return regex ? regex->pattern() : "";
  };
  std::vector<std::string> axes;
  axes.reserve(options.axes.size());
  for (const auto& [axis, values] : options.axes) {
    axes.push_back(absl::StrCat(axis, "=", absl::StrJoin(values, ",")));
  }
  Json flags = {
      {"preset", ToString(options.preset)},
      {"filter", pattern(options.filter)},
      {"axes", absl::StrJoin(axes, " ")},
      {"paper", absl::AsciiStrToLower(options.paper)},
      {"workload",
       options.workload.empty() ? "" : Digest({UserPath(options.workload)})},
      {"job", options.job_file.empty() ? ""
                                       : Digest({UserPath(options.job_file)}) +
                                             ":" + options.job_name},
      {"seed", options.seed},
      {"trace", options.trace},
      {"peers", options.peers},
      {"mps", options.mps},
      {"benchmark_filter", (options.benchmark_filter_excludes ? "-" : "") +
                               pattern(options.benchmark_filter)},
      {"benchmark", absl::StrJoin(options.sampling_flags, " ")}};
  for (auto flag = flags.begin(); flag != flags.end();) {
    flag = *flag == Json("") || *flag == false ? flags.erase(flag)
                                               : std::next(flag);
  }
  return flags;
}

}  // namespace

Json DescribeWork(const WorkList& work,
                  const std::vector<std::filesystem::path>& programs,
                  const Options& options) {
  size_t cases = 0;
  std::set<std::string> experiments;
  for (const WorkItem& item : work.items) {
    cases += item.variants.size();
    experiments.insert(item.experiment->name());
  }
  Json facts = {{"flags", Flags(options)},
                {"build_id", Digest(programs)},
                {"experiments", absl::StrJoin(experiments, ", ")},
                {"planned_cases", cases}};
  if (options.shards > 1) {
    facts.update({{"shard", options.shard}, {"shards", options.shards}});
  }
  return facts;
}

Json DescribeHost(const std::vector<std::string>& arguments,
                  const Options& options) {
  Json facts = {
      {"date", absl::FormatTime("%Y-%m-%d", absl::Now(), absl::UTCTimeZone())},
      {"cpu", CpuName()},
      {"cores", UsableCores()},
      {"command", CommandLine(arguments)},
      {"preset", ToString(options.preset)},
      {"seed", options.seed},
      {"environment", CudaVariables()},
      {"commit", "unknown"},
      {"dirty", true}};
  for (const std::filesystem::path& file : FindDataFiles("/build_info.txt")) {
    std::ifstream info(file);
    for (std::string key, value; info >> key >> value;) {
      facts[key] = key == "dirty" ? Json(value == "true") : Json(value);
    }
  }
  return facts;
}

}  // namespace streamlab
