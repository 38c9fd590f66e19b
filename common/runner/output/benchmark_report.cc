#include "common/runner/output/benchmark_report.h"

#include <string>
#include <vector>

#include "nlohmann/json.hpp"
#include "re2/re2.h"

namespace streamlab {
namespace {

std::string JoinJson(const std::vector<std::string>& reports) {
  using OrderedJson = nlohmann::ordered_json;
  OrderedJson joined = {{"context", OrderedJson::object()},
                        {"benchmarks", OrderedJson::array()}};
  int families = 0;
  for (std::string text : reports) {
    // The library writes these bare, which is not JSON.
    RE2::GlobalReplace(&text, R"re((?m)": -?(NaN|Infinity)(,?)$)re",
                       R"(": null\2)");
    OrderedJson report = OrderedJson::parse(text);
    if (families == 0) joined["context"] = report["context"];
    const int first_family = families;
    for (OrderedJson& row : report["benchmarks"]) {
      const int family = first_family + row["family_index"].get<int>();
      families = std::max(families, family + 1);
      row["family_index"] = family;
      joined["benchmarks"].push_back(row);
    }
  }
  return joined.dump(2) + "\n";
}

}  // namespace

std::string JoinBenchmarkReports(const std::string& format,
                                 const std::vector<std::string>& reports) {
  if (format == "json") return JoinJson(reports);
  std::string joined;
  for (const std::string& report : reports) {
    const bool repeats_header = format == "csv" && !joined.empty();
    joined += repeats_header ? report.substr(report.find('\n') + 1) : report;
  }
  return joined;
}

}  // namespace streamlab
