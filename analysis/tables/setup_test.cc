#include "analysis/tables/setup.h"

#include "analysis/judge/test_runs.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::ElementsAre;

// A run in two parts, of which only the first has PyTorch.
streamlab::Run RunOnTwoHosts(const Case& peer) {
  Case other = Timed("serial", {}, 1);
  other.id.experiment = "f";
  streamlab::Run run = RunOf({peer, other});
  run.folders = {{{"commit", "0123456789abc"},
                  {"ceilings.upload_gb_per_s", "50"},
                  {"ceilings.two_way_gb_per_s", "30"}},
                 {{"ceilings.upload_gb_per_s", "55"},
                  {"ceilings.two_way_gb_per_s", "48"}}};
  run.folder_of = {{peer.id, 0}, {other.id, 1}};
  return run;
}

TEST(SetupTable, GivesEachPartItsOwnBusAndLibraries) {
  Case peer = InPyTorch(Timed("serial", {}, 1));
  peer.labels["cudnn"] = "9.10.2";
  const Analysed data({RunOnTwoHosts(peer)});
  const Table table = SetupTable(data.sources());
  ASSERT_EQ(table.lines.size(), 2);
  EXPECT_THAT(
      table.lines[0].cells,
      ElementsAre("X1", "e", "50.0 GB/s", "30.0 GB/s", "2.11.0", "9.10.2"));
  EXPECT_THAT(table.lines[1].cells,
              ElementsAre("X1", "f", "55.0 GB/s", "48.0 GB/s", "", ""));
  EXPECT_THAT(table.notes, testing::IsEmpty());
  EXPECT_EQ(SetupSentence(data.study(), data.sources()[0]),
            "Measured on X1 at commit 0123456789, with PyTorch 2.11.0, with "
            "cuDNN 9.10.2, on a bus that carries 30.0 GB/s each way at once.");
}

TEST(SetupTable, NamesTheStudiesOfAnExperimentInSeveralParts) {
  streamlab::Run run = RunOnTwoHosts(Timed("fast", {}, 1));
  run.cases[1].id.experiment = "e";
  run.folder_of[run.cases[1].id] = 1;
  const Analysed data({run});
  EXPECT_EQ(SetupTable(data.sources()).lines.at(1).cells.at(1), "e (s)");
  EXPECT_THAT(SetupSentence(data.study(), data.sources()[0]),
              testing::HasSubstr("30.0 GB/s or 48.0 GB/s"));
}

TEST(SetupSentence, SaysThatTheStudysOwnPartLacksCases) {
  const auto sentence = [](const char* own, const char* other) {
    streamlab::Run run = RunOnTwoHosts(Timed("serial", {}, 1));
    run.folders[0]["planned_cases"] = own;
    run.folders[1]["planned_cases"] = other;
    const Analysed data({run});
    return SetupSentence(data.study(), data.sources()[0]);
  };
  EXPECT_THAT(sentence("2", "1"),
              testing::EndsWith("measured only 1 of its 2 cases."));
  EXPECT_THAT(sentence("1", "5"), testing::EndsWith("each way at once."));
}

TEST(SetupSentence, DoesNotCountReplacedCasesAsMissing) {
  streamlab::Run run = RunOnTwoHosts(Timed("serial", {}, 1));
  run.folders[0]["planned_cases"] = "3";
  run.folders[0]["replaced_cases"] = "2";
  const Analysed data({run});
  EXPECT_THAT(SetupSentence(data.study(), data.sources()[0]),
              testing::EndsWith("each way at once."));
}

TEST(SetupTable, SaysThatAnOlderRunHasNoVersionOfCudnn) {
  const Analysed data({RunOnTwoHosts(InPyTorch(Timed("serial", {}, 1)))});
  EXPECT_THAT(SetupTable(data.sources()).notes,
              ElementsAre(testing::HasSubstr("did not record")));
}

TEST(SetupTable, IsEmptyForARunThatRecordedNeither) {
  const Analysed data({RunOf({Timed("serial", {}, 1)})});
  EXPECT_THAT(SetupTable(data.sources()).lines, testing::IsEmpty());
  EXPECT_EQ(SetupSentence(data.study(), data.sources()[0]), "");
}

}  // namespace
}  // namespace streamlab::analysis
