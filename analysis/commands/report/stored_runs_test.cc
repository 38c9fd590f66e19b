// A run that was stored with a release still gives the numbers that it gave
// then. Beside each run, medians/ has the first columns of that release's
// tables.

#include <cstddef>
#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "analysis/commands/report/report_command.h"
#include "common/base/files.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> LinesOf(const fs::path& file) {
  return absl::StrSplit(ReadText(file).value(), '\n', absl::SkipEmpty());
}

class StoredRun : public testing::TestWithParam<const char*> {};

TEST_P(StoredRun, GivesTheNumbersOfItsRelease) {
  const fs::path stored = fs::absolute("common/results/testdata") / GetParam();
  const ScratchDirectory report;
  std::ostringstream out;
  std::ostringstream warnings;
  EXPECT_EQ(ReportCommand({(stored / "run").string(), "--nofigures",
                           "--out=" + report.path().string()},
                          out, warnings),
            0);
  ASSERT_EQ(warnings.str(), "");
  for (const fs::path& table : fs::directory_iterator(stored / "medians")) {
    const std::vector<std::string> then = LinesOf(table);
    const std::vector<std::string> now =
        LinesOf(report / "tables" / table.filename());
    ASSERT_EQ(now.size(), then.size()) << table;
    for (size_t i = 0; i < now.size(); ++i) {
      EXPECT_THAT(now[i], testing::StartsWith(then[i] + ",")) << table;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(OfEachRelease, StoredRun,
                         testing::Values("v44ea833", "vea36a85"));

}  // namespace
}  // namespace streamlab::analysis
