#include "analysis/input/google_benchmark.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "analysis/input/benchmark_json.h"
#include "common/results/statistics.h"

namespace streamlab::analysis {
namespace {

// The experiment of every imported case, and the study of names with no "/".
constexpr char kExperiment[] = "benchmark";
constexpr char kPlainStudy[] = "plain";

// The rows of one name.
struct Benchmark {
  Case result;
  std::map<std::string, std::vector<double>> counters;
  std::map<std::string, double> aggregates_ms;
};

std::string Text(const Json& object, const char* key) {
  const auto item = object.find(key);
  return item != object.end() && item->is_string() ? item->get<std::string>()
                                                   : "";
}

bool IsSet(const Json& row, const char* key) {
  return row.contains(key) && row[key] == true;
}

bool IsOneOf(std::string_view word,
             std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

// "BM_copy/pinned/size:8/2" is the variant BM_copy/pinned of the study BM_copy,
// at size=8 and, for the third piece after the family, arg3=2.
CaseId Identify(const std::string& name) {
  const std::vector<std::string> pieces = absl::StrSplit(name, '/');
  CaseId id = {
      kExperiment,
      pieces.size() == 1 || pieces[0].empty() ? kPlainStudy : pieces[0],
      pieces[0]};
  for (size_t i = 1; i < pieces.size(); ++i) {
    const size_t colon = pieces[i].find(':');
    const std::string axis = colon == std::string::npos
                                 ? absl::StrCat("arg", i)
                                 : pieces[i].substr(0, colon);
    const std::string digits = pieces[i].substr(colon + 1);
    int64_t value = 0;
    const bool whole =
        absl::SimpleAtoi(digits, &value) && absl::StrCat(value) == digits;
    const bool setting = IsOneOf(axis, {"", "iterations", "repeats"});
    if (!whole || setting || IsReservedColumn(axis) ||
        !id.params.emplace(axis, value).second) {
      absl::StrAppend(&id.variant, "/", pieces[i]);
    }
  }
  return id;
}

// The benchmark that a row belongs to, and which aggregate the row is, if any.
std::pair<std::string, std::string> Classify(
    const Json& row, const std::set<std::string>& names) {
  const std::string name = Text(row, "name");
  const std::string type = Text(row, "run_type");
  const size_t mark = name.rfind('_');
  if (type == "iteration" || (type.empty() && mark == std::string::npos)) {
    return {name, ""};
  }
  const std::string base = name.substr(0, mark);
  const std::string suffix = name.substr(mark + 1);
  if (type == "aggregate") {
    const std::string run_name = Text(row, "run_name");
    const std::string aggregate = Text(row, "aggregate_name");
    return {run_name.empty() ? base : run_name,
            aggregate.empty() ? suffix : aggregate};
  }
  // Without run_type only the suffix tells. Aggregates come as a set, which
  // tells them from a benchmark that is just called BM_mean.
  const bool in_set =
      names.contains(base + "_mean") && names.contains(base + "_stddev");
  if (in_set &&
      IsOneOf(suffix, {"mean", "median", "stddev", "cv", "min", "max"})) {
    return {base, suffix};
  }
  return {name, ""};
}

std::optional<double> ToMs(double time, std::string_view unit) {
  if (unit == "ns" || unit.empty()) return time / 1e6;
  if (unit == "us") return time / 1e3;
  if (unit == "ms") return time;
  return unit == "s" ? std::optional(time * 1e3) : std::nullopt;
}

void Stop(Case& result, CaseStatus status, std::string reason) {
  if (result.status == CaseStatus::kFailed) return;
  result.status = status;
  result.reason = std::move(reason);
}

absl::Status AddRow(const Json& row, const std::string& aggregate,
                    Benchmark& benchmark) {
  if (IsSet(row, "error_occurred")) {
    Stop(benchmark.result, CaseStatus::kFailed, Text(row, "error_message"));
    return absl::OkStatus();
  }
  if (IsSet(row, "skipped")) {
    Stop(benchmark.result, CaseStatus::kSkipped, Text(row, "skip_message"));
    return absl::OkStatus();
  }
  if (!IsOneOf(aggregate, {"", "mean", "median"})) return absl::OkStatus();
  const auto time = row.find("real_time");
  if (time == row.end() || !(time->is_number() || time->is_null())) {
    return absl::InvalidArgumentError(
        "\"real_time\" is missing, or not a number");
  }
  const std::string unit = Text(row, "time_unit");
  const std::optional<double> ms =
      ToMs(time->is_null() ? NAN : time->get<double>(), unit);
  if (!ms) {
    return absl::InvalidArgumentError("\"time_unit\" is not ns, us, ms or s");
  }
  if (*ms < 0) {
    return absl::InvalidArgumentError("\"real_time\" is a negative time");
  }
  if (!std::isfinite(*ms)) {
    if (aggregate.empty()) {
      Stop(benchmark.result, CaseStatus::kFailed,
           "its time is not a finite number");
    }
    return absl::OkStatus();
  }
  if (!aggregate.empty()) {
    benchmark.aggregates_ms[aggregate] = *ms;
    return absl::OkStatus();
  }
  benchmark.result.samples_ms.push_back(*ms);
  if (!Text(row, "label").empty()) {
    benchmark.result.labels["label"] = Text(row, "label");
  }
  for (const auto& [key, value] : row.items()) {
    if (!value.is_number() ||
        IsOneOf(key,
                {"real_time", "family_index", "per_family_instance_index",
                 "repetitions", "repetition_index", "threads", "iterations"})) {
      continue;
    }
    const double number = key == "cpu_time" ? *ToMs(value.get<double>(), unit)
                                            : value.get<double>();
    if (std::isfinite(number)) {
      benchmark.counters[key == "cpu_time" ? "cpu_time_ms" : key].push_back(
          number);
    }
  }
  return absl::OkStatus();
}

Case Finish(Benchmark benchmark) {
  Case& result = benchmark.result;
  for (const char* aggregate : {"median", "mean"}) {
    if (result.status == CaseStatus::kOk && result.samples_ms.empty() &&
        benchmark.aggregates_ms.contains(aggregate)) {
      result.samples_ms = {benchmark.aggregates_ms[aggregate]};
      result.reason = absl::StrCat("the file holds only aggregates, so its ",
                                   aggregate, " is the one sample");
    }
  }
  if (result.status == CaseStatus::kOk && result.samples_ms.empty()) {
    Stop(result, CaseStatus::kSkipped, "the file holds no time for it");
  }
  if (result.status != CaseStatus::kOk) result.samples_ms.clear();
  for (const auto& [name, values] : benchmark.counters) {
    result.metrics[name] = Median(values);
  }
  return std::move(result);
}

// The host's name and the program's path stay out, as they do of a run.
std::map<std::string, std::string> Provenance(const Json& context) {
  std::map<std::string, std::string> facts;
  if (context.is_object()) {
    for (const auto& [key, value] : context.items()) {
      if (!value.is_primitive() || value.is_null() ||
          IsOneOf(key, {"host_name", "executable"})) {
        continue;
      }
      facts[key] = value.is_string() ? value.get<std::string>() : Dump(value);
    }
  }
  if (facts.contains("num_cpus") && facts.contains("mhz_per_cpu")) {
    facts.emplace("cpu", absl::StrCat(facts["num_cpus"], " CPUs at ",
                                      facts["mhz_per_cpu"], " MHz"));
  }
  facts["imported_from"] = "Google Benchmark";
  return facts;
}

}  // namespace

absl::StatusOr<Run> ImportGoogleBenchmark(std::string_view text,
                                          const std::string& file) {
  const absl::StatusOr<BenchmarkJson> parsed = ParseBenchmarkJson(text);
  if (!parsed.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(file, ":", parsed.status().message()));
  }
  const Json& json = parsed->json;
  const auto rows = json.find("benchmarks");
  if (rows == json.end() || !rows->is_array()) {
    return absl::InvalidArgumentError(
        file + ":1: \"benchmarks\" is missing, or not a list");
  }

  std::set<std::string> names;
  for (const Json& row : *rows) names.insert(Text(row, "name"));
  std::vector<Benchmark> benchmarks;
  std::map<std::string, size_t> positions;
  std::set<CaseId> ids;
  for (size_t i = 0; i < rows->size(); ++i) {
    const auto damage = [&](std::string_view cause) {
      return absl::InvalidArgumentError(absl::StrCat(
          file, ":", i < parsed->row_lines.size() ? parsed->row_lines[i] : 1,
          ": ", cause));
    };
    const Json& row = (*rows)[i];
    if (Text(row, "name").empty()) return damage("\"name\" is missing");
    if (!row.contains("real_time") &&
        (row.contains("big_o") || row.contains("rms"))) {
      continue;
    }
    const auto [name, aggregate] = Classify(row, names);
    if (IsOneOf(aggregate, {"BigO", "RMS"})) continue;
    const auto [position, is_new] = positions.emplace(name, benchmarks.size());
    if (is_new) {
      CaseId id = Identify(name);
      // Names that differ only in the order of their pieces are kept apart.
      if (!ids.insert(id).second) id = {kExperiment, id.study, name};
      benchmarks.push_back({{.id = id, .labels = {{"name", name}}}});
    }
    if (const absl::Status status =
            AddRow(row, aggregate, benchmarks[position->second]);
        !status.ok()) {
      return damage(status.message());
    }
  }

  Run run = {.provenance = Provenance(json.value("context", Json()))};
  for (Benchmark& benchmark : benchmarks) {
    run.cases.push_back(Finish(std::move(benchmark)));
  }
  if (parsed->cut_line > 0) {
    run.warnings.push_back(absl::StrCat(
        file, ":", parsed->cut_line,
        ": the file is cut short, and what follows this line is left out"));
  }
  return run;
}

}  // namespace streamlab::analysis
