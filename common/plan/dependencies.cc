#include "common/plan/dependencies.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

namespace streamlab::plan {
namespace {

// For each part of a block, its last writer and the readers since.
class BlockHistory {
 public:
  // Appends the tasks that `access` must follow, which may include `task`.
  void Add(int task, const Access& access, std::vector<int>& predecessors) {
    const auto first = SplitAt(access.begin);
    const auto last = SplitAt(access.end);
    for (auto part = first; part != last; ++part) {
      auto& [writer, readers] = part->second;
      if (writer >= 0) predecessors.push_back(writer);
      if (access.writes) {
        predecessors.insert(predecessors.end(), readers.begin(), readers.end());
      } else {
        readers.push_back(task);
      }
    }
    if (access.writes) {
      first->second = {.writer = task};
      parts_.erase(std::next(first), last);
    }
  }

 private:
  struct Part {
    int writer = -1;
    std::vector<int> readers;
  };

  std::map<int64_t, Part>::iterator SplitAt(int64_t offset) {
    const auto holder = std::prev(parts_.upper_bound(offset));
    return parts_.try_emplace(holder, offset, holder->second);
  }

  std::map<int64_t, Part> parts_ = {{0, {}}};  // By their first byte.
};

std::vector<std::vector<int>> FindPredecessors(const Program& program) {
  std::vector<std::vector<int>> all(program.tasks.size());
  std::vector<BlockHistory> histories(program.blocks.size());
  std::vector<bool> used(program.blocks.size());
  int last_opaque = -1;
  for (int task = 0; task < std::ssize(all); ++task) {
    std::vector<int>& predecessors = all[task];
    for (Access access : program.tasks[task].accesses) {
      const Block& block = program.blocks[access.block];
      // Earlier work of the allocating stream may still use a fresh block, so
      // allocating counts as writing all of it.
      if (!used[access.block] && block.lifetime != Block::Lifetime::kExternal) {
        access = {.block = access.block, .end = block.bytes, .writes = true};
      }
      used[access.block] = true;
      histories[access.block].Add(task, access, predecessors);
    }
    if (last_opaque >= 0) predecessors.push_back(last_opaque);
    if (program.tasks[task].opaque) {
      while (++last_opaque < task) predecessors.push_back(last_opaque);
    }
    std::erase(predecessors, task);
    std::ranges::sort(predecessors);
    predecessors.erase(std::ranges::unique(predecessors).begin(),
                       predecessors.end());
  }
  return all;
}

}  // namespace

Dependencies FindDependencies(const Program& program) {
  Dependencies order = {.predecessors = FindPredecessors(program)};
  order.successors.resize(program.tasks.size());
  order.remaining_ns.resize(program.tasks.size());
  for (int task = static_cast<int>(program.tasks.size()) - 1; task >= 0;
       --task) {
    order.remaining_ns[task] += program.tasks[task].alone_ns;
    for (const int earlier : order.predecessors[task]) {
      order.successors[earlier].push_back(task);
      order.remaining_ns[earlier] =
          std::max(order.remaining_ns[earlier], order.remaining_ns[task]);
    }
  }
  return order;
}

}  // namespace streamlab::plan
