#include "common/results/run.h"

#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "common/results/json.h"
#include "common/results/run_writer.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Only the keys that the format fixes.
constexpr char kLine[] =
    R"({"schema": 1, "experiment": "e", "study": "s", "variant": "v", "baseline": "b", )"
    R"("params": {"batch": 1000}, "status": "ok", "reason": "", "samples_ms": [0.5, 1], )"
    R"("metrics": {"floor_ms": 0.25}})";

Case Sample() {
  return {.id = {"e", "s", "v", {{"batch", int64_t{1000}}}},
          .baseline = "b",
          .samples_ms = {0.5, 1},
          .metrics = {{"floor_ms", 0.25}}};
}

std::string Edited(const std::string& from, const std::string& to) {
  return absl::StrReplaceAll(kLine, {{from, to}});
}

auto ReadText(const std::string& text) {
  const ScratchDirectory folder;
  folder.Write("e.jsonl", text);
  folder.Write("._e.jsonl", "what macOS leaves behind");
  return ReadRun(folder.path());
}

TEST(RunFolder, ReadsBackWhatWasWritten) {
  const ScratchDirectory folder;
  Case result = Sample();
  result.reason = "a \"quoted\"\nµ";
  result.control_ms = {0.1};
  result.parts["a"] = {.together_ms = {0.3}, .alone_ms = {0.2}};
  result.latencies_ms = {0.4, 0.5};
  result.labels = {{"l2", "warm"}};
  const StudyInfo study = {
      "e",
      "s",
      "Why?",
      {"batch"},
      {.figure = {"batch", "speedup"},
       .panels = {{.parts = {"time", "startup_ms"}, .beside = "Q1"}},
       .finding = {"So."},
       .answers = {{"Q1", {"No."}}},
       .pytorch_answers = {{"Q1", {"Yes."}}},
       .headline = {{"fast", "Add", "eager"}},
       .variant_words = {{"fast", "two streams"}},
       .value_words = {{"cpu", "on the CPU"}}}};
  const TraceSummary trace = {
      result.id, {{"idle_fraction", 0.5}}, {{0, 1, "kernel", 2, 3}}};
  Case with_nan = result;
  with_nan.metrics["broken"] = NAN;

  const RunWriter writer = RunWriter::Claim(folder / "new").value();
  ASSERT_OK(
      writer.Describe({{"card", "X"}, {"ceilings", {{"rate", 2}}}}, {study}));
  ASSERT_OK(writer.Append({with_nan}));
  ASSERT_OK(writer.AddTrace(trace, "[]"));

  const auto run = ReadRun(folder / "new").value();
  EXPECT_THAT(run.cases, ElementsAre(result));
  EXPECT_THAT(run.studies, ElementsAre(study));
  EXPECT_THAT(run.traces, ElementsAre(trace));
  EXPECT_EQ(run.Fact("card"), "X");
  EXPECT_EQ(run.Fact("ceilings.rate"), "2");
  EXPECT_EQ(folder.Read("new/traces/e.s.v.batch=1000.trace.json"), "[]");
}

TEST(RunFolder, IsNeverClaimedTwice) {
  const ScratchDirectory folder;
  ASSERT_OK(RunWriter::Claim(folder / "a"));
  EXPECT_THAT(RunWriter::Claim(folder / "a"), FailsWith("already holds a run"));
  folder.Write("b/e.jsonl", kLine);
  EXPECT_THAT(RunWriter::Claim(folder / "b"), FailsWith("already holds a run"));
}

TEST(ReadRun, IgnoresHowTheFileWasSaved) {
  const std::string line = kLine;
  for (const std::string& text :
       {line, "\xEF\xBB\xBF" + line + "\r\n", "\n \n" + line + "\n\n",
        Edited("1000", "1e3"),
        Edited("{\"schema\"", R"({"new": [{}], "schema")"),
        Edited("0.25", R"(0.25, "note": "x")")}) {
    const auto run = ReadText(text);
    ASSERT_OK(run) << text;
    EXPECT_THAT(run->cases, ElementsAre(Sample()));
    EXPECT_TRUE(run->warnings.empty());
  }
}

TEST(ReadRun, SurvivesACutAnywhereInTheLastLine) {
  const std::string last = Edited("1000", "1");
  for (size_t length = 1; length < last.size(); ++length) {
    const auto run =
        ReadText(std::string(kLine) + "\n" + last.substr(0, length));
    ASSERT_OK(run) << length;
    EXPECT_THAT(run->cases, ElementsAre(Sample()));
    EXPECT_THAT(
        run->warnings,
        ElementsAre(HasSubstr("e.jsonl:2: the last line is cut short")));
  }
}

TEST(ReadRun, NamesTheFileTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> damages = {
      {std::string("{\"cut\n") + kLine, "not valid JSON"},
      {"a title", "not valid JSON"},
      {Edited("0.5", "NaN"), "not valid JSON"},
      {Edited("0.5", "-0.5"), "\"samples_ms\" holds a negative time"},
      {Edited("0.5", "\"0.5\""), "\"samples_ms\" holds the wrong type"},
      {Edited("0.5, 1", ""), "\"samples_ms\" is empty"},
      {Edited("\"schema\": 1", "\"schema\": 2"), "schema 2 is newer"},
      {Edited("\"ok\"", "\"fine\""), "\"status\" is not ok"},
      {Edited("\"study\"", "\"stud\""), "\"study\" is missing"},
      {Edited("reason", "status"), "the key \"status\" appears twice"},
      {Edited("batch", "verdict"), "\"verdict\" is a column"},
      {std::string(100'000, '['), "nested deeper than the limit"},
      {std::string(kMaxLineBytes + 1, '1'), "longer than the limit"},
      {kLine, "e/s/v batch=1000 appears twice"}};
  for (const auto& [line, cause] : damages) {
    EXPECT_THAT(ReadText(std::string(kLine) + "\n\n" + line),
                FailsWith("e.jsonl:3: " + cause));
  }
}

TEST(ReadRun, NamesTheLineInTheDescriptionToo) {
  const ScratchDirectory folder;
  folder.Write("e.jsonl", kLine);
  folder.Write("run.json", "{\n\"card\": \"X\",\n\"schema\": 2}");
  EXPECT_THAT(ReadRun(folder.path()),
              FailsWith("run.json:3: schema 2 is newer"));
}

}  // namespace
}  // namespace streamlab
