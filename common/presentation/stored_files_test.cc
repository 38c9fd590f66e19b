// The files in testdata/ are as their releases shipped them. Don't change them
// to suit a later change.

#include <string>
#include <vector>

#include "common/presentation/papers.h"
#include "common/presentation/questions.h"
#include "common/presentation/study_files.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;

TEST(StoredFiles, APaperOf44ea833OpensWhole) {
  const auto paper =
      ReadPaper("common/presentation/testdata/v44ea833/papers/gray.toml");
  ASSERT_OK(paper);
  EXPECT_EQ(paper->card, "Tesla V100");
  ASSERT_THAT(paper->claims, SizeIs(2));
  EXPECT_EQ(paper->claims[0].Published(), (Interval{2.53, 2.53}));
  EXPECT_EQ(paper->claims[0].over,
            "time sync_each_step kernels=20 host_delay_us=0");
  EXPECT_EQ(paper->claims[1].at_least, 1.05);
}

TEST(StoredFiles, APaperOfEa36a85OpensWhole) {
  const auto paper =
      ReadPaper("common/presentation/testdata/vea36a85/papers/walls.toml");
  ASSERT_OK(paper);
  ASSERT_THAT(paper->claims, SizeIs(1));
  EXPECT_EQ(paper->claims[0].Published(), (Interval{2, 4}));
  EXPECT_EQ(paper->claims[0].at_most, 4);
  EXPECT_TRUE(paper->claims[0].stand_in);
  ASSERT_THAT(paper->series, SizeIs(1));
  EXPECT_THAT(paper->series[0].values, SizeIs(3));
}

TEST(StoredFiles, AStudysFileOfEa36a85OpensWhole) {
  StudyInfo study = {.experiment = "async_prefetch", .name = "memory_growth"};
  ASSERT_OK(StudyFiles::Find().Apply(study));
  EXPECT_THAT(study.question, HasSubstr("device memory grow?"));
  const Presentation& shown = study.presentation;
  EXPECT_THAT(shown.columns,
              ElementsAre("peak_device_bytes", "overflows", "gb_per_s"));
  EXPECT_THAT(shown.finding, SizeIs(11));
  EXPECT_THAT(shown.answers.at("Q5"), SizeIs(1));
  EXPECT_THAT(shown.panels, SizeIs(2));
  EXPECT_THAT(shown.curves, SizeIs(4));
  EXPECT_EQ(shown.axis_info.at("cap_mb"), (ColumnInfo{"memory cap", "MB"}));
  EXPECT_EQ(shown.metric_info.at("gb_per_s").unit, "GB/s");
}

TEST(StoredFiles, TheQuestionsOfEa36a85OpenWhole) {
  const auto questions = ReadQuestions();
  ASSERT_OK(questions);
  std::vector<std::string> ids;
  for (const Question& question : *questions) {
    ids.push_back(question.id);
    EXPECT_TRUE(question.text.ends_with('?')) << question.id;
    EXPECT_NE(question.workload, "") << question.id;
  }
  EXPECT_THAT(ids, ElementsAre("Q1", "Q2", "Q3", "Q4", "Q5", "Latency"));
}

}  // namespace
}  // namespace streamlab
