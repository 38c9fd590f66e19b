#include "analysis/input/inputs.h"

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

constexpr char kDescription[] = R"({"card": "X1", "planned_cases": 1})";

void WriteRun(const ScratchDirectory& folder, const std::string& run, int ms) {
  folder.Write(run + "/run.json", kDescription);
  folder.Write(
      run + "/e.jsonl",
      absl::StrCat(R"({"schema": 1, "experiment": "e", "study": "s", )",
                   R"("variant": "v", "baseline": "v", "params": {}, )",
                   R"("status": "ok", "samples_ms": [)", ms, "]}\n"));
}

TEST(ReadSources, AppliesAReplacementHoweverTheRunIsNamed) {
  const ScratchDirectory folder;
  WriteRun(folder, "mine", 5);
  WriteRun(folder, "mine/replacements/again", 7);
  const auto run = folder / "mine";
  const auto again = run / "replacements/again";
  for (const std::vector<std::filesystem::path>& paths : {std::vector{run},
                                                          {run / ""},
                                                          {run / "run.json"},
                                                          {folder.path()},
                                                          {run, again},
                                                          {again, run}}) {
    const auto sources = ReadSources(paths);
    ASSERT_OK(sources);
    ASSERT_THAT(*sources, SizeIs(1)) << paths[0];
    ASSERT_THAT((*sources)[0].run.cases, SizeIs(1));
    EXPECT_THAT((*sources)[0].run.cases[0].samples_ms, ElementsAre(7));
  }
}

TEST(ReadSources, WarnsOfAReplacementThatHasNotBegun) {
  const ScratchDirectory folder;
  WriteRun(folder, "mine", 5);
  folder.Write("mine/replacements/again/run.json", kDescription);
  const auto sources = ReadSources({folder / "mine"});
  ASSERT_OK(sources);
  ASSERT_THAT(*sources, SizeIs(1));
  EXPECT_THAT((*sources)[0].run.cases.at(0).samples_ms, ElementsAre(5));
  EXPECT_THAT((*sources)[0].run.warnings,
              ElementsAre(testing::StartsWith("again has only 0 of its 1")));
}

}  // namespace
}  // namespace streamlab::analysis
