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
    for (RunInFolder& shard : folders) shard.folder.parent = "all";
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
  a.folder.parent = b.folder.parent = "h100";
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

// Returns a run with two variants and a trace at each size, which all took
// `ms`.
RunInFolder Measured(const Folder& folder, const std::vector<int>& sizes,
                     double ms) {
  RunInFolder part = {{.provenance = {{"card", "X1"}}}, folder};
  for (const int size : sizes) {
    for (const char* variant : {"serial", "streams"}) {
      part.run.cases.push_back(
          {.id = {"e", "s", variant, {{"size", size}}}, .samples_ms = {ms}});
    }
    part.run.traces.push_back({part.run.cases.back().id, {{"busy_ms", ms}}});
  }
  return part;
}

std::vector<double> TimesOf(const ::streamlab::Run& run) {
  std::vector<double> times;
  times.reserve(run.cases.size());
  for (const Case& result : run.cases) times.push_back(result.samples_ms[0]);
  return times;
}

TEST(JoinFolders, AReplacementTakesThePlaceOfWholePoints) {
  RunInFolder again = Measured({.path = "again", .replaces = "run"}, {2}, 7);
  again.run.cases.pop_back();
  again.run.traces.clear();
  again.run.provenance["commit"] = "new";
  const auto runs = JoinFolders({Measured({"run"}, {1, 2}, 5), again});
  ASSERT_THAT(runs, SizeIs(1));
  EXPECT_THAT(TimesOf(runs[0]), ElementsAre(5, 5, 7));
  EXPECT_THAT(runs[0].traces, SizeIs(1));
  EXPECT_THAT(runs[0].warnings,
              ElementsAre(testing::EndsWith("measure there: e/s/streams")));
  EXPECT_EQ(runs[0].Fact("commit", runs[0].cases[2].id), "new");
  EXPECT_EQ(runs[0].Fact(kReplacedCases, runs[0].cases[0].id), "2");
}

TEST(JoinFolders, TheLastReplacementOfAPointStands) {
  const auto runs =
      JoinFolders({Measured({"run"}, {1}, 5),
                   Measured({.path = "1", .replaces = "run"}, {1, 2}, 6),
                   Measured({.path = "2", .replaces = "run"}, {1}, 7)});
  ASSERT_THAT(runs, SizeIs(1));
  EXPECT_THAT(TimesOf(runs[0]), ElementsAre(6, 6, 7, 7));
  EXPECT_THAT(runs[0].warnings, IsEmpty());
}

TEST(JoinFolders, AReplacementChangesOnlyItsOwnRun) {
  const auto runs = JoinFolders(
      {Measured({"all/a", "all"}, {1}, 5), Measured({"all/b", "all"}, {1}, 6),
       Measured({.path = "again", .replaces = "all/b"}, {1}, 7)});
  ASSERT_THAT(runs, SizeIs(2));
  EXPECT_THAT(TimesOf(runs[0]), ElementsAre(5, 5));
  EXPECT_THAT(TimesOf(runs[1]), ElementsAre(7, 7));
}

TEST(JoinFolders, AReplacementOfAnotherBuildJoinsShards) {
  std::vector<RunInFolder> folders = {Shard("1"), Shard("2")};
  for (RunInFolder& shard : folders) shard.folder.parent = "paper";
  folders.push_back({{.provenance = {{"card", "X1"}, {"build_id", "cd"}},
                      .cases = {{.id = {"e", "s2", "w"}}}},
                     {.path = "again", .replaces = "paper"}});
  const auto runs = JoinFolders(folders);
  ASSERT_THAT(runs, SizeIs(1));
  ASSERT_THAT(runs[0].cases, SizeIs(2));
  EXPECT_EQ(runs[0].cases[1].id.variant, "w");
}

TEST(JoinFolders, AReplacementAppliesOnceTheShardsHaveJoined) {
  RunInFolder first = Shard("1");
  first.folder.path = "s1";
  RunInFolder again = {{.provenance = {{"card", "X1"}},
                        .cases = {{.id = {"e", "s2", "v"}, .samples_ms = {7}}}},
                       {.path = "again", .replaces = "s1"}};
  const auto runs = JoinFolders({again, first, Shard("2")});
  ASSERT_THAT(runs, SizeIs(1));
  ASSERT_THAT(runs[0].cases, SizeIs(2));
  EXPECT_THAT(runs[0].cases[1].samples_ms, ElementsAre(7));
}

TEST(JoinFolders, AReplacementFromAnotherCardStandsApartAndSaysSo) {
  for (const char* key : {"card", "driver", "preset"}) {
    RunInFolder again = Measured({.path = "again", .replaces = "run"}, {1}, 7);
    again.run.provenance[key] = "other";
    const auto runs = JoinFolders({Measured({"run"}, {1}, 5), again});
    ASSERT_THAT(runs, SizeIs(2)) << key;
    EXPECT_THAT(TimesOf(runs[0]), ElementsAre(5, 5));
    EXPECT_THAT(runs[1].warnings,
                ElementsAre(testing::StartsWith("again replaces nothing")));
  }
}

TEST(FoldersOf, LooksOneLevelDownAndOnlyInAFolderThatHoldsNoRun) {
  const ScratchDirectory folder;
  folder.Write("all/b/run.json", "{}");
  folder.Write("all/a/e.jsonl", "");
  folder.Write("all/a/traces/summaries.jsonl", "");
  folder.Write("all/logs/1.txt", "");
  EXPECT_THAT(FoldersOf(folder / "all"),
              ElementsAre(Folder{folder / "all/a", folder / "all"},
                          Folder{folder / "all/b", folder / "all"}));
  for (const char* name : {"all/a", "none"}) {
    EXPECT_THAT(FoldersOf(folder / name), ElementsAre(Folder{folder / name}));
  }
}

TEST(FoldersOf, EndsWithTheReplacementsOfEachRunAndOfThemAll) {
  const ScratchDirectory folder;
  const auto all = folder / "all";
  const auto of_a = all / "a/replacements";
  for (const char* run : {"a", "a/replacements/2/shard", "a/replacements/1",
                          "replacements", "z"}) {
    folder.Write(std::string("all/") + run + "/run.json", "{}");
  }
  EXPECT_THAT(FoldersOf(all),
              ElementsAre(Folder{all / "a", all}, Folder{all / "z", all},
                          Folder{of_a / "1", "", all / "a"},
                          Folder{of_a / "2/shard", "", all / "a"},
                          Folder{all / "replacements", "", all}));
  EXPECT_THAT(FoldersOf(all / "a"),
              ElementsAre(Folder{all / "a"}, Folder{of_a / "1", "", all / "a"},
                          Folder{of_a / "2/shard", "", all / "a"}));
}

}  // namespace
}  // namespace streamlab
