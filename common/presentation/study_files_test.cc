#include "common/presentation/study_files.h"

#include <cstdlib>
#include <string>

#include "common/base/status_macros.h"
#include "common/presentation/questions.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;

class Workspace : public testing::Test {
 protected:
  Workspace() { setenv("BUILD_WORKSPACE_DIRECTORY", root_.path().c_str(), 1); }
  ~Workspace() override { unsetenv("BUILD_WORKSPACE_DIRECTORY"); }

  absl::StatusOr<StudyInfo> Read(const std::string& text,
                                 const char* name = "s") const {
    root_.Write("experiments/e/studies/s.toml", text);
    StudyInfo study = {
        "e", name, "Old?", {}, {.centre = {{"n", 1}}, .finding = {"Old."}}};
    RETURN_IF_ERROR(StudyFiles::Find().Apply(study));
    return study;
  }

  const ScratchDirectory root_;
};

TEST_F(Workspace, AStudysFileReplacesAllButItsCentre) {
  constexpr char kFile[] =
      "\xEF\xBB\xBF"
      "finding = ['''It is\r\n  {time\r\n a}.''']\r\n[axes]\r\nmib = { label = "
      "'size', unit = 'MiB' }";
  EXPECT_EQ(Read(kFile).value(),
            (StudyInfo{"e",
                       "s",
                       "Old?",
                       {},
                       {.centre = {{"n", 1}},
                        .finding = {"It is {time a}."},
                        .axis_info = {{"mib", {"size", "MiB"}}}}}));
  EXPECT_THAT(Read(kFile, "other")->presentation.finding, ElementsAre("Old."));
}

TEST_F(Workspace, AMistakeGetsItsFileAndLine) {
  EXPECT_THAT(Read("\nfindings = []"), FailsWith("s.toml:2: unknown key"));
  EXPECT_THAT(Read("\nfinding = ['{time']"),
              FailsWith("s.toml:2: in \"{time\""));
  EXPECT_THAT(Read("[[panel]]\nwhere = 'a b'"),
              FailsWith("s.toml:2: in \"a b\""));
  EXPECT_THAT(Read("[axes]\nn = 'size'"),
              FailsWith("s.toml:2: \"n\" must be a table"));
}

TEST_F(Workspace, AHeadlineIsSelectorsOrTables) {
  using Headline = Presentation::Headline;
  EXPECT_THAT(Read("headline = ['a n=1', 'b']").value().presentation.headline,
              ElementsAre(Headline{"a n=1"}, Headline{"b"}));
  EXPECT_THAT(Read("headline = 'a'").value().presentation.headline,
              ElementsAre(Headline{"a"}));
  EXPECT_THAT(Read("[[headline]]\nwhere = 'a'\njob = 'Add'\nagainst = 'b'")
                  .value()
                  .presentation.headline,
              ElementsAre(Headline{"a", "Add", "b"}));
  EXPECT_THAT(Read("[[headline]]\njob = 'Add'"), FailsWith("where"));
  EXPECT_THAT(Read("[[headline]]\nwhere = 'a'\njobs = 'Add'"),
              FailsWith("s.toml:3: unknown key"));
}

TEST_F(Workspace, AnExamplesKeyLinesLoseTheirIndent) {
  const auto lines_of = [&](const char* text) {
    root_.Write("q.py", text);
    return ReadKeyLines({.example = "q.py"});
  };
  EXPECT_THAT(lines_of("a\r\n  # [key lines]\r\n  if b:\r\n\r\n    c\r\n  # "
                       "[end]\r\nd\r\n# [key lines]\r\ne\r\n# [end]"),
              Holds(ElementsAre("if b:", "", "  c", "", "e")));
  EXPECT_THAT(lines_of("a"), FailsWith("q.py needs lines between"));
  EXPECT_THAT(lines_of("# [key lines]\na"),
              FailsWith("q.py needs lines between"));
  EXPECT_THAT(ReadKeyLines({.example = "absent.py"}),
              FailsWith("can't find absent.py"));
}

TEST_F(Workspace, AnExperimentCanAddAQuestion) {
  root_.Write("experiments/questions.toml",
              "[[question]]\nid = 'Q10'\ntext = 'Ten?'");
  root_.Write("experiments/e/questions.toml",
              "[[question]]\nid = 'Q9'\ntext = 'Nine?'");
  EXPECT_THAT(ReadQuestions(),
              Holds(ElementsAre(Field(&Question::text, "Nine?"),
                                Field(&Question::text, "Ten?"))));
  root_.Write("experiments/questions.toml",
              "[[question]]\nid = 'Q9'\ntext = 'Again?'");
  EXPECT_THAT(ReadQuestions(), FailsWith("two questions have the id Q9"));
  root_.Write("experiments/questions.toml",
              "[[question]]\nid = 'Q 1'\ntext = 'One?'");
  EXPECT_THAT(ReadQuestions(), FailsWith("questions.toml:2: an id is"));
}

}  // namespace
}  // namespace streamlab
