#include "analysis/traces/nsight_trace.h"

#include <sqlite3.h>

#include <filesystem>
#include <string>

#include "analysis/traces/trace_file.h"
#include "common/testing/support.h"

namespace streamlab::analysis {
namespace {

using ::testing::ElementsAre;

// Process 3 has the global id 3 << 24, which is 50331648.
constexpr char kExport[] = R"(
CREATE TABLE StringIds (id, value);
INSERT INTO StringIds VALUES (1, 'add'), (2, 'cudaLaunchKernel_v7000'),
  (3, 'cudaMemcpy_v3020');
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, globalPid,
  streamId, correlationId, shortName, gridX, gridY, gridZ, blockX, blockY,
  blockZ, registersPerThread, staticSharedMemory, dynamicSharedMemory);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
  (20, 50, 0, 50331648, 13, 1, 1, 5, 1, 1, 32, 1, 1, 16, 100000, 100000),
  (60, 50, 0, 50331648, 13, 9, 1, 5, 1, 1, 32, 1, 1, 16, 0, 0);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, deviceId, globalPid,
  streamId, correlationId, bytes, copyKind, srcKind, dstKind);
INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES
  (60, 90, 0, 50331648, 13, 2, 4096, 2, 2, 0);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId,
  nameId);
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES
  (10, 15, 50331651, 1, 2), (16, 95, 50331651, 2, 3);
CREATE TABLE NVTX_EVENTS (start, end, globalTid, text, textId);
INSERT INTO NVTX_EVENTS VALUES (5, 100, 50331651, 'step', NULL),
  (9, 15, 50331651, 'aten::add, op_id = 7', NULL),
  (9, NULL, 50331651, 'a mark', NULL);
CREATE TABLE TARGET_INFO_CUDA_STREAM (processId, streamId, flag);
INSERT INTO TARGET_INFO_CUDA_STREAM VALUES (3, 13, 3);
CREATE TABLE TARGET_INFO_GPU (id, name, smCount, computeMajor, computeMinor);
INSERT INTO TARGET_INFO_GPU VALUES (0, 'X1', 10, 9, 0);
)";

class NsightTrace : public testing::Test {
 protected:
  absl::StatusOr<LoadedTrace> Read(const char* sql) const {
    sqlite3* database = nullptr;
    sqlite3_open(path_.c_str(), &database);
    EXPECT_EQ(sqlite3_exec(database, sql, nullptr, nullptr, nullptr),
              SQLITE_OK);
    sqlite3_close(database);
    return ReadTraceFile(path_, std::nullopt);
  }

  const ScratchDirectory scratch_;
  const std::filesystem::path path_ = scratch_ / "50% #1?.sqlite";
};

TEST_F(NsightTrace, ReadsAnExport) {
  const absl::StatusOr<LoadedTrace> trace = Read(kExport);
  ASSERT_OK(trace);
  EXPECT_EQ(trace->card, "X1");
  EXPECT_EQ(trace->damaged_records, 1);
  const Timeline& timeline = trace->timeline;
  ASSERT_EQ(timeline.operations.size(), 2);
  EXPECT_EQ(timeline.names[timeline.operations[0].name], "add");
  EXPECT_EQ(timeline.operations[0].share, 0.5);  // One block fits an SM.
  EXPECT_EQ(timeline.operations[1].kind, DeviceOperation::Kind::kDownload);
  EXPECT_TRUE(timeline.operations[1].pageable);
  EXPECT_THAT(FindLaunchCalls(timeline), ElementsAre(0, 1));
  EXPECT_EQ(timeline.calls.back().kind, HostCall::Kind::kBlockingCopy);
  EXPECT_THAT(timeline.steps, ElementsAre(Period{5, 100}));
  ASSERT_EQ(timeline.ranges.size(), 1);
  EXPECT_EQ(timeline.names[timeline.ranges[0].name], "aten::add");
  EXPECT_EQ(timeline.default_stream, 13);
}

TEST_F(NsightTrace, ReadsMigrationsCommunicationAndLoadsOfOneProcess) {
  ASSERT_OK(Read(kExport));
  const absl::StatusOr<LoadedTrace> trace = Read(R"(
INSERT INTO StringIds VALUES (4, 'deep_ep::intranode::add<8>(int)');
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
  (20, 30, 0, 67108864, 13, 1, 1, 5, 1, 1, 32, 1, 1, 16, 0, 0);
ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL ADD COLUMN demangledName DEFAULT 4;
INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES
  (25, 40, 0, 50331648, 0, NULL, 4096, 11, 4, 4);
CREATE TABLE CUPTI_ACTIVITY_KIND_OVERHEAD (start, end, globalTid, overheadType);
INSERT INTO CUPTI_ACTIVITY_KIND_OVERHEAD VALUES (11, 12, 50331651, 7),
  (12, 13, 50331651, 8), (13, 14, 67108868, 7);
)");
  ASSERT_OK(trace);
  const Timeline& timeline = trace->timeline;
  ASSERT_EQ(timeline.operations.size(), 3);
  EXPECT_TRUE(timeline.operations[0].communicates);
  EXPECT_EQ(timeline.operations[1].kind, DeviceOperation::Kind::kMigration);
  EXPECT_THAT(timeline.module_loads, ElementsAre(Period{11, 12}));
  EXPECT_THAT(trace->notes,
              ElementsAre(testing::HasSubstr("This is process 3")));
  EXPECT_THAT(Read("DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL;"
                   "DELETE FROM CUPTI_ACTIVITY_KIND_MEMCPY WHERE copyKind = 2"),
              FailsWith("only migrations"));
}

TEST_F(NsightTrace, SaysWhatIsWrongWithAnotherDatabase) {
  EXPECT_THAT(Read("CREATE TABLE other (a)"), FailsWith("no export"));
  EXPECT_THAT(Read("CREATE TABLE StringIds (id, value)"),
              FailsWith("no GPU activity"));
  EXPECT_THAT(Read("CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end)"),
              FailsWith("no such column"));
}

TEST_F(NsightTrace, AsksForAnotherExportOfOneCutShort) {
  ASSERT_OK(Read(kExport));
  std::filesystem::resize_file(path_, std::filesystem::file_size(path_) / 2);
  EXPECT_THAT(ReadTraceFile(path_, 0), FailsWith("export it again"));
}

}  // namespace
}  // namespace streamlab::analysis
