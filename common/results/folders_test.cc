#include "common/results/folders.h"

#include <string>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

RunInFolder Shard(const std::string& number, Facts changes = {}) {
  changes.insert({{"card", "X1"},
                  {"shard", number},
                  {"shards", "4"},
                  {"build_id", "ab"},
                  {"flags.seed", "1"}});
  return {{.provenance = changes, .cases = {{.id = {"e", "s" + number, "v"}}}}};
}

TEST(JoinFolders, JoinsShardsInAnyOrder) {
  const auto runs =
      JoinFolders({Shard("3"), Shard("1"), Shard("4"), Shard("2")});
  ASSERT_THAT(runs, SizeIs(1));
  EXPECT_THAT(runs[0].cases, SizeIs(4));
  EXPECT_THAT(runs[0].folders, SizeIs(4));
  EXPECT_THAT(runs[0].warnings, IsEmpty());
}

TEST(JoinFolders, EachCaseKeepsItsOwnFoldersFacts) {
  const auto runs = JoinFolders({Shard("1", {{"ceilings.launch_ms", "5"}}),
                                 Shard("2", {{"ceilings.launch_ms", "7"}})});
  ASSERT_THAT(runs, SizeIs(1));
  EXPECT_EQ(runs[0].Fact("ceilings.launch_ms", {"e", "s1", "v"}), "5");
  EXPECT_EQ(runs[0].Fact("ceilings.launch_ms", {"e", "s2", "v"}), "7");
}

TEST(JoinFolders, NamesMissingShards) {
  const auto runs = JoinFolders({Shard("3"), Shard("1")});
  EXPECT_THAT(runs[0].warnings, ElementsAre("shards 2, 4 of 4 are missing"));
  EXPECT_EQ(runs[0].Fact("incomplete"), runs[0].warnings[0]);
}

TEST(JoinFolders, KeepsApartWhatIsNotOneRun) {
  for (const char* key :
       {"card", "driver", "build_id", "flags.seed", "shards"}) {
    EXPECT_THAT(JoinFolders({Shard("1"), Shard("2", {{key, "7"}})}), SizeIs(2))
        << key;
  }
  RunInFolder measured_again = Shard("1");
  measured_again.run.cases[0].samples_ms = {1};
  EXPECT_THAT(JoinFolders({Shard("1"), measured_again}), SizeIs(2));
}

TEST(JoinFolders, AShardOfAnotherBuildOrSeedIsNeitherJoinedNorMissing) {
  for (const char* key : {"build_id", "flags.seed", "seed"}) {
    std::vector<RunInFolder> folders = {Shard("1"), Shard("2", {{key, "7"}}),
                                        Shard("3"), Shard("4")};
    for (RunInFolder& folder : folders) folder.parent = "all";
    const auto runs = JoinFolders(folders);
    ASSERT_THAT(runs, SizeIs(2)) << key;
    EXPECT_THAT(
        runs[0].warnings,
        ElementsAre(
            "shard 2 of 4 is of another build or seed, and kept apart"));
  }
}

TEST(JoinFolders, LeavesOutACopyEvenOfAnUnfinishedShard) {
  RunInFolder finished = Shard("2");
  finished.run.cases.push_back({.id = {"e", "s2", "w"}});
  const auto runs =
      JoinFolders({Shard("1"), Shard("2"), finished, Shard("3"), Shard("4")});
  ASSERT_THAT(runs, SizeIs(1));
  EXPECT_THAT(runs[0].cases, SizeIs(5));
  EXPECT_THAT(runs[0].warnings,
              ElementsAre("shard 2 is there twice, and the copy is left out"));
}

TEST(JoinFolders, AShardOnAnotherCardIsNotMissing) {
  for (const auto& run : JoinFolders({Shard("1"), Shard("2", {{"card", "X2"}}),
                                      Shard("3"), Shard("4")})) {
    EXPECT_THAT(run.warnings, IsEmpty());
  }
}

TEST(JoinFolders, JoinsExperimentsOnlyFromOneFolder) {
  RunInFolder a = {{.cases = {{.id = {"a"}}}}};
  RunInFolder b = {{.cases = {{.id = {"b"}}}}};
  EXPECT_THAT(JoinFolders({a, b}), SizeIs(2));
  a.parent = b.parent = "h100";
  EXPECT_THAT(JoinFolders({a, b}), SizeIs(1));
}

TEST(JoinFolders, AStudyIsDeclaredByTheFolderThatMeasuredIt) {
  RunInFolder measured = Shard("1");
  RunInFolder idle = Shard("2");
  measured.run.studies = {{"e", "s1", "New?"}};
  idle.run.studies = {{"e", "s1", "Old?"}};
  EXPECT_EQ(JoinFolders({measured, idle})[0].studies, measured.run.studies);
  EXPECT_EQ(JoinFolders({idle, measured})[0].studies, measured.run.studies);
}

TEST(FoldersOf, LooksOneLevelDownAndOnlyInAFolderThatHoldsNoRun) {
  const ScratchDirectory folder;
  folder.Write("all/b/run.json", "{}");
  folder.Write("all/a/e.jsonl", "");
  folder.Write("all/a/traces/summaries.jsonl", "");
  folder.Write("all/logs/1.txt", "");
  EXPECT_THAT(FoldersOf(folder / "all"),
              ElementsAre(folder / "all/a", folder / "all/b"));
  EXPECT_THAT(FoldersOf(folder / "all/a"), ElementsAre(folder / "all/a"));
  EXPECT_THAT(FoldersOf(folder / "none"), ElementsAre(folder / "none"));
}

}  // namespace
}  // namespace streamlab
