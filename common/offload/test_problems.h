// These make problems for the tests.

#ifndef STREAMLAB_COMMON_OFFLOAD_TEST_PROBLEMS_H_
#define STREAMLAB_COMMON_OFFLOAD_TEST_PROBLEMS_H_

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

#include "common/offload/problem.h"

namespace streamlab::offload {

inline constexpr int64_t kMebibyte = 1 << 20;

// Returns a chain of layers of these sizes, in which each mebibyte takes
// `ns_per_mebibyte` to compute. The bus takes 20 us for one.
inline Problem Chain(const std::vector<int64_t>& mebibytes,
                     double ns_per_mebibyte, bool may_pack = false) {
  Problem problem = {
      .bus_rate = kMebibyte / 2e4, .unpack_rate = 1500, .upload_host_ns = 4e4};
  for (const int64_t size : mebibytes) {
    problem.uses.push_back(
        {.weights = {static_cast<int>(problem.weights.size())},
         .host_ns = 2e4,
         .operator_ns = ns_per_mebibyte * static_cast<double>(size)});
    problem.weights.push_back(
        {.bytes = size * kMebibyte,
         .packed_bytes = may_pack ? size * kMebibyte / 4 * 3 : 0});
  }
  return problem;
}

// Returns layers of unequal sizes and times, with some weights that are tied,
// used together, irregular or packable, and a budget from the least upwards.
inline Problem RandomProblem(std::mt19937& random, int weights) {
  const auto below = [&](int64_t end) {
    return static_cast<int64_t>(random() % end);
  };
  Problem problem = {
      .bus_rate = 50, .unpack_rate = 1500, .upload_host_ns = 4e4};
  const bool may_pack = below(2) == 0;
  const int64_t most_ns = int64_t{1} << (16 + below(8));
  int64_t total = 0;
  for (int weight = 0; weight < weights; ++weight) {
    const int64_t bytes = 2 * (1 + below(int64_t{1} << (22 + below(5))));
    problem.weights.push_back({.bytes = bytes,
                               .packed_bytes = may_pack ? bytes / 4 * 3 : 0,
                               .is_regular = below(8) > 0});
    total += bytes;
    Use use = {.weights = {weight},
               .host_ns = static_cast<double>(below(50'000)),
               .operator_ns = static_cast<double>(below(most_ns)),
               .rest_ns = static_cast<double>(below(most_ns / 4))};
    if (weight > 0 && below(5) == 0) {
      use.weights.insert(use.weights.begin(), static_cast<int>(below(weight)));
    }
    problem.uses.push_back(use);
  }
  const int64_t least = LeastBudget(problem);
  problem.device_bytes = least + below(std::max<int64_t>(1, total - least));
  return problem;
}

}  // namespace streamlab::offload

#endif  // STREAMLAB_COMMON_OFFLOAD_TEST_PROBLEMS_H_
