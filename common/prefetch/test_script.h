// A script is a seeded random use of a prefetcher, with what it must give.

#ifndef STREAMLAB_COMMON_PREFETCH_TEST_SCRIPT_H_
#define STREAMLAB_COMMON_PREFETCH_TEST_SCRIPT_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <span>
#include <vector>

#include "common/prefetch/prefetcher.h"
#include "common/prefetch/test_work.h"
#include "common/testing/support.h"

namespace streamlab::prefetch {

// Buffers lie in one stretch of memory, whose first half counts as pinned.
inline constexpr int64_t kScriptBytes = 1 << 17;

struct Script {
  // Items of every kind and size, with repeats, under budgets tight and loose.
  Script(uint32_t seed, std::byte* base) : memory(base, kScriptBytes) {
    std::mt19937 random(seed);
    const auto below = [&](int64_t end) {
      return static_cast<int64_t>(random() % end);
    };
    options = {.device_bytes = 12'000 + below(30'000),
               .pinned_bytes = 4096 + below(30'000),
               .piece_bytes = 256 << below(6),
               .host_threads = static_cast<int>(1 + below(3))};
    std::ranges::generate(memory,
                          [&] { return static_cast<std::byte>(random()); });
    std::vector<std::span<std::byte>> buffers;
    for (int64_t pair = 0; pair < 5; ++pair) {
      const int64_t bytes =
          below(8) == 0 ? 0 : 3 * (1 + below(int64_t{3} << below(11)));
      for (int64_t place : {2 * pair, 2 * pair + 1}) {
        buffers.push_back(memory.subspan(
            place * 7 % 10 * (kScriptBytes / 10) + below(99), bytes));
      }
    }
    for (int i = 0; i < 60; ++i) {
      const int64_t from = below(10);
      const int64_t choices[] = {from, from ^ 1, below(10)};
      Prefetcher::Item& item = items.emplace_back();
      item.input = buffers[from];
      if (below(6) > 0) item.output = buffers[choices[below(3)]];
      if ((item.output.empty() || item.output.size() == item.input.size()) &&
          below(3) > 0) {
        item.element_bytes = below(2) == 0 ? 1 : 3;
      }
      item.keep = below(7) == 0;
    }
  }

  bool IsPinned(std::span<const std::byte> buffer) const {
    return buffer.data() + buffer.size() <= memory.data() + kScriptBytes / 2;
  }

  int64_t BytesOf(int64_t item) const {
    return std::max(std::ssize(items[item].input),
                    std::ssize(items[item].output));
  }

  TestWork WorkOn(int64_t item, int64_t offset) const {
    return {item, offset, std::ssize(items[item].input)};
  }

  struct Outcome {
    bool operator==(const Outcome&) const = default;

    std::vector<uint8_t> memory;
    std::map<int64_t, std::vector<uint8_t>> kept;
  };

  // Of the first `count` items, run one by one on a copy of the memory.
  Outcome Expected(int64_t count = 60) const {
    Outcome outcome = {Snapshot()};
    for (int64_t i = 0; i < count; ++i) {
      const Prefetcher::Item& item = items[i];
      std::vector<uint8_t> result(BytesOf(i));
      std::copy_n(outcome.memory.begin() + (item.input.data() - memory.data()),
                  item.input.size(), result.begin());
      WorkOn(i, 0).RunOnHost(result.data(), BytesOf(i));
      if (item.keep) outcome.kept[i] = result;
      if (item.output.empty()) continue;
      std::copy_n(
          result.begin(), item.output.size(),
          outcome.memory.begin() + (item.output.data() - memory.data()));
    }
    return outcome;
  }

  std::vector<uint8_t> Snapshot() const {
    const auto* first = reinterpret_cast<const uint8_t*>(memory.data());
    return {first, first + memory.size()};
  }

  // Submits every item, and releases kept ones only when it must. `read` queues
  // a copy of a result to the host, and returns the stream that it used.
  Outcome Play(Prefetcher& prefetcher, auto read) const {
    Outcome outcome;
    std::vector<int64_t> held;
    const auto release = [&] {
      const int64_t item = held.back();
      held.pop_back();
      outcome.kept[item].resize(BytesOf(item));
      EXPECT_OK(prefetcher.Release(
          item, read(prefetcher.Result(item).value(), outcome.kept[item])));
    };
    for (const Prefetcher::Item& item : items) {
      absl::Status status;
      while (absl::IsResourceExhausted(status = prefetcher.Submit(item)) &&
             !held.empty()) {
        release();
      }
      EXPECT_OK(status);
      if (item.keep) held.push_back(prefetcher.submitted() - 1);
    }
    while (!held.empty()) release();
    EXPECT_OK(prefetcher.Close());
    EXPECT_EQ(prefetcher.finished(), std::ssize(items));
    outcome.memory = Snapshot();
    return outcome;
  }

  std::span<std::byte> memory;
  Prefetcher::Options options;
  std::vector<Prefetcher::Item> items;
};

}  // namespace streamlab::prefetch

#endif  // STREAMLAB_COMMON_PREFETCH_TEST_SCRIPT_H_
