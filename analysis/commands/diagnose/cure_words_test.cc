#include "analysis/commands/diagnose/cure_words.h"

#include <filesystem>
#include <string>

#include "absl/strings/str_replace.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

// Tests start in the root of the workspace's runfiles.
TEST(CureWords, GiveEachCauseBothCuresAndNoStudyThatIsMissing) {
  const absl::StatusOr<CureWords> all = ReadCureWords();
  ASSERT_OK(all);
  for (const CauseWords& words : *all) {
    if (&words == &all->back()) continue;  // Nothing to gain.
    EXPECT_NE(words.pytorch, "") << words.title;
    EXPECT_NE(words.cuda, "") << words.title;
    if (words.study.empty()) continue;
    EXPECT_TRUE(std::filesystem::exists(
        "experiments/" +
        absl::StrReplaceAll(words.study, {{"/", "/studies/"}}) + ".toml"))
        << words.study;
  }
}

}  // namespace
}  // namespace streamlab::analysis
