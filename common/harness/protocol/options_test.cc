#include "common/harness/protocol/options.h"

#include <string>
#include <utility>
#include <vector>

#include "common/testing/support.h"
#include "re2/re2.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;

TEST(Options, ReadsFlagsAndAxesInAnyOrder) {
  const Options options =
      ParseOptions({"batch=1, 2", "--preset=Paper", "--out", "a b", "--list",
                    "--device=3", "--trace=false", "--benchmark_repetitions=4",
                    "--benchmark_out=x.json"})
          .value();
  EXPECT_THAT(options.axes.at("batch"), ElementsAre("1", "2"));
  EXPECT_EQ(options.preset, Preset::kPaper);
  EXPECT_EQ(options.out, "a b");
  EXPECT_EQ(options.device, 3);
  EXPECT_TRUE(options.list);
  EXPECT_FALSE(options.trace);
  EXPECT_EQ(options.benchmark_out, "x.json");
  EXPECT_THAT(options.sampling_flags, ElementsAre("--benchmark_repetitions=4"));
}

TEST(Options, TakesTheLastOfARepeatedFlagAsItIsTypedAndSaysSo) {
  for (const std::string filter :
       {"[a,b]", "[[:alpha:]]", "a b", "x=y", "-z", "a{2}", "\"q\"", "\\."}) {
    const Options options =
        ParseOptions({"--filter=first", "--filter", filter, "n=1"}).value();
    EXPECT_EQ(options.filter->pattern(), filter);
    EXPECT_THAT(
        options.notices,
        ElementsAre("--filter is given 2 times, and only the last counts: " +
                    filter));
  }
}

TEST(Options, BothFiltersMustAgree) {
  const Options options =
      ParseOptions({"--filter=fused$", "--benchmark_filter=-batch:1$"}).value();
  EXPECT_TRUE(options.Selects({"e", "s", "fused", {{"batch", 10}}}));
  EXPECT_FALSE(options.Selects({"e", "s", "fused", {{"batch", 1}}}));
  EXPECT_FALSE(options.Selects({"e", "s", "serial", {{"batch", 10}}}));
}

TEST(Options, GoogleBenchmarksFlagsSetTheSampling) {
  const Sampling timed =
      ParseOptions({"--benchmark_min_time=0.5s", "--benchmark_repetitions=7",
                    "--benchmark_min_warmup_time=2",
                    "--benchmark_enable_random_interleaving=false"})
          ->sampling;
  EXPECT_EQ(timed.least_ms, 500);
  EXPECT_EQ(timed.samples, 7);
  EXPECT_EQ(timed.warm_up_ms, 2000);
  EXPECT_FALSE(timed.interleaved);
  EXPECT_EQ(ParseOptions({"--benchmark_min_time=9x"})->sampling.executions, 9);
  const Sampling dry =
      ParseOptions({"--benchmark_dry_run", "--benchmark_min_time=9x"})
          ->sampling;
  EXPECT_EQ(dry.samples * dry.executions, 1);
}

TEST(Options, NamesEachMistake) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes =
      {{{"--prest=smoke"}, "unknown flag --prest"},
       {{"--preset=fast"}, "unknown preset"},
       {{"--filter=("}, "not a regular expression"},
       {{"--out", "--list"}, "--out needs a value"},
       {{"--filter=", "batch=1"}, "--filter needs a value"},
       {{"--device=-1"}, "whole number"},
       {{"--seed=x"}, "whole number"},
       {{"--job=model.py"}, "a file and a function"},
       {{"--job=m.py:f", "--workload=w.toml"}, "not both"},
       {{"--list=maybe"}, "true or false"},
       {{"smoke"}, "neither a flag nor"},
       {{"a=1", "a=2"}, "given twice"},
       {{"--benchmark_repetitions=0"}, "needs a count"},
       {{"--benchmark_min_time=soon"}, "needs seconds"},
       {{"--benchmark_format=xml"}, "choose json"}};
  for (const auto& [arguments, cause] : mistakes) {
    EXPECT_THAT(ParseOptions(arguments), FailsWith(cause));
  }
}

}  // namespace
}  // namespace streamlab
