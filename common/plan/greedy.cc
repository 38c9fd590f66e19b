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

// A join is listed as soon as its predecessors are.
std::vector<int> AlternatingOrder(const Program& program,
                                  const Dependencies& order) {
  std::array<std::set<std::pair<double, int>>, 2> ready;
  std::vector<size_t> pending;
  std::vector<int> launches;
  const auto add_if_ready = [&](int node) {
    if (pending[node] > 0) return;
    if (order.IsJoin(node)) {
      launches.push_back(node);
    } else {
      const Task& task = program.tasks[node];
      ready[IsComputeBound(task.name)].emplace(task.share, node);
    }
  };
  for (int node = 0; node < std::ssize(order.predecessors); ++node) {
    pending.push_back(order.predecessors[node].size());
    add_if_ready(node);
  }
  int kind = 1;
  for (size_t done = 0; done < pending.size(); ++done) {
    for (; done == launches.size(); kind = 1 - kind) {
      if (ready[kind].empty()) continue;
      launches.push_back(
          ready[kind].extract(ready[kind].begin()).value().second);
    }
    for (const int later : order.successors[launches[done]]) {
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
      if (order.IsJoin(earlier) || is_continued[earlier]) continue;
      is_continued[earlier] = true;
      continues[task] = earlier;
      break;
    }
  }

  Placement placement(order);
  for (const int task : AlternatingOrder(program, order)) {
    if (order.IsJoin(task)) {
      placement.PassJoin(task, order.predecessors[task]);
      continue;
    }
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
