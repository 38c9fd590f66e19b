#include "common/plan/dependencies.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <ranges>
#include <utility>
#include <vector>

namespace streamlab::plan {
namespace {

using Nodes = std::vector<int>;  // Sorted, and each only once.

template <typename T>
void SortUniquely(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

// The graph so far.
struct Graph {
  // Keeps a set short, by putting a join in its place.
  Nodes Union(const Nodes& a, const Nodes& b) {
    Nodes both;
    std::ranges::set_union(a, b, std::back_inserter(both));
    if (std::ssize(both) <= most_unjoined) return both;
    in_order.push_back(static_cast<int>(predecessors.size()));
    predecessors.push_back(std::move(both));
    return {in_order.back()};
  }

  int most_unjoined;
  std::vector<Nodes> predecessors;
  std::vector<int> in_order;  // Each node is after its predecessors.
};

// A RegionHistory has, for each piece of a region, its last writer and the
// readers since. It is a segment tree, so an access takes logarithmic time
// however many pieces it has.
class RegionHistory {
 public:
  // Every access begins and ends at one of `cuts`, which are sorted.
  RegionHistory(std::vector<int64_t> cuts, Graph& graph)
      : cuts_(std::move(cuts)),
        spans_(std::max(0, 2 * pieces() - 1)),
        graph_(graph) {}

  // Appends the nodes that `access` must follow.
  void FindSources(const Access& access, Nodes& sources) {
    Visit(access, 0, 0, pieces(), false, [&](const Span& span) {
      sources.insert(sources.end(), span.writers.begin(), span.writers.end());
      if (!access.writes) return;
      sources.insert(sources.end(), span.readers.begin(), span.readers.end());
    });
  }

  void Add(int task, const Access& access) {
    Visit(access, 0, 0, pieces(), true, [&](Span& span) {
      if (access.writes) {
        Overwrite(span, {task});
      } else {
        AddReaders(span, {task});
      }
    });
  }

 private:
  // A span is some neighbouring pieces. What happens to all of them at once
  // reaches the span's two halves only when an access needs one of those.
  struct Span {
    Nodes writers;  // They wrote any of its pieces.
    Nodes readers;
    bool halves_lack_write = false;
    Nodes readers_that_halves_lack;
  };

  int pieces() const { return static_cast<int>(cuts_.size()) - 1; }

  static void Overwrite(Span& span, const Nodes& writers) {
    span = {.writers = writers, .halves_lack_write = true};
  }

  void AddReaders(Span& span, const Nodes& readers) {
    span.readers = graph_.Union(span.readers, readers);
    span.readers_that_halves_lack =
        graph_.Union(span.readers_that_halves_lack, readers);
  }

  // Calls `action` on the fewest spans that make up the access, under the span
  // at `index`, which has the pieces [first, last).
  template <typename Action>
  void Visit(  // NOLINT(misc-no-recursion): as deep as the tree.
      const Access& access, int index, int first, int last, bool changes,
      const Action& action) {
    if (access.end <= cuts_[first] || cuts_[last] <= access.begin) return;
    Span& span = spans_[index];
    if (access.begin <= cuts_[first] && cuts_[last] <= access.end) {
      action(span);
      return;
    }
    const int middle = (first + last) / 2;
    const int left = index + 1;
    const int right = index + 2 * (middle - first);
    for (const int half : {left, right}) {
      if (span.halves_lack_write) Overwrite(spans_[half], span.writers);
      AddReaders(spans_[half], span.readers_that_halves_lack);
    }
    span.halves_lack_write = false;
    span.readers_that_halves_lack.clear();
    Visit(access, left, first, middle, changes, action);
    Visit(access, right, middle, last, changes, action);
    if (!changes) return;
    span.writers = graph_.Union(spans_[left].writers, spans_[right].writers);
    span.readers = graph_.Union(spans_[left].readers, spans_[right].readers);
  }

  std::vector<int64_t> cuts_;
  std::vector<Span> spans_;  // In preorder.
  Graph& graph_;
};

// Earlier work of the allocating stream may still use a fresh region, so
// allocating counts as writing all of it.
std::vector<std::vector<Access>> AccessesWithAllocations(
    const Program& program) {
  std::vector<std::vector<Access>> all;
  std::vector<bool> used(program.regions.size());
  for (const Task& task : program.tasks) {
    for (Access& access : all.emplace_back(task.accesses)) {
      const Region& region = program.regions[access.region];
      if (!used[access.region] &&
          region.lifetime != Region::Lifetime::kExternal) {
        access = {.region = access.region, .end = region.bytes, .writes = true};
      }
      used[access.region] = true;
    }
  }
  return all;
}

void FindPredecessors(const Program& program, Graph& graph) {
  const auto accesses = AccessesWithAllocations(program);
  std::vector<std::vector<int64_t>> cuts(program.regions.size());
  for (const Access& access : accesses | std::views::join) {
    cuts[access.region].insert(cuts[access.region].end(),
                               {access.begin, access.end});
  }
  std::vector<RegionHistory> histories;
  for (std::vector<int64_t>& of_region : cuts) {
    SortUniquely(of_region);
    histories.emplace_back(std::move(of_region), graph);
  }

  int last_opaque = -1;
  for (int task = 0; task < std::ssize(accesses); ++task) {
    Nodes sources;
    for (const Access& access : accesses[task]) {
      histories[access.region].FindSources(access, sources);
    }
    if (last_opaque >= 0) sources.push_back(last_opaque);
    if (program.tasks[task].opaque) {
      while (++last_opaque < task) sources.push_back(last_opaque);
    }
    SortUniquely(sources);
    graph.predecessors[task] = std::move(sources);
    graph.in_order.push_back(task);
    // Only now, or the task could follow itself by way of a join.
    for (const Access& access : accesses[task]) {
      histories[access.region].Add(task, access);
    }
  }
}

}  // namespace

Dependencies FindDependencies(const Program& program, int most_unjoined) {
  Graph graph = {most_unjoined, std::vector<Nodes>(program.tasks.size())};
  FindPredecessors(program, graph);
  Dependencies order = {.tasks = static_cast<int>(program.tasks.size()),
                        .predecessors = std::move(graph.predecessors)};
  order.successors.resize(order.predecessors.size());
  order.remaining_ns.resize(order.predecessors.size());
  for (const int node : graph.in_order | std::views::reverse) {
    if (!order.IsJoin(node)) {
      order.remaining_ns[node] += program.tasks[node].alone_ns;
    } else if (order.successors[node].empty()) {
      order.predecessors[node].clear();  // Nothing came to need this join.
    }
    for (const int earlier : order.predecessors[node]) {
      order.successors[earlier].push_back(node);
      order.remaining_ns[earlier] =
          std::max(order.remaining_ns[earlier], order.remaining_ns[node]);
    }
  }
  return order;
}

}  // namespace streamlab::plan
