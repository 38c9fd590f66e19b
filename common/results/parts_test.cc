#include "common/results/parts.h"

#include <string>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

RunPart Shard(const std::string& number, Facts changes = {}) {
  changes.insert({{"card", "X1"},
                  {"shard", number},
                  {"shards", "4"},
                  {"build_id", "ab"},
                  {"flags.seed", "1"}});
  return {{.provenance = changes, .cases = {{.id = {"e", "s" + number, "v"}}}}};
}

TEST(JoinParts, JoinsShardsInAnyOrder) {
  const auto runs = JoinParts({Shard("3"), Shard("1"), Shard("4"), Shard("2")});
  ASSERT_THAT(runs, SizeIs(1));
  EXPECT_THAT(runs[0].cases, SizeIs(4));
  EXPECT_THAT(runs[0].parts, SizeIs(4));
  EXPECT_THAT(runs[0].warnings, IsEmpty());
}

TEST(JoinParts, EachCaseKeepsItsOwnPartsFacts) {
  const auto runs = JoinParts({Shard("1", {{"ceilings.launch_ms", "5"}}),
                               Shard("2", {{"ceilings.launch_ms", "7"}})});
  ASSERT_THAT(runs, SizeIs(1));
  EXPECT_EQ(runs[0].Fact("ceilings.launch_ms", {"e", "s1", "v"}), "5");
  EXPECT_EQ(runs[0].Fact("ceilings.launch_ms", {"e", "s2", "v"}), "7");
}

TEST(JoinParts, NamesMissingShards) {
  const auto runs = JoinParts({Shard("3"), Shard("1")});
  EXPECT_THAT(runs[0].warnings, ElementsAre("shards 2, 4 of 4 are missing"));
  EXPECT_EQ(runs[0].Fact("incomplete"), runs[0].warnings[0]);
}

TEST(JoinParts, KeepsApartWhatIsNotOneRun) {
  for (const char* key :
       {"card", "driver", "build_id", "flags.seed", "shards"}) {
    EXPECT_THAT(JoinParts({Shard("1"), Shard("2", {{key, "7"}})}), SizeIs(2))
        << key;
  }
  RunPart measured_again = Shard("1");
  measured_again.run.cases[0].samples_ms = {1};
  EXPECT_THAT(JoinParts({Shard("1"), measured_again}), SizeIs(2));
}

TEST(JoinParts, AShardOfAnotherBuildOrSeedIsNeitherJoinedNorMissing) {
  for (const char* key : {"build_id", "flags.seed", "seed"}) {
    std::vector<RunPart> parts = {Shard("1"), Shard("2", {{key, "7"}}),
                                  Shard("3"), Shard("4")};
    for (RunPart& part : parts) part.whole = "all";
    const auto runs = JoinParts(parts);
    ASSERT_THAT(runs, SizeIs(2)) << key;
    EXPECT_THAT(
        runs[0].warnings,
        ElementsAre(
            "shard 2 of 4 is of another build or seed, and kept apart"));
  }
}

TEST(JoinParts, LeavesOutACopyEvenOfAnUnfinishedShard) {
  RunPart finished = Shard("2");
  finished.run.cases.push_back({.id = {"e", "s2", "w"}});
  const auto runs =
      JoinParts({Shard("1"), Shard("2"), finished, Shard("3"), Shard("4")});
  ASSERT_THAT(runs, SizeIs(1));
  EXPECT_THAT(runs[0].cases, SizeIs(5));
  EXPECT_THAT(runs[0].warnings,
              ElementsAre("shard 2 is there twice, and the copy is left out"));
}

TEST(JoinParts, AShardOnAnotherCardIsNotMissing) {
  for (const auto& run : JoinParts({Shard("1"), Shard("2", {{"card", "X2"}}),
                                    Shard("3"), Shard("4")})) {
    EXPECT_THAT(run.warnings, IsEmpty());
  }
}

TEST(JoinParts, JoinsExperimentsOnlyFromOneFolder) {
  RunPart a = {{.cases = {{.id = {"a"}}}}};
  RunPart b = {{.cases = {{.id = {"b"}}}}};
  EXPECT_THAT(JoinParts({a, b}), SizeIs(2));
  a.whole = b.whole = "h100";
  EXPECT_THAT(JoinParts({a, b}), SizeIs(1));
}

TEST(JoinParts, AStudyIsDeclaredByThePartThatMeasuredIt) {
  RunPart measured = Shard("1");
  RunPart idle = Shard("2");
  measured.run.studies = {{"e", "s1", "New?"}};
  idle.run.studies = {{"e", "s1", "Old?"}};
  EXPECT_EQ(JoinParts({measured, idle})[0].studies, measured.run.studies);
  EXPECT_EQ(JoinParts({idle, measured})[0].studies, measured.run.studies);
}

TEST(PartsOf, LooksOneLevelDownAndOnlyInAFolderOfParts) {
  const ScratchDirectory folder;
  folder.Write("all/b/run.json", "{}");
  folder.Write("all/a/e.jsonl", "");
  folder.Write("all/a/traces/summaries.jsonl", "");
  folder.Write("all/logs/1.txt", "");
  EXPECT_THAT(PartsOf(folder / "all"),
              ElementsAre(folder / "all/a", folder / "all/b"));
  EXPECT_THAT(PartsOf(folder / "all/a"), ElementsAre(folder / "all/a"));
  EXPECT_THAT(PartsOf(folder / "none"), ElementsAre(folder / "none"));
}

}  // namespace
}  // namespace streamlab
