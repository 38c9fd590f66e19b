#include "common/diagnosis/breakdown.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/diagnosis/history/stages.h"
#include "common/timeline/occupancy.h"

namespace streamlab::diagnosis {
namespace {

constexpr double kNsPerMs = 1e6;

constexpr char kBusMetric[] = "traced_bus_ms";

std::string MetricOf(int category) {
  return absl::StrCat("traced_", NameOf(static_cast<Category>(category)),
                      "_ms");
}

bool IsMigration(const DeviceOperation& operation) {
  return operation.kind == DeviceOperation::Kind::kMigration;
}

bool Computes(const DeviceOperation& operation) {
  return operation.kind == DeviceOperation::Kind::kKernel &&
         !operation.communicates;
}

// Returns the category of an operation that leaves the SMs unfilled.
Category CategoryOf(const DeviceOperation& operation) {
  if (IsMigration(operation)) return Category::kMigrations;
  if (operation.communicates) return Category::kCommunication;
  if (!operation.uses_bus()) return Category::kOtherKernels;
  return operation.pageable ? Category::kPageableCopies
                            : Category::kPinnedCopies;
}

// The time for which the SMs are full, a kernel computes and no page migrates.
int64_t FullNs(const Timeline& timeline, Period window) {
  using End = std::pair<int64_t, const DeviceOperation*>;
  std::priority_queue<End, std::vector<End>, std::greater<>> running;
  double load = 0;
  int computing = 0;
  int migrating = 0;
  int64_t now_ns = window.start_ns;
  int64_t full_ns = 0;
  const auto count = [&](const DeviceOperation& operation, int sign) {
    load += sign * double{operation.share};
    computing += Computes(operation) ? sign : 0;
    migrating += IsMigration(operation) ? sign : 0;
  };
  const auto advance = [&](int64_t to_ns) {
    to_ns = std::clamp(to_ns, now_ns, window.end_ns);
    if (FillsCard(static_cast<float>(load)) && computing > 0 &&
        migrating == 0) {
      full_ns += to_ns - now_ns;
    }
    now_ns = to_ns;
  };
  const auto end_up_to = [&](int64_t time_ns) {
    for (; !running.empty() && running.top().first <= time_ns; running.pop()) {
      advance(running.top().first);
      count(*running.top().second, -1);
    }
    advance(time_ns);
  };
  for (const DeviceOperation& operation : timeline.operations) {
    end_up_to(operation.start_ns);
    count(operation, 1);
    running.emplace(operation.end_ns, &operation);
  }
  end_up_to(INT64_MAX);
  return full_ns;
}

// For each operation, its action, and whether its thread had just waited.
struct Issue {
  int32_t action = kNoIndex;
  bool after_sync = false;
};

std::vector<Issue> FindIssues(const Timeline& timeline,
                              const History& history) {
  std::vector<Issue> issues(timeline.operations.size());
  std::vector<bool> waited(history.threads.size());
  ForEachAction(history,
                [&](int32_t index, absl::Span<const Dependency> dependencies) {
                  const Action& action = history.actions[index];
                  if (action.role == Action::Role::kOperation) {
                    issues[action.operation] = {index, waited[action.thread]};
                    waited[action.thread] = false;
                  } else if (action.role == Action::Role::kClosingSync) {
                    waited[action.thread] = false;
                  } else if (!dependencies.empty()) {
                    waited[action.thread] = true;
                  }
                });
  return issues;
}

// Adds nanoseconds. `next` is the action that ended the gap.
void AddIdle(Period gap, const Action& next, bool after_sync,
             const History& history, Breakdown& categories) {
  if (gap.length_ns() <= 0) return;
  const HostActivity& host = history.threads[next.thread];
  int64_t left_ns = gap.length_ns();
  const auto add = [&](Category category, int64_t ns) {
    ns = std::clamp<int64_t>(ns, 0, left_ns);
    categories[category] += static_cast<double>(ns);
    left_ns -= ns;
  };
  add(Category::kStaging, host.pageable_copy.Within(gap));
  if (next.queued ||
      next.at_ns + static_cast<int64_t>(kLongestOverheadNs) <= gap.start_ns) {
    add(Category::kQueued, left_ns);
  }
  const int64_t work_ns = host.work.Within(gap);
  const int64_t loader_ns = std::min(work_ns, host.data_loader.Within(gap));
  add(Category::kDataLoader, loader_ns);
  add(Category::kHostWork, work_ns - loader_ns);
  add(Category::kSyncs, host.allocation.Within(gap));
  add(after_sync ? Category::kSyncs : Category::kLaunches, left_ns);
}

}  // namespace

std::string_view NameOf(Category category) {
  constexpr std::string_view kNames[kCategoryCount] = {
      "cold_start",     "migrations",      "full_kernels",  "other_kernels",
      "communication",  "pageable_copies", "pinned_copies", "idle_data_loader",
      "idle_host_work", "idle_staging",    "idle_syncs",    "idle_launches",
      "idle_queued"};
  return kNames[static_cast<int>(category)];
}

Breakdown BreakDown(const Timeline& timeline, const History& history) {
  const Period window = history.window;
  const auto busy_ns = [&](auto counts) {
    return static_cast<double>(BusyNs(timeline, window, counts));
  };
  using Operation = const DeviceOperation&;
  Breakdown categories = {
      .bus_ms =
          busy_ns([](Operation o) { return o.uses_bus() && !o.pageable; }),
      .communication_ms = busy_ns([](Operation o) { return o.communicates; })};
  categories.overlapped_communication_ms =
      categories.communication_ms + busy_ns(Computes) -
      busy_ns([](Operation o) { return o.communicates || Computes(o); });
  double earlier_ns = 0;
  for (const Category category :
       {Category::kMigrations, Category::kOtherKernels,
        Category::kCommunication, Category::kPageableCopies,
        Category::kPinnedCopies}) {
    const double ns =
        busy_ns([&](Operation o) { return CategoryOf(o) <= category; });
    categories[category] = ns - std::exchange(earlier_ns, ns);
  }
  categories[Category::kFullKernels] =
      static_cast<double>(FullNs(timeline, window));
  categories[Category::kOtherKernels] -= categories[Category::kFullKernels];

  const std::vector<Issue> issues = FindIssues(timeline, history);
  const Action end = {.at_ns = window.end_ns,
                      .thread = history.actions.back().thread};
  int64_t busy_until_ns = window.start_ns;
  for (size_t index = 0, issued = 0; index < issues.size(); ++index) {
    const DeviceOperation& operation = timeline.operations[index];
    // Nothing issues a migration, so the gap before one goes by the operation
    // after it.
    issued = std::max(issued, index);
    while (issued + 1 < issues.size() &&
           IsMigration(timeline.operations[issued])) {
      ++issued;
    }
    const auto [action, after_sync] = issues[issued];
    AddIdle({busy_until_ns, std::min(operation.start_ns, window.end_ns)},
            action == kNoIndex ? end : history.actions[action], after_sync,
            history, categories);
    busy_until_ns = std::max(busy_until_ns, operation.end_ns);
  }
  AddIdle({busy_until_ns, window.end_ns}, end, false, history, categories);

  const double divisor = kNsPerMs * history.step_count();
  for (double& category : categories.categories_ms) category /= divisor;
  categories.bus_ms /= divisor;
  categories.communication_ms /= divisor;
  categories.overlapped_communication_ms /= divisor;
  return categories;
}

Metrics ToMetrics(const Breakdown& breakdown) {
  Metrics metrics = {{kBusMetric, breakdown.bus_ms}};
  for (int category = 0; category < kCategoryCount; ++category) {
    if (breakdown.categories_ms[category] > 0) {
      metrics[MetricOf(category)] = breakdown.categories_ms[category];
    }
  }
  return metrics;
}

std::optional<Breakdown> BreakdownFrom(const Metrics& metrics) {
  if (!metrics.contains(kBusMetric)) return std::nullopt;
  Breakdown breakdown = {.bus_ms = metrics.at(kBusMetric)};
  for (int category = 0; category < kCategoryCount; ++category) {
    const auto found = metrics.find(MetricOf(category));
    if (found != metrics.end()) {
      breakdown.categories_ms[category] = found->second;
    }
  }
  return breakdown;
}

Cause FindLargestCause(const Breakdown& traced, double step_ms) {
  using enum Category;
  const double kernels_ms = traced[kFullKernels] + traced[kOtherKernels];
  const double busy_ms = kernels_ms + traced[kMigrations] +
                         traced[kCommunication] + traced[kPageableCopies] +
                         traced[kPinnedCopies];
  if (busy_ms > 2 * step_ms) return Cause::kUnknown;
  // A profiler leaves the card's work and the host's own as they are. The rest
  // of the step goes to launches and waits, in their traced proportion.
  const double idle_ms = std::max(0.0, step_ms - busy_ms);
  const double work_ms = traced[kDataLoader] + traced[kHostWork];
  const double own_ms = work_ms + traced[kStaging];
  const double own_share = own_ms > idle_ms ? idle_ms / own_ms : 1;
  const double overhead_ms = idle_ms - own_share * own_ms;
  const double traced_overhead_ms =
      traced[kSyncs] + traced[kLaunches] + traced[kQueued];
  const double syncs_ms =
      traced_overhead_ms > 0 ? overhead_ms * traced[kSyncs] / traced_overhead_ms
                             : 0;
  // The first of them wins a tie.
  const std::pair<double, Cause> causes[] = {
      {overhead_ms - syncs_ms, Cause::kLaunches},
      {syncs_ms, Cause::kHiddenSyncs},
      {own_share * work_ms, Cause::kHostWork},
      {traced[kPageableCopies] + own_share * traced[kStaging],
       Cause::kPageableCopies},
      {traced.bus_ms, Cause::kBus},
      {kernels_ms, traced[kFullKernels] >= traced[kOtherKernels]
                       ? Cause::kSmsFull
                       : Cause::kSmallKernels}};
  const auto [ms, cause] =
      std::ranges::max(causes, {}, &std::pair<double, Cause>::first);
  return ms < 0.4 * step_ms ? Cause::kUnknown : cause;
}

}  // namespace streamlab::diagnosis
