// What every experiment's studies must pass, with no GPU.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "common/harness/define/definition.h"
#include "common/harness/select/inspect.h"
#include "common/harness/select/selection.h"
#include "common/presentation/papers.h"
#include "common/presentation/preset_check.h"
#include "common/presentation/selector.h"
#include "common/presentation/study_files.h"
#include "common/schedule/checker.h"
#include "common/testing/brute_force.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

void ForEachCase(Preset preset,
                 const std::function<void(const Study&, const Params&,
                                          const std::string&)>& test) {
  ASSERT_FALSE(AllStudies().empty());
  for (const Study& study : AllStudies()) {
    const std::vector<SelectedPoint> selection =
        SelectPoints("", study, {.preset = preset}).value();
    for (const SelectedPoint& point : selection) {
      for (const std::string& variant : point.variants) {
        SCOPED_TRACE(study.name + "/" + variant + " " + ToString(point.params));
        test(study, point.params, variant);
      }
    }
  }
}

TEST(Studies, AreFreeOfRacesAndEvaluateToTheirReference) {
  for (const Preset preset : {Preset::kSmoke, Preset::kQuick, Preset::kPaper}) {
    ForEachCase(preset, [](const Study& study, const Params& params,
                           const std::string& variant) {
      EXPECT_OK(Inspect(study, params, variant, /*seed=*/5));
    });
  }
}

// Bazel names the test "//experiments/NAME:studies_test".
StudyInfo InfoOf(const Study& study) {
  const std::string target = std::getenv("TEST_TARGET");
  const std::string package = target.substr(0, target.rfind(':'));
  Options options;
  for (const Axis& axis : study.axes) options.axes[axis.name];
  return DescribeStudy(package.substr(package.rfind('/') + 1), study, options);
}

// With the peers.
std::vector<CaseId> CasesOf(const Study& study, Preset preset) {
  const std::vector<SelectedPoint> selection =
      SelectPoints("", study,
                   {.preset = preset,
                    .job_file = study.needs_job ? "job.py" : "",
                    .peers = true})
          .value();
  std::vector<CaseId> cases;
  for (const SelectedPoint& point : selection) {
    for (const std::string& name : point.variants) {
      cases.push_back({"", study.name, name, point.params});
    }
  }
  return cases;
}

TEST(Studies, NameOnlyTheirOwnCasesAndMetricsInTheirWords) {
  const auto questions = ReadQuestions();
  ASSERT_OK(questions);
  const StudyFiles files = StudyFiles::Find();
  for (const Study& study : AllStudies()) {
    StudyInfo info = InfoOf(study);
    ASSERT_OK(files.Apply(info));
    for (const std::string& problem : CheckAgainstPresets(
             info,
             {CasesOf(study, Preset::kSmoke), CasesOf(study, Preset::kQuick),
              CasesOf(study, Preset::kPaper)},
             *questions)) {
      ADD_FAILURE() << problem;
    }
  }
  for (const std::filesystem::path& file : FindPresentationFiles()) {
    if (!IsStudyFile(file)) continue;
    EXPECT_EQ(
        std::ranges::count(AllStudies(), file.stem().string(), &Study::name), 1)
        << file.filename() << " has the name of no study";
  }
}

TEST(Studies, HaveExactlyOneCaseForEachValueOfAClaim) {
  const std::string prefix = InfoOf(AllStudies().at(0)).experiment + "/";
  const std::vector<Paper> papers = ShippedPapers().value();
  for (const Paper& paper : papers) {
    for (const auto& [path, texts] : paper.Cases()) {
      if (!path.starts_with(prefix)) continue;
      const std::string name = path.substr(prefix.size());
      const Study& study = FindStudy(name);
      for (const std::string& text : texts) {
        const absl::StatusOr<Selector> selector = ParseSelector(text);
        ASSERT_OK(selector);
        EXPECT_EQ(std::ranges::count_if(CasesOf(study, Preset::kPaper),
                                        [&](const CaseId& id) {
                                          return selector->Matches(
                                              id, study.Centre());
                                        }),
                  1)
            << paper.name << ": " << text;
      }
    }
  }
}

TEST(Studies, HaveSoundFloors) {
  ForEachCase(Preset::kQuick, [](const Study& study, const Params& params,
                                 const std::string& variant) {
    const PointDefinition point = PointDefinition::Of(study, params);
    for (const VariantDefinition& candidate :
         point.variant(variant).FloorCandidates()) {
      EXPECT_TRUE(Check(candidate.MakeSchedule()).empty());
    }
  });
}

TEST(Studies, CheckerAgreesWithBruteForceWhicheverWaitIsDeleted) {
  ForEachCase(Preset::kQuick, [](const Study& study, const Params& params,
                                 const std::string& variant) {
    const PointDefinition point =
        PointDefinition::Of(study, params, {.small = true});
    for (const Schedule& schedule : point.variant(variant).MakeSchedules()) {
      ASSERT_TRUE(CheckerAgreesWithBruteForce(schedule));
      int missed_waits = 0;
      for (int op = 0; op < std::ssize(schedule.operations()); ++op) {
        const Operation::Kind kind = schedule.operations()[op].kind;
        if (kind != Operation::Kind::kWait &&
            kind != Operation::Kind::kHostWait) {
          continue;
        }
        const Schedule forgetful = schedule.WithoutWait(op);
        ASSERT_TRUE(CheckerAgreesWithBruteForce(forgetful))
            << "without " << schedule.Describe(op);
        missed_waits += Check(forgetful).empty() ? 0 : 1;
      }
      EXPECT_GT(missed_waits, 0) << "some wait must matter";
    }
  });
}

}  // namespace
}  // namespace streamlab
