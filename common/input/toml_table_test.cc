#include "common/input/toml_table.h"

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

absl::StatusOr<TomlTable> Parse(const std::string& text) {
  return TomlTable::Read(ScratchDirectory().Write("a.toml", text));
}

TEST(TomlTable, ReadsEachTypeHoweverTheFileWasSaved) {
  const TomlTable table =
      Parse("\xEF\xBB\xBFn = 3\r\npair = [1, 7]\r\n[[t]]\r\nname = 'x'\r\n")
          .value();
  EXPECT_THAT(table.Get<int64_t>("n"), Holds(3));
  EXPECT_THAT(table.Get<double>("n"), Holds(3));
  EXPECT_THAT(table.Get<std::vector<int64_t>>("n"),
              Holds(testing::ElementsAre(3)));
  EXPECT_THAT(table.Get<std::vector<int64_t>>("pair"),
              Holds(testing::ElementsAre(1, 7)));
  EXPECT_THAT(table.Get<bool>("absent", true), Holds(true));
  EXPECT_THAT(
      table.Get<std::vector<TomlTable>>("t")->at(0).Get<std::string>("name"),
      Holds("x"));
}

TEST(TomlTable, NamesTheLineAndTheCause) {
  const TomlTable table = Parse("a = 1\nb = 2.5\n\n[t]\n").value();
  EXPECT_THAT(table.Get<int64_t>("b"),
              FailsWith("a.toml:2: \"b\" must be a whole number"));
  EXPECT_THAT(table.AllowOnly({"a", "t"}),
              FailsWith("a.toml:2: unknown key \"b\""));
  EXPECT_THAT(table.Get<TomlTable>("t")->Get<bool>("c"),
              FailsWith("a.toml:4: \"c\" is missing"));
  EXPECT_THAT(Parse("a = 1\na = 2\n"), FailsWith("a.toml:2: "));
}

TEST(TomlTable, RefusesWhatIsTooLargeOrTooDeep) {
  std::string dotted;
  for (int i = 0; i < 100'000; ++i) dotted += "a.";
  EXPECT_THAT(Parse(dotted + "a = 1"), FailsWith("dots in a line"));
  EXPECT_THAT(Parse("a = " + std::string(100'000, '[')), FailsWith("depth"));
  EXPECT_THAT(Parse(std::string(kMaxTomlBytes + 1, ' ')),
              FailsWith("limit of 4.00 MB"));
}

TEST(TomlTable, AnswersAnyTypoWithAValueOrAPlace) {
  const std::string clean =
      "[input]\nshape = [1, 2]\n[[b]]\nl = [{ op = \"c\", r = true }]\n";
  const std::string typos = "[]{}=,.\"'#\n -+:0t\\";
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text = clean;
    for (int i = 0; i < 2; ++i) {
      text[random() % text.size()] = typos[random() % typos.size()];
    }
    if (const auto table = Parse(text); !table.ok()) {
      ASSERT_THAT(table, FailsWith("a.toml:")) << text;
    }
  }
}

}  // namespace
}  // namespace streamlab
