#include "analysis/formats/escape.h"

#include <string>

#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

TEST(Escape, Html) {
  EXPECT_EQ(EscapeHtml("<a b=\"c\">&'\n"),
            "&lt;a b=&quot;c&quot;&gt;&amp;&#39; ");
}

TEST(Escape, Markdown) {
  EXPECT_EQ(EscapeMarkdown("depth_first 1.57x"), "depth_first 1.57x");
  EXPECT_EQ(EscapeMarkdown("_a_|*b*\n[c](d)<e>`$"),
            R"(\_a\_\|\*b\* \[c\](d)&lt;e&gt;\`\$)");
  EXPECT_EQ(EscapeMarkdown("1. a"), R"(1\. a)");
  EXPECT_EQ(EscapeMarkdown("    - a"), R"(\- a)");
  EXPECT_EQ(EscapeMarkdown("x://y"), R"(x\://y)");
}

TEST(Escape, Latex) {
  EXPECT_EQ(EscapeLatex(R"([a_b] 5% \x{&} --)"),
            R"({[}a\_b{]} 5\% \textbackslash{}x\{\&\} -{}-)");
  EXPECT_EQ(EscapeLatex("é 1–2 µs 中😀"), R"(é 1--2 $\mu$s U+4E2DU+1F600)");
}

TEST(Escape, Csv) {
  EXPECT_EQ(EscapeCsv("a-b"), "a-b");
  EXPECT_EQ(EscapeCsv("a,\"b\""), R"("a,""b""")");
  for (const std::string formula : {"=1", "+1", "-1", "@a", " =1"}) {
    EXPECT_EQ(EscapeCsv(formula), "'" + formula);
  }
  EXPECT_EQ(EscapeCsv("\t=1"), "' =1");
}

TEST(FileStem, IsShortPlainAndDistinct) {
  EXPECT_EQ(FileStem("conv_branches", "dilated"), "conv_branches.dilated");
  EXPECT_THAT(FileStem("../..", "/a b"),
              testing::MatchesRegex(R"(_+-[0-9a-f]+\._a_b-[0-9a-f]+)"));
  EXPECT_NE(FileStem("a.b", "c"), FileStem("a", "b.c"));
  EXPECT_NE(FileStem("a", "b/c"), FileStem("a", "b:c"));
  EXPECT_LT(FileStem(std::string(999, 'a'), std::string(999, 'b')).size(), 200);
}

}  // namespace
}  // namespace streamlab::analysis
