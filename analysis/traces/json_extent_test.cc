#include "analysis/traces/json_extent.h"

#include <map>
#include <random>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using enum JsonExtent::Kind;

JsonExtent MeasureByteByByte(std::string_view text) {
  int depth = 0;
  bool escaped = false;
  bool in_string = false;
  bool after_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const bool control = static_cast<unsigned char>(c) < ' ';
    if (in_string && control) return {kBroken};
    if (after_string && !control && !absl::StrContains(" :,}]", c)) {
      return {kBroken};
    }
    const bool quote = c == '"' && !escaped;
    escaped = c == '\\' && !escaped;
    after_string = quote && in_string;
    in_string ^= quote;
    if (in_string) continue;
    if ((c == '{' || c == '[') && ++depth > kMaxRecordDepth) return {kTooDeep};
    if ((c == '}' || c == ']') && --depth == 0) return {kWhole, at + 1};
  }
  return {kUnfinished};
}

TEST(MeasureJson, AgreesWithALoopOverBytes) {
  constexpr std::string_view kPieces[] = {"{",
                                          "[",
                                          "}",
                                          "]",
                                          "\\",
                                          "\\\\",
                                          "\"a\": ",
                                          "\"}\\\"\",",
                                          "\"",
                                          "\n",
                                          "\xfb",
                                          "1234567",
                                          "\"{{{{{{{{{{{{\\\\\"]["};
  std::mt19937 random(1);
  std::map<JsonExtent::Kind, int> seen;
  for (int trial = 0; trial < 20'000; ++trial) {
    std::string text(1 + random() % kMaxRecordDepth, '{');
    while (text.size() < 300) {
      text += kPieces[random() % std::size(kPieces)];
    }
    const std::string_view start(text.data(), 1 + random() % 200);
    const JsonExtent expected = MeasureByteByByte(start);
    ++seen[expected.kind];
    ASSERT_EQ(MeasureJson(start).kind, expected.kind) << start;
    ASSERT_EQ(MeasureJson(start).size, expected.size) << start;
  }
  for (const auto kind : {kWhole, kUnfinished, kBroken, kTooDeep}) {
    EXPECT_GT(seen[kind], 50);
  }
}

}  // namespace
}  // namespace streamlab::analysis
