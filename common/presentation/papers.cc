#include "common/presentation/papers.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/data_files.h"
#include "common/base/status_macros.h"
#include "common/input/toml_table.h"
#include "common/presentation/known_names.h"
#include "common/presentation/published_value.h"
#include "common/presentation/sentence.h"

namespace streamlab {
namespace {

absl::StatusOr<std::string> ReadStudyTitle(const TomlTable& table) {
  ASSIGN_OR_RETURN(std::string title, table.GetLine("study"));
  if (absl::StrContains(title, '/')) return title;
  return table.Error("study", "write the study as experiment/study");
}

// The placeholder at `key`. It is empty if the key is optional and left out.
absl::StatusOr<std::string> ReadOurValue(const TomlTable& table,
                                         std::string_view key,
                                         bool is_optional = true) {
  if (is_optional && table.GetLine(key, "").value_or("?").empty()) return "";
  ASSIGN_OR_RETURN(std::string text, table.GetLine(key));
  const auto error = [&](std::string_view cause) {
    return table.Error(key, absl::StrCat("in \"", text, "\": ", cause));
  };
  if (text.find_first_of("{}") != std::string::npos) {
    return error("write it without braces");
  }
  const absl::StatusOr<Placeholder> value = ParsePlaceholder(text);
  if (!value.ok()) return error(value.status().message());
  if (value->function != Placeholder::Function::kValue ||
      value->quantity == "verdict" || value->quantity == "limit") {
    return error("it must be the time, speedup, floor or a metric of one case");
  }
  return text;
}

absl::StatusOr<Claim> ReadClaim(const TomlTable& table) {
  RETURN_IF_ERROR(
      table.AllowOnly({"figure", "text", "theirs", "study", "value", "over",
                       "at_least", "at_most", "stand_in", "changed"}));
  Claim claim;
  ASSIGN_OR_RETURN(claim.figure, table.Get<std::string>("figure"));
  ASSIGN_OR_RETURN(claim.text, table.Get<std::string>("text"));
  if (const auto number = table.Get<double>("theirs"); number.ok()) {
    claim.theirs = ToString(ParamValue(*number));
  } else {
    ASSIGN_OR_RETURN(claim.theirs, table.GetLine("theirs"));
  }
  ASSIGN_OR_RETURN(claim.study, ReadStudyTitle(table));
  ASSIGN_OR_RETURN(claim.value,
                   ReadOurValue(table, "value", /*is_optional=*/false));
  ASSIGN_OR_RETURN(claim.over, ReadOurValue(table, "over"));
  ASSIGN_OR_RETURN(claim.stand_in, table.Get<bool>("stand_in", false));
  ASSIGN_OR_RETURN(claim.changed, table.GetLine("changed", ""));
  if (table.Has("at_least")) {
    ASSIGN_OR_RETURN(claim.at_least, table.Get<double>("at_least"));
  }
  if (table.Has("at_most")) {
    ASSIGN_OR_RETURN(claim.at_most, table.Get<double>("at_most"));
  }
  if (!claim.at_least && !claim.at_most) {
    return table.Error("", "a claim needs a rule: at_least, at_most or both");
  }
  if (!claim.Admits(claim.at_least ? *claim.at_least : *claim.at_most)) {
    return table.Error("at_most", "no value can meet this rule");
  }
  if (const auto theirs = ReadPublishedValue(claim); !theirs.ok()) {
    return table.Error("theirs", absl::StrCat("\"", claim.theirs, "\" ",
                                              theirs.status().message()));
  }
  return claim;
}

absl::StatusOr<double> Drawable(const TomlTable& table, std::string_view key,
                                std::optional<double> otherwise = {}) {
  ASSIGN_OR_RETURN(const double number, table.Get<double>(key, otherwise));
  if (number >= 1e-12 && number <= 1e12) return number;
  return table.Error(key, absl::StrCat(key, " must be from 1e-12 to 1e12"));
}

absl::StatusOr<PublishedSeries> ReadSeries(const TomlTable& table) {
  RETURN_IF_ERROR(
      table.AllowOnly({"title", "x", "y", "study", "scale", "values"}));
  PublishedSeries series;
  ASSIGN_OR_RETURN(series.title, table.GetLine("title"));
  ASSIGN_OR_RETURN(series.x, table.GetLine("x", ""));
  ASSIGN_OR_RETURN(series.y, table.GetLine("y"));
  ASSIGN_OR_RETURN(series.study, ReadStudyTitle(table));
  ASSIGN_OR_RETURN(series.scale, Drawable(table, "scale", 1));
  ASSIGN_OR_RETURN(const auto values,
                   table.Get<std::vector<TomlTable>>("values"));
  if (values.empty()) return table.Error("values", "a series needs a value");
  for (const TomlTable& given : values) {
    RETURN_IF_ERROR(given.AllowOnly({"at", "theirs", "value", "over", "line"}));
    PublishedSeries::Value& value = series.values.emplace_back();
    if (series.x.empty()) {
      ASSIGN_OR_RETURN(value.at, given.GetLine("at"));
    } else {
      ASSIGN_OR_RETURN(value.at, Drawable(given, "at"));
    }
    ASSIGN_OR_RETURN(value.value, ReadOurValue(given, "value"));
    ASSIGN_OR_RETURN(value.over, ReadOurValue(given, "over"));
    if (given.Has("theirs") || value.value.empty()) {
      ASSIGN_OR_RETURN(value.theirs, Drawable(given, "theirs"));
    }
    ASSIGN_OR_RETURN(value.line, given.GetLine("line", ""));
    if (!value.line.empty() && series.x.empty()) {
      return given.Error("line", "a series with lines needs an x");
    }
    if (value.line.empty() != series.values[0].line.empty()) {
      return given.Error("line", "give every value a line, or none");
    }
  }
  if (!series.x.empty()) {
    std::ranges::stable_sort(series.values, {}, &PublishedSeries::Value::at);
  }
  return series;
}

absl::StatusOr<PublishedTimeline> ReadTimeline(const TomlTable& table) {
  using Kind = PublishedTimeline::Kind;
  RETURN_IF_ERROR(table.AllowOnly({"title", "study", "cases", "of", "y"}));
  PublishedTimeline timeline;
  ASSIGN_OR_RETURN(timeline.title, table.GetLine("title"));
  ASSIGN_OR_RETURN(timeline.study, ReadStudyTitle(table));
  ASSIGN_OR_RETURN(timeline.cases, table.GetLines("cases"));
  if (timeline.cases.empty()) {
    return table.Error("cases", "a timeline needs cases");
  }
  ASSIGN_OR_RETURN(const std::string kind, table.GetLine("of"));
  if (kind == "curve") {
    timeline.kind = Kind::kCurve;
    ASSIGN_OR_RETURN(timeline.y, table.GetLine("y"));
  } else if (kind == "blocks") {
    timeline.kind = Kind::kBlocks;
  } else if (kind != "streams") {
    return table.Error("of", "of must be streams, blocks or curve");
  }
  return timeline;
}

}  // namespace

std::optional<Interval> Claim::Published() const {
  return ReadPublishedValue(*this).value_or(PublishedValue()).ends;
}

std::optional<Interval> Claim::Band() const {
  const std::optional<Interval> ends = Published();
  if (!ends || ends->low < ends->high) return ends;
  const auto [low, high] = std::minmax({0.8 * ends->low, 1.25 * ends->low});
  return Interval{low, high};
}

std::map<std::string, std::vector<std::string>> Paper::Cases() const {
  std::map<std::string, std::vector<std::string>> cases;
  const auto add = [&](const std::string& study, const auto& ours) {
    for (const std::string& placeholder : {ours.value, ours.over}) {
      if (placeholder.empty()) continue;
      cases[study].push_back(placeholder.substr(placeholder.find(' ') + 1));
    }
  };
  for (const Claim& claim : claims) add(claim.study, claim);
  for (const PublishedSeries& one : series) {
    for (const PublishedSeries::Value& value : one.values) {
      add(one.study, value);
    }
  }
  for (const PublishedTimeline& timeline : timelines) {
    std::ranges::copy(timeline.cases,
                      std::back_inserter(cases[timeline.study]));
  }
  return cases;
}

absl::StatusOr<Paper> ReadPaper(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const TomlTable table, TomlTable::Read(path));
  RETURN_IF_ERROR(table.AllowOnly(
      {"source", "card", "note", "claim", "series", "timeline"}));
  Paper paper = {.name = path.stem()};
  ASSIGN_OR_RETURN(paper.source, table.Get<std::string>("source"));
  ASSIGN_OR_RETURN(paper.card, table.Get<std::string>("card"));
  ASSIGN_OR_RETURN(paper.note, table.Get<std::string>("note", ""));
  ASSIGN_OR_RETURN(const auto claims,
                   table.Get<std::vector<TomlTable>>("claim"));
  for (const TomlTable& claim : claims) {
    ASSIGN_OR_RETURN(paper.claims.emplace_back(), ReadClaim(claim));
  }
  ASSIGN_OR_RETURN(const auto series, table.Get<std::vector<TomlTable>>(
                                          "series", std::vector<TomlTable>()));
  for (const TomlTable& one : series) {
    ASSIGN_OR_RETURN(paper.series.emplace_back(), ReadSeries(one));
  }
  ASSIGN_OR_RETURN(
      const auto timelines,
      table.Get<std::vector<TomlTable>>("timeline", std::vector<TomlTable>()));
  for (const TomlTable& one : timelines) {
    ASSIGN_OR_RETURN(paper.timelines.emplace_back(), ReadTimeline(one));
  }
  return paper;
}

absl::StatusOr<std::vector<Paper>> ShippedPapers() {
  std::vector<Paper> papers;
  for (const std::filesystem::path& file : FindDataFiles(".toml")) {
    if (file.parent_path().filename() != "papers") continue;
    ASSIGN_OR_RETURN(papers.emplace_back(), ReadPaper(file));
  }
  return papers;
}

absl::StatusOr<Paper> FindPaper(std::string_view name) {
  ASSIGN_OR_RETURN(const std::vector<Paper> papers, ShippedPapers());
  auto paper = std::ranges::find(papers, name, &Paper::name);
  if (paper == papers.end()) {
    paper = std::ranges::find_if(papers, [&](const Paper& known) {
      return absl::EqualsIgnoreCase(known.name, name);
    });
  }
  if (paper != papers.end()) {
    ASSIGN_OR_RETURN(const KnownNames names, ReadRecordedNames());
    RETURN_IF_ERROR(names.Check(*paper));
    return *paper;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "--paper=", name, ": unknown paper; choose from ",
      absl::StrJoin(papers, ", ", [](std::string* out, const Paper& known) {
        *out += known.name;
      })));
}

}  // namespace streamlab
