#include "analysis/traces/nsight_trace.h"

#include <sqlite3.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "common/base/status_macros.h"

namespace streamlab::analysis {
namespace {

class SqlRow {
 public:
  explicit SqlRow(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t Integer(int column) const {
    return sqlite3_column_int64(statement_, column);
  }
  int32_t Id(int column) const { return static_cast<int32_t>(Integer(column)); }
  int Count(int column) const {
    return static_cast<int>(std::clamp<int64_t>(Integer(column), 0, INT32_MAX));
  }
  int64_t Bytes(int column) const {
    return std::max<int64_t>(0, Integer(column));
  }
  std::string_view Text(int column) const {
    const auto* text =
        reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
    return text == nullptr ? "" : text;
  }

  // Of a query whose first two columns are a start and an end.
  Period period() const { return {Integer(0), Integer(1)}; }
  bool HasPeriod() const {
    constexpr int64_t kMostNs = 4'000'000'000'000'000'000;
    return -kMostNs < Integer(0) && Integer(0) <= Integer(1) &&
           Integer(1) < kMostNs;
  }

 private:
  sqlite3_stmt* statement_;
};

constexpr int64_t kCopyBetweenCards = 10;

// Takes an id of the export's table ENUM_CUDA_MEMCPY_OPER.
std::pair<DeviceOperation::Kind, std::string_view> KindOfCopy(int64_t id) {
  using enum DeviceOperation::Kind;
  if (id == 1 || id == 3) return {kUpload, "upload"};
  if (id == 2 || id == 4) return {kDownload, "download"};
  if (id >= 11 && id <= 13) return {kMigration, "migration"};
  return {kDeviceCopy, "copy"};
}

class NsightReader {
 public:
  NsightReader(sqlite3* database, Recording& recording)
      : database_(database), recording_(recording) {}

  absl::Status Read() {
    RETURN_IF_ERROR(
        Query("SELECT name FROM sqlite_master WHERE type = 'table'",
              [&](const SqlRow& row) { tables_.emplace(row.Text(0)); }));
    if (!tables_.contains("StringIds")) {
      return absl::InvalidArgumentError(
          "is an SQLite database, but no export of Nsight Systems");
    }
    RETURN_IF_ERROR(ReadOperations());
    RETURN_IF_ERROR(ReadHost());
    return ReadCards();
  }

 private:
  using Visitor = absl::FunctionRef<void(const SqlRow&)>;

  absl::Status Query(const std::string& sql, Visitor visit) {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(database_, sql.c_str(), -1, &statement, nullptr) ==
        SQLITE_OK) {
      while (sqlite3_step(statement) == SQLITE_ROW) visit(SqlRow(statement));
      if (sqlite3_finalize(statement) == SQLITE_OK) return absl::OkStatus();
    }
    return absl::InvalidArgumentError(
        absl::StrCat("can't be read (", sqlite3_errmsg(database_),
                     "); export it again with nsys export --type=sqlite"));
  }

  // An export has a table only if the program did such a thing.
  absl::Status Select(const std::string& table, std::string_view columns,
                      Visitor visit, std::string_view where = "1") {
    if (!tables_.contains(table)) return absl::OkStatus();
    return Query(absl::StrCat("SELECT ", columns, " FROM ", table,
                              " AS t WHERE ", where),
                 visit);
  }

  absl::Status SelectTimed(const std::string& table, std::string_view columns,
                           Visitor visit, std::string_view where = "1") {
    return Select(
        table, absl::StrCat("t.start, t.end, ", columns),
        [&](const SqlRow& row) {
          if (row.HasPeriod()) {
            visit(row);
          } else {
            recording_.CountDamaged(1);
          }
        },
        where);
  }

  static std::string TextOf(std::string_view id) {
    return absl::StrCat("(SELECT value FROM StringIds WHERE id = t.", id, ")");
  }

  // A global id has the process in bits 24 to 47, and the thread below them.
  Recording::Process ProcessOf(int64_t global_id) {
    if (global_id == 0) return 0;
    return recording_.names().Add(absl::StrCat(global_id >> 24 & 0xFFFFFF));
  }
  int32_t ThreadOf(int64_t global_id) {
    return recording_.Thread(
        ProcessOf(global_id),
        recording_.names().Add(absl::StrCat(global_id & 0xFFFFFF)));
  }

  absl::Status ReadOperations() {
    using enum DeviceOperation::Kind;
    const std::string common = "deviceId, globalPid, streamId, correlationId, ";
    // `operation` has only what the common columns don't give.
    const auto add = [&](const SqlRow& row, std::string_view name,
                         DeviceOperation operation,
                         const LaunchShape& shape = {}) {
      static_cast<Period&>(operation) = row.period();
      operation.correlation = row.Integer(5);
      operation.stream = row.Id(4);
      operation.name = recording_.names().Add(name);
      recording_.AddOperation(operation, row.Integer(2),
                              ProcessOf(row.Integer(3)), shape);
    };
    // Only the full name has the namespace, which tells some libraries'
    // kernels.
    std::string full_name = "shortName";
    RETURN_IF_ERROR(Query(
        "SELECT name FROM pragma_table_info('CUPTI_ACTIVITY_KIND_KERNEL') "
        "WHERE name = 'demangledName'",
        [&](const SqlRow& row) { full_name = row.Text(0); }));
    RETURN_IF_ERROR(SelectTimed(
        "CUPTI_ACTIVITY_KIND_KERNEL",
        common + TextOf("shortName") +
            ", gridX * gridY * gridZ, blockX * blockY * blockZ, "
            "registersPerThread, staticSharedMemory + dynamicSharedMemory, " +
            TextOf(full_name),
        [&](const SqlRow& row) {
          add(row, row.Text(6),
              {.communicates = recording_.IsCommunication(
                   recording_.names().Add(row.Text(11)))},
              {row.Count(7), row.Count(8), row.Count(9), row.Count(10)});
        }));
    // Memory of kind 0 is pageable.
    RETURN_IF_ERROR(
        SelectTimed("CUPTI_ACTIVITY_KIND_MEMCPY",
                    common + "bytes, copyKind, srcKind = 0 OR dstKind = 0",
                    [&](const SqlRow& row) {
                      const auto [kind, name] = KindOfCopy(row.Integer(7));
                      DeviceOperation copy = {
                          .bytes = row.Bytes(6),
                          .kind = kind,
                          .communicates = row.Integer(7) == kCopyBetweenCards};
                      copy.pageable = copy.uses_bus() && row.Integer(8) == 1;
                      add(row, name, copy);
                    }));
    RETURN_IF_ERROR(SelectTimed(
        "CUPTI_ACTIVITY_KIND_MEMSET", common + "bytes", [&](const SqlRow& row) {
          add(row, "memset", {.bytes = row.Bytes(6), .kind = kMemset});
        }));
    if (tables_.contains("CUPTI_ACTIVITY_KIND_GRAPH_TRACE")) {
      recording_.Note(
          "Each graph counts as one kernel. Trace with --cuda-graph-trace=node "
          "to see inside it.");
    }
    return SelectTimed("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", common + "0",
                       [&](const SqlRow& row) { add(row, "graph", {}); });
  }

  absl::Status ReadHost() {
    RETURN_IF_ERROR(SelectTimed("CUPTI_ACTIVITY_KIND_RUNTIME",
                                "globalTid, correlationId, " + TextOf("nameId"),
                                [&](const SqlRow& row) {
                                  recording_.AddCall(
                                      row.period(), ThreadOf(row.Integer(2)),
                                      row.Text(4), row.Integer(3));
                                }));
    // Types of wait: 2 is a stream's for an event, and 3 the host's for a
    // stream.
    RETURN_IF_ERROR(Select(
        "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
        "correlationId, streamId, globalPid",
        [&](const SqlRow& row) {
          recording_.AddWait({row.Integer(0), row.Id(1)}, /*start_ns=*/0,
                             ProcessOf(row.Integer(2)));
        },
        "syncType IN (2, 3)"));
    // Types of overhead: 2 is compiling, and 6 and 7 are loading a module and a
    // function.
    RETURN_IF_ERROR(SelectTimed(
        "CUPTI_ACTIVITY_KIND_OVERHEAD", "globalTid",
        [&](const SqlRow& row) {
          recording_.AddModuleLoad(row.period(), ProcessOf(row.Integer(2)));
        },
        "overheadType IN (2, 6, 7)"));
    return SelectTimed(
        "NVTX_EVENTS",
        absl::StrCat("globalTid, coalesce(text, ", TextOf("textId"), ")"),
        [&](const SqlRow& row) {
          // PyTorch's emit_nvtx writes "aten::view, op_id = 7".
          const std::string_view name =
              row.Text(3).substr(0, row.Text(3).find(", "));
          recording_.AddRange(row.period(), ThreadOf(row.Integer(2)), name,
                              name.starts_with("aten::")
                                  ? HostRange::Kind::kOperator
                                  : HostRange::Kind::kAnnotation);
        },
        "t.end IS NOT NULL");
  }

  absl::Status ReadCards() {
    // Flag 3 marks the legacy default stream.
    RETURN_IF_ERROR(Select(
        "TARGET_INFO_CUDA_STREAM", "processId, streamId",
        [&](const SqlRow& row) {
          recording_.SetDefaultStream(recording_.names().Add(row.Text(0)),
                                      row.Id(1));
        },
        "flag = 3"));
    return Select(
        "TARGET_INFO_GPU", "id, name, smCount, computeMajor, computeMinor",
        [&](const SqlRow& row) {
          SmLimits limits = LimitsOfCapability(row.Count(3), row.Count(4));
          limits.sm_count = row.Count(2);
          recording_.AddCard(row.Integer(0),
                             {std::string(row.Text(1)), limits});
        });
  }

  sqlite3* const database_;
  Recording& recording_;
  std::set<std::string> tables_;  // No view, whose query could be endless.
};

}  // namespace

absl::Status ReadNsightTrace(const std::filesystem::path& path,
                             Recording& recording) {
  // An immutable database needs no lock, and gets no journal beside it.
  const std::string uri = absl::StrCat(
      "file://",
      absl::StrReplaceAll(std::filesystem::absolute(path).string(),
                          {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}}),
      "?immutable=1");
  sqlite3* database = nullptr;
  const int opened = sqlite3_open_v2(
      uri.c_str(), &database,
      SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  const std::unique_ptr<sqlite3, decltype(&sqlite3_close)> owner(database,
                                                                 sqlite3_close);
  if (opened != SQLITE_OK) {
    return absl::InvalidArgumentError(sqlite3_errstr(opened));
  }
  return NsightReader(database, recording).Read();
}

}  // namespace streamlab::analysis
