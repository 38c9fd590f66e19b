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
  const Json json = Json::parse(ToPerfetto(
      {.activities = {{"a\"b", "kernel", 0, 7, kStart + 3001, kStart + 4001, 1,
                       5},
                      {"u", "upload", 1, 7, kStart + 5000, kStart + 6000}},
       .calls = {{"cudaLaunchKernel", 0, 7, kStart + 1000, kStart + 2000, 5}},
       .step = Period{kStart, kStart + 9000}}));
  std::vector<std::string> spans;
  for (const Json& event : json["traceEvents"]) {
    if (event["ph"] != "X") continue;
    spans.push_back(absl::StrCat(event["name"].get<std::string>(), " ",
                                 event["tid"].get<int>(), " ",
                                 event["ts"].get<double>()));
  }
  EXPECT_THAT(spans,
              testing::ElementsAre("a\"b 10001 3.001", "u 20001 5",
                                   "cudaLaunchKernel 10002 1", "step 10003 0"));
}

}  // namespace
}  // namespace streamlab
