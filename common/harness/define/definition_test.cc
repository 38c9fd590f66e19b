#include "common/harness/define/definition.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

Schedule Nothing() { return {}; }
PlainJob NoJob(const NamedBuffers&) {
  return [](PlainRun&) {};
}
Schedule NoWorker(int) { return {}; }
Schedule Overrun() {
  Schedule s;
  s.Input("x", Space::kDevice, 4).Slice(3, 2);
  return s;
}

void Build(void (*define)(Point&),
           std::source_location where = std::source_location::current()) {
  const PointDefinition point = PointDefinition::Of(
      {.name = "s", .baseline = "a", .define = define, .where = where},
      {{"n", 1}});
  point.variant("a").MakeSchedules();
}

#define EXPECT_MISUSE(statement, cause)            \
  EXPECT_DEATH(Build([](Point& p) { statement; }), \
               absl::StrCat("define/definition_test.cc:[0-9]+: .*", cause))

TEST(MisuseDeathTest, NamesTheStudysOwnFile) {
  EXPECT_MISUSE(p.AddPlain("a", NoJob).AsGraph(), "AsGraph needs a schedule");
  EXPECT_MISUSE(p.Add("a", Nothing).OnCpu().AsGraph(), "exclude each other");
  EXPECT_MISUSE(p.Add("a", Nothing).AsGraph().OnCpu(), "exclude each other");
  EXPECT_MISUSE(p.AddWorkers("a", WorkerKind::kThreads, 0, NoWorker),
                "needs a worker");
  EXPECT_MISUSE(p.AddWorkers("a", WorkerKind::kThreads, 1, NoWorker)
                    .WithProbe("x", nullptr),
                "can't be probed");
  EXPECT_MISUSE(p.Add("a b", Nothing), "letters, digits");
  EXPECT_MISUSE((p.Add("a", Nothing), p.Add("a", Nothing)), "two variants");
  EXPECT_MISUSE(p.Add("b", Nothing), "no variant named a");
  EXPECT_MISUSE(p.AddPlain("a", NoJob), "needs SetReference");
  EXPECT_MISUSE(p.Int("m"), "has no axis m");
  EXPECT_MISUSE(p.Text("n"), "use Int");
}

TEST(MisuseDeathTest, NamesTheLineThatAddedTheVariant) {
  constexpr int kLine = __LINE__ + 1;
  const auto define = [](Point& point) { point.Add("a", Overrun); };
  EXPECT_DEATH(Build(define),
               absl::StrCat("definition_test.cc:", kLine, ": .*slice"));
}

}  // namespace
}  // namespace streamlab
