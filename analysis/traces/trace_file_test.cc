#include "analysis/traces/trace_file.h"

#include <zlib.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_replace.h"
#include "analysis/traces/test_trace.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class TraceFile : public testing::Test {
 protected:
  static std::string Text() {
    std::vector<std::string> records;
    records.reserve(200);
    for (int64_t at = 0; at < 200; ++at) {
      records.push_back(LaunchRecords(20 * at));
    }
    return TraceText(records);
  }

  std::string Gzipped(std::string_view bytes, int copies = 1) const {
    gzFile file = gzopen((scratch_ / "packed").c_str(), "wb");
    for (int copy = 0; copy < copies; ++copy) {
      gzwrite(file, bytes.data(), bytes.size());
    }
    gzclose(file);
    return scratch_.Read("packed");
  }

  absl::StatusOr<LoadedTrace> Read(std::string_view bytes,
                                   std::string_view name = "trace") const {
    return ReadTraceFile(scratch_.Write(name, bytes), std::nullopt);
  }

  ScratchDirectory scratch_;
};

TEST_F(TraceFile, ReadsTheSameHoweverItWasSaved) {
  std::string utf16 = "\xFF\xFE";
  for (const char c : Text()) utf16 += {c, '\0'};
  for (const std::string& bytes :
       {Text(), Gzipped(Text()), "\xEF\xBB\xBF" + Text(), utf16,
        absl::StrReplaceAll(Text(), {{"\n", "\r\n"}})}) {
    const absl::StatusOr<LoadedTrace> trace = Read(bytes);
    ASSERT_OK(trace);
    EXPECT_EQ(trace->timeline.operations.size(), 200);
    EXPECT_EQ(trace->damaged_records, 0);
    EXPECT_THAT(trace->notes, testing::IsEmpty());
  }
}

TEST_F(TraceFile, ReadsWhatAFileCutShortHolds) {
  for (const std::string& bytes : {Text(), Gzipped(Text())}) {
    const absl::StatusOr<LoadedTrace> trace =
        Read(bytes.substr(0, bytes.size() * 3 / 4));
    ASSERT_OK(trace);
    EXPECT_GT(trace->timeline.operations.size(), 100);
    EXPECT_THAT(trace->notes, Contains(HasSubstr("cut short")));
  }
}

TEST_F(TraceFile, SaysWhatToDoWithAnotherKindOfFile) {
  EXPECT_THAT(Read("bytes", "a.nsys-rep"),
              FailsWith("nsys export --type=sqlite a.nsys-rep"));
  EXPECT_THAT(Read(Gzipped("SQLite format 3")), FailsWith("gunzip"));
  EXPECT_THAT(Read(""), FailsWith("trace: is not a trace"));
  EXPECT_THAT(ReadTraceFile(scratch_.path(), 0), FailsWith("is not a file"));
  EXPECT_THAT(ReadTraceFile(scratch_ / "none", 0), FailsWith("No such file"));
}

TEST_F(TraceFile, RefusesWhatIsPastItsLimits) {
  const std::filesystem::path sparse = scratch_.Write("large", "[");
  std::filesystem::resize_file(sparse, kMaxTraceBytes + 1);
  EXPECT_THAT(ReadTraceFile(sparse, 0), FailsWith("larger than 8"));
  EXPECT_THAT(
      Read(Gzipped("[") + Gzipped("{}," + std::string(1 << 20, ' '), 60)),
      FailsWith("which is the limit"));
}

TEST_F(TraceFile, IsToldFromOtherFiles) {
  EXPECT_TRUE(LooksLikeTrace(scratch_.Write("a", Gzipped(Text()))));
  EXPECT_FALSE(LooksLikeTrace(scratch_.Write("b", R"({"schema": 1})")));
}

TEST_F(TraceFile, NamesProtobufsAndArchives) {
  const std::string xspace = "\n\x7B\x08\x01\x12\x09/host:CPU";
  EXPECT_THAT(Read(xspace), FailsWith("JAX"));
  EXPECT_THAT(Read("bytes", "a.xplane.pb"), FailsWith("nsys profile"));
  EXPECT_THAT(Read("\n\x04\x50\x01\x68\x01"), FailsWith("Perfetto"));
  EXPECT_THAT(Read("PK\x03\x04"),
              FailsWith("zip archive; unpack it with unzip"));
  std::string tar = "trace.json";
  tar.resize(257);
  tar += "ustar" + Text();
  EXPECT_THAT(Read(tar), FailsWith("tar archive"));
  EXPECT_THAT(Read(Gzipped(tar)), FailsWith("tar archive"));
  EXPECT_THAT(Read("\x28\xB5\x2F\xFD"), FailsWith("unzstd"));
  EXPECT_OK(Read("\n" + Text()));
}

}  // namespace
}  // namespace streamlab::analysis
