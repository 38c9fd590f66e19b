#include "common/plan/greedy.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace streamlab::plan {
namespace {

// Opara also tells the two kinds apart by name.
bool IsComputeBound(std::string_view name) {
  static constexpr std::string_view kWords[] = {"conv", "mm", "matmul",
                                                "linear", "attention"};
  return std::ranges::any_of(kWords, [&](std::string_view word) {
    return name.find(word) != std::string_view::npos;
  });
}

std::vector<int> AlternatingOrder(const Program& program,
                                  const Dependencies& order) {
  std::array<std::set<std::pair<double, int>>, 2> ready;
  std::vector<size_t> pending;
  const auto add_if_ready = [&](int index) {
    const Task& task = program.tasks[index];
    if (pending[index] > 0) return;
    ready[IsComputeBound(task.name)].emplace(task.share, index);
  };
  for (int task = 0; task < std::ssize(program.tasks); ++task) {
    pending.push_back(order.predecessors[task].size());
    add_if_ready(task);
  }
  std::vector<int> launches;
  for (int kind = 1; launches.size() < pending.size(); kind = 1 - kind) {
    if (ready[kind].empty()) continue;
    launches.push_back(ready[kind].extract(ready[kind].begin()).value().second);
    for (const int later : order.successors[launches.back()]) {
      --pending[later];
      add_if_ready(later);
    }
  }
  return launches;
}

}  // namespace

Placement PlaceGreedily(const Program& program, const Dependencies& order) {
  std::vector<int> continues(program.tasks.size(), -1);
  std::vector<bool> is_continued(program.tasks.size());
  for (int task = 0; task < std::ssize(continues); ++task) {
    for (const int earlier : order.predecessors[task]) {
      if (is_continued[earlier]) continue;
      is_continued[earlier] = true;
      continues[task] = earlier;
      break;
    }
  }

  Placement placement(order);
  for (const int task : AlternatingOrder(program, order)) {
    const Sources sources = placement.SourcesOf(order.predecessors[task]);
    const auto drawbacks = [&](int stream) {
      const int last = placement.last[stream];
      return std::tuple(last >= 0 && is_continued[placement.steps[last].task],
                        placement.AddsOrder(sources, stream), last < 0, last);
    };
    placement.Append(
        task, sources,
        continues[task] >= 0
            ? placement.steps[placement.step_of[continues[task]]].stream
            : std::ranges::min(std::views::iota(0, kMaxStreams), {},
                               drawbacks));
  }
  return placement;
}

}  // namespace streamlab::plan
