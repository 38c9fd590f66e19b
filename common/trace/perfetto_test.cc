#include "common/trace/perfetto.h"

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/results/json.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

TEST(ToPerfetto, GivesEachStreamAndThreadALaneAndStartsAtZero) {
  constexpr int64_t kStart = 1'700'000'000'000'000'000;
  Trace trace = {.step = Period{kStart, kStart + 9000}};
  trace.processes.resize(2);
  Timeline& first = trace.processes[0];
  first.operations = {
      {{kStart + 3001, kStart + 4001}, 5, 0, 0, first.names.Add("a\"b"), 1}};
  first.calls = {{{kStart + 1000, kStart + 2000},
                  5,
                  0,
                  first.names.Add("cudaLaunchKernel")}};
  Timeline& second = trace.processes[1];
  second.operations = {
      {{kStart + 5000, kStart + 6000}, 0, 0, 0, second.names.Add("u")}};
  const Json json = Json::parse(ToPerfetto(trace));
  std::vector<std::string> spans;
  for (const Json& record : json["traceEvents"]) {
    if (record["ph"] != "X") continue;
    spans.push_back(absl::StrCat(record["name"].get<std::string>(), " ",
                                 record["tid"].get<int>(), " ",
                                 record["ts"].get<double>()));
  }
  EXPECT_THAT(spans, testing::ElementsAre("a\"b 10001 3.001",
                                          "cudaLaunchKernel 10002 1",
                                          "step 10003 0", "u 20001 5"));
}

}  // namespace
}  // namespace streamlab
