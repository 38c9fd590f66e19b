#include "experiments/conv_branches/lib/network_file.h"

#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr char kClean[] = R"([input]
shape = [2, 6, 15, 16]
dtype = "float16"

[[branch]]
layers = [
  { op = "conv", out = 8, kernel = [1, 7], relu = true },
  { op = "max_pool", kernel = 2 },
]

[[branch]]
repeat = 2
layers = [{ op = "conv", out = 9, kernel = 3, stride = 2, dilation = 2, groups = 3, padding = "same" }]

[[branch]]
repeat = 3
layers = [{ op = "linear", out = 4 }]
)";

absl::StatusOr<Network> With(const std::string& from = "",
                             const std::string& to = "") {
  return ReadNetwork(ScratchDirectory().Write(
      "w.toml", absl::StrReplaceAll(kClean, {{from, to}})));
}

TEST(NetworkFile, GivesEachLayerItsShapeAndCost) {
  const Network network = With().value();
  EXPECT_THAT(
      network.Describe(),
      AllOf(HasSubstr("input 2x6x15x16, float16"),
            ContainsRegex(
                "conv 1x7 relu padding 0x3 +-> 2x8x15x16 +323 kFLOP +14.1 kB"),
            HasSubstr("2x8x7x8"), HasSubstr("2x9x8x8"), HasSubstr("2x4x15x16"),
            HasSubstr("each of branches 4 to 6")));
  EXPECT_THAT(network.MergeGroups(),
              ElementsAre(ElementsAre(0), ElementsAre(1), ElementsAre(2),
                          ElementsAre(3, 4, 5)));
}

TEST(NetworkFile, ReadsTheSameHoweverItWasTyped) {
  const std::pair<const char*, const char*> changes[] = {
      {"\n", "\r\n"},
      {"[input]", "\xEF\xBB\xBF[input]"},
      {"float16", "FP16"},
      {"float16", "Half"},
      {"float16", "torch.float16"},
      {"\"conv\"", "\"Conv2d\""},
      {"max_pool", "MaxPool2d"},
      {"same", "SAME"},
      {"kernel = 3", "kernel = [3, 3]"},
      {"\"same\"", "2"}};
  for (const auto& [from, to] : changes) {
    EXPECT_EQ(With(from, to).value().branches, With()->branches) << to;
  }
}

TEST(NetworkFile, PadsAnEvenKernelWhereThatCanBeEven) {
  EXPECT_EQ(With("kernel = [1, 7]", "kernel = [1, 4], stride = [1, 4]")
                ->branches[0]
                .layers[0]
                .out(),
            (TensorShape{2, 8, 15, 4}));
}

TEST(NetworkFile, TakesFeaturesLastAndAnInputForEachBranch) {
  const std::pair<const char*, TensorShape> inputs[] = {
      {"input = [16, 32]", {1, 32, 16, 1}},
      {"input = { shape = [3, 16, 32] }", {3, 32, 16, 1}}};
  for (const auto& [line, shape] : inputs) {
    const Network network =
        With("repeat = 3", std::string("repeat = 3\n") + line).value();
    const Layer& linear = network.branches.back().layers[0];
    EXPECT_EQ(linear.in, shape);
    EXPECT_EQ(linear.layout, Layout::kNhwc);
    EXPECT_THAT(network.Describe(),
                ContainsRegex("its own input .*16x32, .*16x4 "));
    EXPECT_THAT(network.MergeGroups(), testing::SizeIs(6));
    EXPECT_THAT(network.notices, testing::IsEmpty());
  }
}

TEST(NetworkFile, TakesALayoutAndNoBias) {
  EXPECT_EQ(
      With("dtype", "layout = 'NHWC'\ndtype")->branches[0].layers[1].layout,
      Layout::kNhwc);
  EXPECT_FALSE(With("relu = true", "bias = false")->branches[0].layers[0].bias);
  EXPECT_TRUE(With()->branches[0].layers[0].bias);
}

TEST(NetworkFile, SaysWhereItDiffersFromPyTorch) {
  const auto linear =
      HasSubstr("w.toml:17: linear takes 2x6x15x16 as N, C, H, W");
  EXPECT_THAT(With()->notices, ElementsAre(linear));
  EXPECT_THAT(
      With("\"conv\"", "\"nn.Conv2d\"")->notices,
      ElementsAre(HasSubstr("w.toml:7: nn.Conv2d with no padding"), linear));
  EXPECT_THAT(
      With("float16", "torch.float32")->notices,
      ElementsAre(linear, HasSubstr("w.toml:3: torch.float32 is float32")));
  EXPECT_THAT(With("repeat = 3", "input = [1, 1, 16, 2048]")->notices,
              ElementsAre(HasSubstr("so it has 1 feature;")));
}

TEST(NetworkFile, RefusesABatchThatOverflows) {
  EXPECT_EQ(With()->WithBatch(9)->branches[0].layers[1].out().n, 9);
  EXPECT_THAT(With()->WithBatch(2'000'000),
              FailsWith("2000000x6x15x16 overflows"));
}

TEST(NetworkFile, NamesTheLineAndCauseOfEachMistake) {
  const char* const mistakes[][3] = {
      {"relu", "rleu", "7: unknown key \"rleu\""},
      {"op = \"linear", "opp = \"linear", "17: unknown key \"opp\""},
      {"[input]", "[inptu]", "1: unknown key \"inptu\""},
      {"float16", "int8", "3: unknown dtype \"int8\""},
      {"max_pool", "norm", "8: unknown op \"norm\""},
      {"15, 16]", "0, 16]", "2: \"shape\" has 0, and must be positive"},
      {"15, 16]", "15, 16, 1]", "2: \"shape\" must be [N, C, H, W], "},
      {"15, 16]", "15]", "7: \"conv\" needs an input of four sizes"},
      {"shape = [2, 6, 15, 16]", "", "5: \"shape\" is missing from [input]"},
      {"dtype", "layout = 'hwcn'\ndtype", "3: unknown layout \"hwcn\""},
      {"repeat = 3", "input = [0, 8]", "16: \"input\" has 0"},
      {"15, 16]", "4294967296, 4294967296]",
       "2: the input of 2x6x4294967296x4294967296 overflows"},
      {"out = 8", "out = -8", "7: \"out\" has -8"},
      {"out = 8", "out = 8.5", "7: \"out\" must be a whole number"},
      {"out = 8", "out = 2000000000",
       "7: the output of 2x2000000000x15x16 overflows"},
      {"groups = 3", "groups = 2", "13: 2 groups must divide"},
      {"kernel = 2", "kernel = 16",
       "8: the kernel spans 16x16, and doesn't fit"},
      {"kernel = 2", "kernel = 2, padding = 2", "8: a pool's padding"},
      {"[1, 7]", "[1, 2]", "7: \"same\" padding for this even kernel"},
      {"[1, 7]", "[1, 7, 7]", "7: \"kernel\" must be a number, or a pair"},
      {"repeat = 2", "repeat = 0", "12: \"repeat\" has 0"},
      {"repeat = 2", "repeat = 9000000000",
       "12: \"repeat\" has 9000000000, and must be within the limit"},
      {"repeat = 3", "repeat = 4096", "16: over the limit of 4096 branches"},
      {"[{ op = \"linear\", out = 4 }]", "[]", "17: a branch needs a layer"}};
  for (const auto& [from, to, message] : mistakes) {
    EXPECT_THAT(With(from, to), FailsWith(std::string("w.toml:") + message));
  }
}

}  // namespace
}  // namespace streamlab
