#include "common/results/serialize.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/status_macros.h"

namespace streamlab {
namespace {

absl::Status Bad(std::string_view key, std::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat("\"", key, "\" ", cause));
}

// Each Convert returns whether `json` had the right type.
bool Convert(const Json& json, std::string& out) {
  if (json.is_string()) out = json.get<std::string>();
  return json.is_string();
}

bool Convert(const Json& json, double& out) {
  if (json.is_number()) out = json.get<double>();
  return json.is_number();
}

bool IsLane(const Json& number) {
  return number.is_number_integer() && number >= 0 && number < 1'000'000;
}

// A block is [sm, kernel, start_us, end_us].
bool Convert(const Json& json, Block& out) {
  if (!json.is_array() || json.size() != 4 || !IsLane(json[0])) return false;
  out.sm = json[0].get<int>();
  return Convert(json[1], out.kernel) && Convert(json[2], out.start_us) &&
         Convert(json[3], out.end_us) && out.start_us <= out.end_us;
}

bool Convert(const Json& json, std::pair<double, double>& out) {
  return json.is_array() && json.size() == 2 && Convert(json[0], out.first) &&
         Convert(json[1], out.second);
}

template <typename T>
bool Convert(const Json& json, std::vector<T>& out);

bool Convert(const Json& json, Presentation::Panel& out) {
  const auto field = [&](const char* key, std::string& text) {
    return !json.contains(key) || Convert(json[key], text);
  };
  return json.is_object() && field("title", out.title) && field("x", out.x) &&
         field("y", out.y) && field("rows", out.rows) &&
         field("where", out.where) && field("against", out.against) &&
         field("beside", out.beside) &&
         Convert(json.value("parts", Json::array()), out.parts);
}

// A headline is an object, or only its selector.
bool Convert(const Json& json, Presentation::Headline& out) {
  if (!json.is_object()) return Convert(json, out.where);
  return Convert(json.value("where", Json()), out.where) &&
         Convert(json.value("job", Json("")), out.job) &&
         Convert(json.value("against", Json("")), out.against);
}

bool Convert(const Json& json, ColumnInfo& out) {
  return json.is_object() && Convert(json.value("label", Json()), out.label) &&
         Convert(json.value("unit", Json("")), out.unit);
}

// A span is [process, stream, kind, start_us, end_us].
bool Convert(const Json& json, Span& out) {
  if (!json.is_array() || json.size() != 5 || !IsLane(json[0]) ||
      !IsLane(json[1])) {
    return false;
  }
  out = {.process = json[0].get<int>(), .stream = json[1].get<int>()};
  return Convert(json[2], out.kind) && Convert(json[3], out.start_us) &&
         Convert(json[4], out.end_us) && out.start_us <= out.end_us;
}

template <typename T>
bool Convert(const Json& json, std::vector<T>& out) {
  return json.is_array() && std::ranges::all_of(json, [&](const Json& item) {
           return Convert(item, out.emplace_back());
         });
}

// Entries of another type are like unknown keys, and are passed over.
template <typename T>
bool Convert(const Json& json, std::map<std::string, T>& out) {
  if (!json.is_object()) return false;
  for (const auto& [key, item] : json.items()) {
    if (T value; Convert(item, value)) out.emplace(key, std::move(value));
  }
  return true;
}

template <typename T>
absl::Status Optional(const Json& json, const char* key, T& out) {
  const auto item = json.find(key);
  if (item == json.end() || item->is_null() || Convert(*item, out)) {
    return absl::OkStatus();
  }
  return Bad(key, "holds the wrong type of value");
}

absl::Status Name(const Json& json, const char* key, std::string& out) {
  RETURN_IF_ERROR(Optional(json, key, out));
  return out.empty() ? Bad(key, "is missing") : absl::OkStatus();
}

absl::Status Times(const Json& json, const char* key,
                   std::vector<double>& out) {
  RETURN_IF_ERROR(Optional(json, key, out));
  if (std::ranges::any_of(out, [](double time) { return time < 0; })) {
    return Bad(key, "holds a negative time");
  }
  return absl::OkStatus();
}

Json IdToJson(const CaseId& id) {
  return {{"schema", kSchemaVersion},
          {"experiment", id.experiment},
          {"study", id.study},
          {"variant", id.variant},
          {"params", ToJson(id.params)}};
}

Json PanelsToJson(const std::vector<Presentation::Panel>& panels) {
  Json json = Json::array();
  for (const Presentation::Panel& panel : panels) {
    json.push_back({{"title", panel.title},
                    {"x", panel.x},
                    {"y", panel.y},
                    {"rows", panel.rows},
                    {"where", panel.where}});
    if (!panel.against.empty()) json.back()["against"] = panel.against;
    if (!panel.parts.empty()) json.back()["parts"] = panel.parts;
    if (!panel.beside.empty()) json.back()["beside"] = panel.beside;
  }
  return json;
}

Json HeadlineToJson(const std::vector<Presentation::Headline>& headline) {
  Json json = Json::array();
  for (const auto& [where, job, against] : headline) {
    json.push_back({{"where", where}, {"job", job}, {"against", against}});
  }
  return json;
}

Json ColumnsToJson(const std::map<std::string, ColumnInfo>& columns) {
  Json json = Json::object();
  for (const auto& [name, info] : columns) {
    json[name] = {{"label", info.label}, {"unit", info.unit}};
  }
  return json;
}

// Strict JSON has no NaN or infinity.
Json FiniteToJson(Metrics metrics) {
  std::erase_if(metrics, [](const auto& metric) {
    return !std::isfinite(metric.second);
  });
  return metrics;
}

}  // namespace

absl::Status CheckSchema(const Json& json) {
  if (!json.is_object()) {
    return absl::InvalidArgumentError("expected a JSON object");
  }
  const auto schema = json.find("schema");
  if (schema == json.end()) return Bad("schema", "is missing");
  if (*schema == kSchemaVersion) return absl::OkStatus();
  if (!schema->is_number() || *schema < kSchemaVersion) {
    return Bad("schema", "is not a version");
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "schema ", Dump(*schema),
      " is newer than this build, which reads schema ", kSchemaVersion));
}

Json ToJson(const Params& params) {
  Json json = Json::object();
  for (const auto& [axis, value] : params) {
    json[axis] = std::visit([](const auto& held) { return Json(held); }, value);
  }
  return json;
}

absl::StatusOr<Params> ParamsFromJson(const Json& json) {
  if (!json.is_object()) return Bad("params", "is not an object");
  Params params;
  for (const auto& [axis, value] : json.items()) {
    if (IsReservedColumn(axis)) {
      return Bad(axis, "is a column of the tables, so it can't be an axis");
    }
    if (value.is_string()) {
      params[axis] = value.get<std::string>();
    } else if (value.is_boolean()) {
      params[axis] = Dump(value);
    } else if (!value.is_number()) {
      return Bad(axis, "is neither a number nor a text");
    } else if (const double number = value.get<double>();
               number == std::trunc(number) && std::abs(number) < 0x1p63) {
      params[axis] = value.get<int64_t>();
    } else {
      params[axis] = number;
    }
  }
  return params;
}

absl::StatusOr<CaseId> IdFromJson(const Json& json) {
  RETURN_IF_ERROR(CheckSchema(json));
  CaseId id;
  RETURN_IF_ERROR(Name(json, "experiment", id.experiment));
  RETURN_IF_ERROR(Name(json, "study", id.study));
  RETURN_IF_ERROR(Name(json, "variant", id.variant));
  if (!json.contains("params")) return Bad("params", "is missing");
  ASSIGN_OR_RETURN(id.params, ParamsFromJson(json["params"]));
  return id;
}

Json ToJson(const Case& result) {
  Json json = IdToJson(result.id);
  json.update({{"baseline", result.baseline},
               {"status", ToString(result.status)},
               {"reason", result.reason},
               {"samples_ms", result.samples_ms},
               {"metrics", FiniteToJson(result.metrics)}});
  if (!result.control_ms.empty()) json["control_ms"] = result.control_ms;
  if (!result.floor_samples_ms.empty()) {
    json["floor_samples_ms"] = result.floor_samples_ms;
  }
  for (const auto& [name, part] : result.parts) {
    json["parts"][name] = {{"together_ms", part.together_ms},
                           {"alone_ms", part.alone_ms}};
  }
  if (!result.latencies_ms.empty()) json["latencies_ms"] = result.latencies_ms;
  if (!result.labels.empty()) json["labels"] = result.labels;
  if (!result.curve.empty()) json["curve"] = result.curve;
  for (const Block& block : result.blocks) {
    json["blocks"].push_back(
        {block.sm, block.kernel, block.start_us, block.end_us});
  }
  return json;
}

absl::StatusOr<Case> CaseFromJson(const Json& json) {
  Case result;
  ASSIGN_OR_RETURN(result.id, IdFromJson(json));
  std::string status;
  RETURN_IF_ERROR(Name(json, "status", status));
  RETURN_IF_ERROR(Optional(json, "baseline", result.baseline));
  RETURN_IF_ERROR(Optional(json, "reason", result.reason));
  RETURN_IF_ERROR(Times(json, "samples_ms", result.samples_ms));
  RETURN_IF_ERROR(Times(json, "control_ms", result.control_ms));
  RETURN_IF_ERROR(Times(json, "floor_samples_ms", result.floor_samples_ms));
  RETURN_IF_ERROR(Times(json, "latencies_ms", result.latencies_ms));
  if (json.contains("parts")) {
    if (!json["parts"].is_object()) return Bad("parts", "is not an object");
    for (const auto& [name, times] : json["parts"].items()) {
      if (!times.is_object()) {
        return Bad("parts", "holds what is not an object");
      }
      PartSamples& part = result.parts[name];
      RETURN_IF_ERROR(Times(times, "together_ms", part.together_ms));
      RETURN_IF_ERROR(Times(times, "alone_ms", part.alone_ms));
    }
  }
  RETURN_IF_ERROR(Optional(json, "metrics", result.metrics));
  RETURN_IF_ERROR(Optional(json, "labels", result.labels));
  RETURN_IF_ERROR(Optional(json, "blocks", result.blocks));
  RETURN_IF_ERROR(Optional(json, "curve", result.curve));
  if (result.Metric("floor_ms").value_or(0) < 0) {
    return Bad("floor_ms", "is a negative time");
  }
  if (status == "ok" && result.samples_ms.empty()) {
    return Bad("samples_ms", "is empty, though the status is ok");
  }
  for (const CaseStatus known : {CaseStatus::kOk, CaseStatus::kFailed,
                                 CaseStatus::kSkipped, CaseStatus::kObserved}) {
    result.status = known;
    if (status == ToString(known)) return result;
  }
  return Bad("status", "is not ok, failed, skipped or observed");
}

Json ToJson(const StudyInfo& study) {
  const Presentation& shown = study.presentation;

  return {{"experiment", study.experiment},
          {"study", study.name},
          {"question", study.question},
          {"axes", study.axes},
          {"figure", {{"x", shown.figure.x}, {"y", shown.figure.y}}},
          {"panels", PanelsToJson(shown.panels)},
          {"curves", PanelsToJson(shown.curves)},
          {"centre", ToJson(shown.centre)},
          {"headline", HeadlineToJson(shown.headline)},
          {"block_timelines", shown.block_timelines},
          {"columns", shown.columns},
          {"finding", shown.finding},
          {"answers", shown.answers},
          {"pytorch_answers", shown.pytorch_answers},
          {"variant_words", shown.variant_words},
          {"value_words", shown.value_words},
          {"timelines", shown.timelines},
          {"axis_info", ColumnsToJson(shown.axis_info)},
          {"metric_info", ColumnsToJson(shown.metric_info)}};
}

absl::StatusOr<StudyInfo> StudyFromJson(const Json& json) {
  StudyInfo study;
  Presentation& shown = study.presentation;
  RETURN_IF_ERROR(Name(json, "experiment", study.experiment));
  RETURN_IF_ERROR(Name(json, "study", study.name));
  RETURN_IF_ERROR(Optional(json, "question", study.question));
  RETURN_IF_ERROR(Optional(json, "axes", study.axes));
  const Json figure = json.value("figure", Json());
  RETURN_IF_ERROR(Optional(figure, "x", shown.figure.x));
  RETURN_IF_ERROR(Optional(figure, "y", shown.figure.y));
  RETURN_IF_ERROR(Optional(json, "panels", shown.panels));
  RETURN_IF_ERROR(Optional(json, "curves", shown.curves));
  ASSIGN_OR_RETURN(shown.centre,
                   ParamsFromJson(json.value("centre", Json::object())));
  RETURN_IF_ERROR(Optional(json, "headline", shown.headline));
  RETURN_IF_ERROR(Optional(json, "block_timelines", shown.block_timelines));
  RETURN_IF_ERROR(Optional(json, "columns", shown.columns));
  RETURN_IF_ERROR(Optional(json, "finding", shown.finding));
  RETURN_IF_ERROR(Optional(json, "answers", shown.answers));
  RETURN_IF_ERROR(Optional(json, "pytorch_answers", shown.pytorch_answers));
  RETURN_IF_ERROR(Optional(json, "variant_words", shown.variant_words));
  RETURN_IF_ERROR(Optional(json, "value_words", shown.value_words));
  RETURN_IF_ERROR(Optional(json, "timelines", shown.timelines));
  RETURN_IF_ERROR(Optional(json, "axis_info", shown.axis_info));
  RETURN_IF_ERROR(Optional(json, "metric_info", shown.metric_info));
  return study;
}

Json ToJson(const TraceSummary& trace) {
  Json json = IdToJson(trace.id);
  json["metrics"] = FiniteToJson(trace.metrics);
  for (const Span& span : trace.timeline) {
    json["timeline"].push_back(
        {span.process, span.stream, span.kind, span.start_us, span.end_us});
  }
  return json;
}

absl::StatusOr<TraceSummary> TraceFromJson(const Json& json) {
  TraceSummary trace;
  ASSIGN_OR_RETURN(trace.id, IdFromJson(json));
  RETURN_IF_ERROR(Optional(json, "metrics", trace.metrics));
  RETURN_IF_ERROR(Optional(json, "timeline", trace.timeline));
  return trace;
}

}  // namespace streamlab
