#include "common/presentation/known_names.h"

#include <cstdlib>
#include <string>
#include <utility>

#include "common/testing/support.h"

namespace streamlab {
namespace {

// The study e/copies has been run, and its source has gained a variant since.
class KnownNamesTest : public testing::Test {
 protected:
  KnownNamesTest() {
    workspace_.Write("experiments/e/studies/copies.cc",
                     R"(Add("serial"); Add("serials");)");
    workspace_.Write("experiments/e/studies/later.cc",
                     R"(.name = "later", Add("elsewhere");)");
    setenv("BUILD_WORKSPACE_DIRECTORY", workspace_.path().c_str(), 1);
    for (const char* variant : {"serial", "depth_first", "depth_2"}) {
      for (const int size : {1, 2}) {
        run_.cases.push_back({.id = {"e",
                                     "copies",
                                     variant,
                                     {{"size", size}, {"work", "chain"}}},
                              .metrics = {{"copied_ms", 1}}});
      }
    }
  }
  ~KnownNamesTest() override { unsetenv("BUILD_WORKSPACE_DIRECTORY"); }

  KnownNames Known() const {
    KnownNames names;
    is_recorded_ ? names.AddRecorded(run_) : names.AddOwn(run_);
    return names;
  }

  absl::Status Claiming(const std::string& value,
                        const std::string& study = "e/copies") const {
    return Known().Check(
        Paper{.name = "doe", .claims = {{.study = study, .value = value}}});
  }

  absl::Status Showing(const Presentation& shown) const {
    return Known().Check(StudyInfo{"e", "copies", "", {}, shown});
  }

  const ScratchDirectory workspace_;
  streamlab::Run run_;
  bool is_recorded_ = true;
};

TEST_F(KnownNamesTest, RefusesEachKindOfMistakeInAClaim) {
  for (const auto& [value, cause] :
       {std::pair("time depth_frist size=1",
                  "papers/doe.toml: in \"time depth_frist size=1\": unknown "
                  "variant depth_frist; did you mean depth_first?"),
        {"time Serial size=1", "did you mean serial?"},
        {"time elsewhere size=1", "choose from depth_2, depth_first, serial"},
        {"time serial sise=1", "unknown axis sise"},
        {"time serial size=1 colour=1", "unknown axis colour"},
        {"time serial size=1 work=chian", "did you mean chain?"},
        {"time serial size=1O", "unknown value of size"},
        {"speedpu serial size=1", "did you mean speedup?"},
        {"latency serial size=1", "unknown function or metric latency"},
        {"time serial", "that is 2 cases"}}) {
    EXPECT_THAT(Claiming(value), FailsWith(cause));
  }
  EXPECT_THAT(Claiming("time a", "e/copeis"), FailsWith("mean e/copies?"));
  EXPECT_THAT(Claiming("time a", "other/study"), FailsWith("unknown study"));
}

TEST_F(KnownNamesTest, AcceptsCasesThatWereNotRun) {
  for (const char* value : {"copied_ms serial size=1", "time serial size=64",
                            "time serials size=1", "p99_ms depth_8 size=1"}) {
    EXPECT_OK(Claiming(value));
  }
  EXPECT_OK(Claiming("own_ms anything n=1", "e/later"));
}

TEST_F(KnownNamesTest, RefusesOnlySlipsWhereARunMayHaveLeftCasesOut) {
  is_recorded_ = false;
  EXPECT_OK(Claiming("time torch_eager size=1"));
  EXPECT_THAT(Claiming("time seriel size=1"), FailsWith("did you mean"));
}

TEST_F(KnownNamesTest, RefusesMistakesInAStudysWords) {
  EXPECT_OK(
      Showing({.finding = {"{if copied_ms serial size=1 <= 1} {lead "
                           "serial depth_first size=9} {max copied_ms}"}}));
  for (const Presentation& shown :
       {Presentation{.finding = {"{tmie serial}"}},
        {.finding = {"{if time serial / time seriel <= 1} Yes."}},
        {.finding = {"{lead seriel depth_first}"}},
        {.answers = {{"Q1", {"{copyed_ms serial}"}}}},
        {.panels = {{.x = "sise"}}},
        {.columns = {"copied_sm"}},
        {.headline = {{"seriel"}}},
        {.headline = {{.where = "serial", .against = "seriel"}}},
        {.pytorch_answers = {{"Q1", {"{time seriel}"}}}}}) {
    EXPECT_THAT(Showing(shown), FailsWith("did you mean"));
  }
}

}  // namespace
}  // namespace streamlab
