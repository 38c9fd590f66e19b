#include "analysis/tables/headline.h"

#include "analysis/judge/test_runs.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::ElementsAre;

TEST(HeadlineTable, SaysEverythingInWordsAndPutsPyTorchFirst) {
  const Analysed data({RunOf(
      {WellSampled(Timed("serial", {}, 3)), WellSampled(Timed("fast", {}, 2)),
       WellSampled(InPyTorch(Timed("eager", {}, 20))),
       WellSampled(InPyTorch(Timed("graph", {}, 5)))},
      {.headline = {{"fast", "Add"}, {"graph", "Add", "eager"}},
       .variant_words = {{"serial", "one stream"}, {"fast", "two streams"}}})});
  EXPECT_EQ(
      ToMarkdown(HeadlineTable(data.studies())),
      "| job | done with | compared with | median time on X1 |\n"
      "|---|---|---|---|\n"
      "| Add | graph (PyTorch) | eager (PyTorch) | 5.00 ms, 4.00x as fast |\n"
      "| Add | two streams (C++) | one stream (C++) | 2.00 ms, 1.50x as fast "
      "|\n");
}

TEST(HeadlineTable, TakesBareSelectorsAndSaysWhatIsWeakOrMissing) {
  const Presentation shown = {
      .headline = {{"serial n=2"}, {"fast n=2"}, {"fast n=3"}}};
  Case throttled = WellSampled(Timed("serial", At(2), 4));
  throttled.labels["disturbed"] = "heat";
  const Analysed data(
      {RunOf({Timed("serial", At(1), 1), Timed("serial", At(2), 3),
              Timed("fast", At(2), 2)},
             shown),
       RunOf({throttled}, shown, "X2")});
  const Table table = HeadlineTable(data.studies());
  ASSERT_EQ(table.lines.size(), 2);
  EXPECT_THAT(table.lines[0].cells,
              ElementsAre("e/s, n: 2", "serial (C++)", "",
                          "3.00 ms (9 samples)", "4.00 ms (disturbed)"));
  EXPECT_THAT(
      table.lines[1].cells,
      ElementsAre("e/s, n: 2", "fast (C++)", "serial (C++)",
                  "2.00 ms, 1.50x as fast (9 samples)", "not measured"));
}

TEST(HeadlineTable, SaysWhenTheBusesDiffer) {
  const auto notes_with = [](const char* second_rate) {
    auto first = RunOf({Timed("serial", {}, 1)}, {.headline = {{"serial"}}});
    auto second = first;
    first.provenance["ceilings.two_way_gb_per_s"] = "30";
    second.provenance["ceilings.two_way_gb_per_s"] = second_rate;
    const Analysed data({first, second});
    return HeadlineTable(data.studies()).notes;
  };
  EXPECT_THAT(notes_with("31"), testing::IsEmpty());
  EXPECT_THAT(notes_with("54"),
              ElementsAre(testing::HasSubstr("from 30.0 to 54.0 GB/s")));
}

}  // namespace
}  // namespace streamlab::analysis
