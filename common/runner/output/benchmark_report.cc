#include "common/runner/output/benchmark_report.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <numeric>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "common/results/statistics.h"

namespace streamlab {
namespace {

using Reporter = benchmark::BenchmarkReporter;
using BenchmarkRow = Reporter::Run;

std::unique_ptr<Reporter> MakeReporter(const std::string& format) {
  if (format == "json") return std::make_unique<benchmark::JSONReporter>();
  if (format == "console") {
    return std::make_unique<benchmark::ConsoleReporter>(
        benchmark::ConsoleReporter::OO_None);
  }
  BENCHMARK_DISABLE_DEPRECATED_WARNING
  return std::make_unique<benchmark::CSVReporter>();
  BENCHMARK_RESTORE_DEPRECATED_WARNING
}

// Appends the statistics that the library gives for several repetitions.
void AppendAggregates(BenchmarkRow row, const std::vector<double>& samples_ms,
                      double cpu_ms, std::vector<BenchmarkRow>& rows) {
  const auto count = static_cast<double>(samples_ms.size());
  const double mean = std::reduce(samples_ms.begin(), samples_ms.end()) / count;
  double squares = 0;
  for (const double ms : samples_ms) squares += (ms - mean) * (ms - mean);
  const double deviation = std::sqrt(squares / (count - 1));
  row.run_type = BenchmarkRow::RT_Aggregate;
  row.repetition_index = BenchmarkRow::no_repetition_index;
  row.iterations = row.repetitions;
  // A reporter divides each time by the row's iterations, but not a percentage.
  const auto append = [&](const char* name, double real, double cpu) {
    const double scale =
        row.aggregate_unit == benchmark::kTime ? count / 1e3 : 1;
    row.aggregate_name = name;
    row.real_accumulated_time = real * scale;
    row.cpu_accumulated_time = cpu * scale;
    rows.push_back(row);
  };
  append("mean", mean, cpu_ms);
  append("median", Median(samples_ms), cpu_ms);
  append("stddev", deviation, 0);
  row.aggregate_unit = benchmark::kPercentage;
  append("cv", mean > 0 ? deviation / mean : 0, 0);
}

// The rows of one benchmark. `row` has what they share.
std::vector<BenchmarkRow> RowsOf(BenchmarkRow row,
                                 const std::vector<double>& samples_ms,
                                 double cpu_ms, bool aggregates_only) {
  std::vector<BenchmarkRow> rows;
  row.repetitions = std::ssize(samples_ms);
  const double scale = static_cast<double>(row.iterations) / 1e3;
  if (!aggregates_only || samples_ms.size() == 1) {
    for (const double ms : samples_ms) {
      row.repetition_index = std::ssize(rows);
      row.real_accumulated_time = ms * scale;
      row.cpu_accumulated_time = cpu_ms * scale;
      rows.push_back(row);
    }
  }
  if (samples_ms.size() > 1) AppendAggregates(row, samples_ms, cpu_ms, rows);
  return rows;
}

// By the ending of its name, each series of samples that a case has.
std::map<std::string, std::vector<double>> SeriesOf(const Case& result) {
  std::map<std::string, std::vector<double>> series = {
      {"", result.samples_ms},
      {".control", result.control_ms},
      {".floor", result.floor_samples_ms}};
  for (const auto& [name, part] : result.parts) {
    series["." + name + "_alone"] = part.alone_ms;
  }
  std::erase_if(series, [](const auto& one) { return one.second.empty(); });
  return series;
}

}  // namespace

std::string BenchmarkReport(absl::Span<const Case> cases,
                            const BenchmarkOutput& output,
                            const Options& options) {
  const std::map<std::string, benchmark::TimeUnit> units = {
      {"ns", benchmark::kNanosecond},
      {"us", benchmark::kMicrosecond},
      {"ms", benchmark::kMillisecond},
      {"s", benchmark::kSecond}};
  Reporter::Context::executable_name = "streamlab";
  Reporter::Context context;
  std::vector<std::vector<BenchmarkRow>> benchmarks;
  for (const Case& result : cases) {
    for (const auto& [ending, samples_ms] : SeriesOf(result)) {
      CaseId id = result.id;
      id.variant += ending;
      BenchmarkRow row;
      row.run_name = {.function_name = BenchmarkName(id),
                      .time_type = "manual_time"};
      if (options.sampling.samples == 0) {
        row.run_name.repetitions = absl::StrCat("repeats:", samples_ms.size());
      }
      row.family_index = std::ssize(benchmarks);
      row.per_family_instance_index = 0;
      row.time_unit = units.at(options.benchmark_time_unit);
      row.iterations = std::llround(result.Metric("executions").value_or(1));
      const double cpu_ms = ending.empty() || ending == ".control"
                                ? result.Metric("cpu_ms").value_or(0)
                                : 0;
      benchmarks.push_back(
          RowsOf(row, samples_ms, cpu_ms, output.aggregates_only));
      context.name_field_width =
          std::max(context.name_field_width,
                   row.run_name.str().size() + sizeof("_median"));
    }
  }
  // The library keeps these for good, and complains of a key that it has.
  const auto* known = benchmark::internal::GetGlobalContext();
  for (const auto& [key, value] : options.benchmark_context) {
    if (known == nullptr || !known->contains(key)) {
      benchmark::AddCustomContext(key, value);
    }
  }
  std::ostringstream text;
  std::ostringstream discarded;
  const std::unique_ptr<Reporter> reporter = MakeReporter(output.format);
  reporter->SetOutputStream(&text);
  reporter->SetErrorStream(&discarded);
  reporter->ReportContext(context);
  for (const auto& rows : benchmarks) reporter->ReportRuns(rows);
  reporter->Finalize();
  return text.str();
}

}  // namespace streamlab
