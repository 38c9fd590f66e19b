#include "analysis/traces/record_scanner.h"

#include <algorithm>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/results/json.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::ElementsAre;

struct Scanned {
  absl::StatusOr<ScanResult> result;
  std::vector<std::string> records;
};

Scanned Scan(std::string_view text, size_t piece_bytes = 1 << 20) {
  Scanned scanned;
  scanned.result = ScanChromeTrace(
      [&](char* into, size_t space) -> absl::StatusOr<size_t> {
        const size_t count = text.copy(into, std::min(space, piece_bytes));
        text.remove_prefix(count);
        return count;
      },
      [&](TraceList list, std::string_view element) {
        if (list == TraceList::kRecords) scanned.records.emplace_back(element);
        return true;
      });
  return scanned;
}

// Their names are made of the characters that mean something to the scanner.
std::vector<std::string> RandomRecords(std::mt19937& random) {
  constexpr std::string_view kCharacters = "{}[]\",:\\ \na";
  std::vector<std::string> records(1 + random() % 8);
  for (std::string& record : records) {
    std::string name(random() % 12, ' ');
    for (char& c : name) c = kCharacters[random() % kCharacters.size()];
    record = Dump({{"name", name}, {"args", {{"grid", {1, name}}}}},
                  random() % 2 == 0 ? -1 : 1);
  }
  return records;
}

TEST(ScanChromeTrace, FindsEveryRecordHoweverTheBytesArrive) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const std::vector<std::string> records = RandomRecords(random);
    const std::string list =
        absl::StrCat("[", absl::StrJoin(records, ","), "]");
    const Scanned scanned =
        Scan(trial % 2 == 0 ? list
                            : absl::StrCat(R"({"a": "traceEvents", )",
                                           R"("traceEvents" : )", list, "}"),
             1 + random() % 20);
    ASSERT_OK(scanned.result);
    EXPECT_EQ(scanned.records, records);
    EXPECT_EQ(scanned.result->damaged, 0);
    EXPECT_FALSE(scanned.result->cut_short);
  }
}

TEST(ScanChromeTrace, KeepsEveryWholeRecordOfAFileCutAnywhere) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 300; ++trial) {
    const std::vector<std::string> records = RandomRecords(random);
    const std::string text = "[" + absl::StrJoin(records, ",");
    const size_t size = 1 + random() % text.size();
    std::vector<std::string> whole;
    for (size_t end = 0; const std::string& record : records) {
      end += 1 + record.size();
      if (end <= size) whole.push_back(record);
    }
    const Scanned scanned = Scan(text.substr(0, size));
    ASSERT_OK(scanned.result);
    ASSERT_GE(scanned.records.size(), whole.size());
    EXPECT_TRUE(
        std::equal(whole.begin(), whole.end(), scanned.records.begin()));
  }
}

TEST(ScanChromeTrace, GoesOnAfterADamagedRecord) {
  for (const char* name : {R"(a "b" c)", R"(a")", R"(C:\)", "a\nb", "\x01"}) {
    const Scanned scanned =
        Scan(absl::StrCat(R"([{"a": 1}, {"name": ")", name,
                          R"(", "args": {"b": 2}}, {"c": 3}])"));
    ASSERT_OK(scanned.result);
    EXPECT_THAT(scanned.records, ElementsAre(R"({"a": 1})", R"({"c": 3})"))
        << name;
    EXPECT_EQ(scanned.result->damaged, 1) << name;
  }
}

TEST(ScanChromeTrace, RefusesWhatIsPastItsLimits) {
  EXPECT_THAT(Scan(std::string(1000, '[')).result, FailsWith("64 deep"));
  const std::string filler(kMaxRecordBytes + (2 << 20), 'a');
  EXPECT_THAT(Scan(R"([{"name": ")" + filler).result, FailsWith("16 MB"));
  EXPECT_THAT(Scan("{" + filler).result, FailsWith("16 MB"));
  for (const char* text : {"", "text", R"({"a": []})"}) {
    EXPECT_THAT(Scan(text).result, FailsWith("is not a trace"));
  }
}

}  // namespace
}  // namespace streamlab::analysis
