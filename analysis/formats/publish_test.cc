#include "analysis/formats/publish.h"

#include <filesystem>
#include <iterator>
#include <string>

#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

namespace fs = std::filesystem;

TEST(Publish, RemovesItsOwnStaleFilesOnly) {
  const ScratchDirectory out;
  ASSERT_OK(Publish(
      {{"REPORT.md", "1"}, {"tables/old.csv", "1"}, {"figures/old.svg", "1"}},
      out.path()));
  out.Write("tables/mine.csv", "mine");
  ASSERT_OK(Publish({{"REPORT.md", "2"}, {"tables/new.csv", "2"}}, out.path()));
  EXPECT_EQ(out.Read("REPORT.md"), "2");
  EXPECT_EQ(out.Read("tables/mine.csv"), "mine");
  EXPECT_FALSE(fs::exists(out / "tables/old.csv"));
  EXPECT_FALSE(fs::exists(out / "figures/old.svg"));
}

TEST(Publish, IsNotLedAstrayByItsManifest) {
  const ScratchDirectory folder;
  const fs::path outside = folder.Write("outside", "kept");
  folder.Write("out/notes", "kept");
  folder.Write("out/.generated",
               "../outside\ntables/../../outside\nnotes\n" + outside.string());
  ASSERT_OK(Publish({{"tables/a.csv", ""}}, folder / "out"));
  EXPECT_EQ(folder.Read("outside"), "kept");
  EXPECT_EQ(folder.Read("out/notes"), "kept");
}

TEST(Publish, ChangesNothingIfAFileCannotBeWritten) {
  const ScratchDirectory out;
  ASSERT_OK(Publish({{"REPORT.md", "old"}}, out.path()));
  out.Write("tables", "a file in the way");
  EXPECT_THAT(Publish({{"REPORT.md", "new"}, {"tables/a.csv", ""}}, out.path()),
              FailsWith("tables"));
  EXPECT_EQ(out.Read("REPORT.md"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(out.path()), {}), 3);
}

TEST(Publish, RefusesToReplaceAFileThatNoReportWrote) {
  for (const char* name : {"index.html", "tables/a.csv"}) {
    const ScratchDirectory out;
    ASSERT_OK(Publish({{"REPORT.md", "old"}}, out.path()));
    out.Write(name, "mine");
    EXPECT_THAT(Publish({{"REPORT.md", "new"}, {name, "new"}}, out.path()),
                FailsWith(std::string(name) + " was not written by a report"));
    EXPECT_EQ(out.Read(name), "mine");
    EXPECT_EQ(out.Read("REPORT.md"), "old");
  }
}

}  // namespace
}  // namespace streamlab::analysis
