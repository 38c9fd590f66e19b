#include "common/runner/unused_flags.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace streamlab {

std::vector<std::string> UnusedFlags(const Options& options,
                                     const WorkList& work) {
  std::vector<std::string> notices;
  const auto notice = [&](bool unused, const char* flag, const char* reason) {
    if (unused) {
      notices.push_back(absl::StrCat(flag, " has no effect: ", reason));
    }
  };
  if (options.doctor || options.list || options.explain) {
    for (const auto& [given, flag] :
         {std::pair(!options.out.empty(), "--out"),
          {options.resume, "--resume"},
          {options.tables, "--tables"},
          {options.trace, "--trace"},
          {options.mps, "--mps"},
          {options.require_gpu && !options.doctor, "--require_gpu"},
          {!options.benchmark_out.empty(), "--benchmark_out"},
          {!options.benchmark_display.format.empty(), "--benchmark_format"}}) {
      notice(given, flag, "nothing is measured");
    }
  } else {
    notice(options.mps && std::ranges::none_of(work.items, &WorkItem::uses_mps),
           "--mps", "no selected variant runs under MPS");
  }
  if (options.doctor) {
    for (const auto& [given, flag] :
         {std::pair(options.filter != nullptr, "--filter"),
          {!options.axes.empty(), "an axis"},
          {!options.paper.empty(), "--paper"},
          {!options.workload.empty(), "--workload"},
          {!options.job_file.empty(), "--job"},
          {options.peers, "--peers"},
          {options.shards > 1, "--shard"},
          {options.list, "--list"},
          {options.explain, "--explain"}}) {
      notice(given, flag, "--doctor examines only the machine");
    }
    return notices;
  }
  notice(options.peers && std::ranges::all_of(work.items,
                                              [](const WorkItem& item) {
                                                return item.peers.empty();
                                              }),
         "--peers", "no selected case has a PyTorch peer");
  notice(
      options.benchmark_file.format != "json" && options.benchmark_out.empty(),
      "--benchmark_out_format", "there is no --benchmark_out");
  return notices;
}

}  // namespace streamlab
