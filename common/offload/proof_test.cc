#include "common/offload/proof.h"

#include <cstdint>
#include <variant>

#include "common/offload/program.h"
#include "common/offload/test_problems.h"
#include "gtest/gtest.h"

namespace streamlab::offload {
namespace {

class OffloadProof : public testing::Test {
 protected:
  static constexpr int64_t kRingBytes = 2 * kMebibyte;

  bool IsProved(const Program& program) const {
    return Prove(problem_, plan_, kRingBytes, program).ok();
  }

  const Problem problem_ = Chain({1, 1, 1, 1, 1}, 1e3);
  const Plan plan_ = Plan(5);
  const Program program_ = ProgramOf(problem_, plan_, kRingBytes, 2);
};

TEST_F(OffloadProof, NeedsEveryEntryButTheLaunches) {
  ASSERT_TRUE(IsProved(program_));
  // The last two uploads serve a third call, so only they can be left out.
  int needed = 0;
  for (int i = 0; i < std::ssize(program_); ++i) {
    if (std::holds_alternative<Launch>(program_[i])) continue;
    Program without = program_;
    without.erase(without.begin() + i);
    needed += !IsProved(without);
  }
  constexpr int kUses = 10;
  EXPECT_EQ(needed, 3 * kUses);  // Each has an upload, a wait and a release.
}

TEST_F(OffloadProof, RefusesAnUploadToAnotherPlace) {
  for (const int64_t shift : {-kRingBytes, kMebibyte / 2, kRingBytes}) {
    Program moved = program_;
    std::get<Action>(moved[1]).offset += shift;
    EXPECT_FALSE(IsProved(moved)) << shift;
  }
}

}  // namespace
}  // namespace streamlab::offload
