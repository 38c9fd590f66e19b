// The runs in testdata/ are as their releases stored them. Don't change them to
// suit a later change.

#include "common/results/older_forms.h"

#include <algorithm>

#include "common/results/drift.h"
#include "common/results/run.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

TEST(OlderForms, TheRunOf44ea833OpensWhole) {
  const auto run = ReadRun("common/results/testdata/v44ea833/run");
  ASSERT_OK(run);
  EXPECT_THAT(run->warnings, IsEmpty());
  EXPECT_THAT(run->cases, SizeIs(149 + 20));
  EXPECT_THAT(run->traces, SizeIs(75));
  // Its 20 peers have no label that says how they were timed.
  EXPECT_EQ(std::ranges::count_if(run->cases, WasInterleaved), 149);
  ASSERT_THAT(run->studies, SizeIs(5));
  EXPECT_EQ(run->studies[3].presentation.timelines.at(0),
            "blocking memory=pinned kernels=fused elements=100000000 *");
}

TEST(OlderForms, TheRunOfEa36a85OpensWhole) {
  const auto run = ReadRun("common/results/testdata/vea36a85/run");
  ASSERT_OK(run);
  EXPECT_THAT(run->warnings, IsEmpty());
  EXPECT_THAT(run->cases, SizeIs(153 + 38));
  EXPECT_THAT(run->traces, SizeIs(79));
  EXPECT_THAT(run->repeats, SizeIs(28));
  // Ten of its peers say that they were interleaved with each other.
  EXPECT_EQ(std::ranges::count_if(run->cases, WasInterleaved), 153 + 10);
  ASSERT_THAT(run->studies, SizeIs(6));
  EXPECT_THAT(run->studies[4].presentation.timelines,
              ElementsAre("blocking,three_threads,prefetcher"));
}

TEST(OlderForms, AStoredTracebackLosesItsHomeFolder) {
  Case result = {.reason = "no file /home/kim/weights"};
  UpgradeCase("e.jsonl", result);
  EXPECT_EQ(result.reason, "no file ~/weights");
}

}  // namespace
}  // namespace streamlab
