#include "analysis/commands/diagnose/outputs.h"

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "analysis/formats/document.h"
#include "analysis/formats/wrap.h"
#include "common/base/short_paths.h"
#include "common/results/json.h"

namespace streamlab::analysis {
namespace {

constexpr int kFindingsInFull = 3;
constexpr size_t kMostListedWaits = 100;

constexpr char kStreamsQuestion[] = "Would more streams help?";
constexpr char kCuresLead[] = "Predicted step after each cure:";
constexpr char kAssumptionsLead[] = "Predictions assume:";

// Lines after the first are indented as far as `lead` reaches.
std::string FindingTitle(const Account::Finding& finding) {
  return absl::StrCat(finding.words.title,
                      finding.prediction.empty() ? "" : ": ",
                      finding.prediction);
}

// Each pair of streams that waited, with how that is known.
Json ListStreamWaits(const Timeline& timeline,
                     const diagnosis::History& history) {
  using Reason = diagnosis::Dependency::Reason;
  const auto stream_of = [&](int32_t action) {
    return timeline.operations[history.actions[action].operation].stream;
  };
  std::set<std::tuple<int32_t, int32_t, bool>> pairs;
  for (const auto& [waiter, source, reason] : history.dependencies) {
    if (reason == Reason::kHostWait || pairs.size() == kMostListedWaits) {
      continue;
    }
    pairs.emplace(stream_of(waiter), stream_of(source),
                  reason != Reason::kRecordedEvent);
  }
  Json waits = Json::array();
  for (const auto& [stream, source, inferred] : pairs) {
    waits.push_back(
        {{"stream", stream}, {"waits_for", source}, {"inferred", inferred}});
  }
  return waits;
}

}  // namespace

std::string ToScreen(const Account& account) {
  std::string text =
      Wrapped("", absl::StrCat(account.file, ": ", account.summary));
  for (const std::string& note : account.notes) text += Wrapped("", note);
  absl::StrAppend(&text, "\n", Wrapped("", account.step));
  for (const Account::Category& category : account.categories) {
    absl::StrAppendFormat(&text, "  %9s %6s  %s\n", category.time,
                          category.share, category.label);
  }
  if (!account.communication.empty()) {
    text += Wrapped("", account.communication);
  }
  text += "\n";
  for (int number = 1; const Account::Finding& finding : account.findings) {
    text += Wrapped(absl::StrCat(number, ". "), FindingTitle(finding));
    if (number++ > kFindingsInFull) continue;
    text += Wrapped("   ", finding.evidence);
    if (finding.words.pytorch.empty()) continue;
    absl::StrAppend(&text, Wrapped("   PyTorch: ", finding.words.pytorch),
                    Wrapped("   CUDA:    ", finding.words.cuda));
    if (finding.words.study.empty()) continue;
    text += Wrapped("   Study:   ", finding.words.study);
  }
  absl::StrAppend(
      &text, "\n",
      Wrapped("", absl::StrCat(kStreamsQuestion, " ", account.more_streams)),
      Wrapped("", absl::StrCat(kCuresLead, " ", account.cures)),
      Wrapped("", absl::StrCat(kAssumptionsLead, " ",
                               absl::StrJoin(account.assumptions, " "))));
  return text;
}

std::string ToPage(const Account& account, std::string_view timelines_svg) {
  Document page(absl::StrCat(kPageTitle, account.file));
  page.Paragraph("", account.summary);
  for (const std::string& note : account.notes) page.Paragraph("", note);
  page.Image("", timelines_svg,
             "One step as it was traced, and as predicted with no profiler, on "
             "one time axis. Red marks the calls and operations that the first "
             "finding names, other than a cold start.",
             "timelines");
  page.Heading(2, "Where the time goes");
  page.Paragraph("", account.step);
  Table categories = {.columns = {{"part"}, {"time", true}, {"share", true}}};
  for (const Account::Category& category : account.categories) {
    categories.lines.push_back(
        {{category.label, category.time, category.share}});
  }
  page.Add(categories);
  if (!account.communication.empty()) page.Paragraph("", account.communication);
  page.Heading(2, "Findings");
  for (const Account::Finding& finding : account.findings) {
    page.Heading(3, FindingTitle(finding));
    page.Paragraph("", finding.evidence);
    if (finding.words.pytorch.empty()) continue;
    page.Paragraph("PyTorch:", finding.words.pytorch);
    page.Paragraph("CUDA:", finding.words.cuda);
    if (finding.words.study.empty()) continue;
    page.Paragraph("Study:", finding.words.study);
  }
  page.Heading(2, "Predictions");
  page.Paragraph(kStreamsQuestion, account.more_streams);
  page.Paragraph(kCuresLead, account.cures);
  page.Paragraph(kAssumptionsLead, absl::StrJoin(account.assumptions, " "));
  return page.Html();
}

std::string ToJsonText(const LoadedTrace& trace,
                       const diagnosis::Diagnosis& found,
                       const Account& account) {
  const TraceTotals& totals = account.totals;
  const BusRates& bus = found.bus.likely;
  Json json = {{"schema", 1},
               {"device", trace.device},
               {"card", ShortenPaths(trace.card)},
               {"operations", trace.timeline.operations.size()},
               {"kernels", totals.kernels},
               {"copies", totals.copies},
               {"migrations", totals.migrations},
               {"streams", totals.streams},
               {"operations_without_launch", totals.without_launch},
               {"damaged_events", trace.damaged_records},
               {"kernel_ms", totals.kernel_ms},
               {"span_ms", totals.span_ms},
               {"busy_ms", totals.busy_ms},
               {"steps", found.traced_steps},
               {"communication_ms", found.breakdown.communication_ms},
               {"overlapped_communication_ms",
                found.breakdown.overlapped_communication_ms},
               {"traced_step_ms", found.traced_step_ms},
               {"replayed_step_ms", found.simulated_step_ms},
               {"step_ms", found.step_ms},
               {"more_streams_least_ms",
                std::min(found.stream_bound.ms(), found.step_ms)},
               {"bus_gb_per_s",
                {{"up", bus.up}, {"down", bus.down}, {"both", bus.both}}},
               {"stream_waits",
                ListStreamWaits(found.warm ? *found.warm : trace.timeline,
                                found.history)},
               {"assumptions", account.assumptions},
               {"notes", account.notes}};
  for (int category = 0; category < diagnosis::kCategoryCount; ++category) {
    json["parts_ms"][NameOf(static_cast<diagnosis::Category>(category))] =
        found.breakdown.categories_ms[category];
  }
  for (const auto& [cure, time] : found.what_if) {
    json["what_if"][cure] = time.ms;
    json["what_if_range"][cure] = {time.least_ms, time.most_ms};
  }
  const auto name = [&](NameId id) {
    return ShortenPaths(trace.timeline.names[id]);
  };
  for (size_t index = 0; const diagnosis::Finding& finding : found.findings) {
    const Account::Finding& told = account.findings[index++];
    Json& entry = json["findings"].emplace_back(
        Json{{"cause", NameOf(finding.cause)},
             {"cure", finding.cure},
             {"title", told.words.title},
             {"evidence", told.evidence},
             {"example", name(finding.evidence.example)},
             {"operator", name(finding.evidence.in_operator)},
             {"source", name(finding.evidence.source)},
             {"pytorch", told.words.pytorch},
             {"cuda", told.words.cuda},
             {"study", told.words.study}});
    if (finding.after) entry["predicted_ms"] = finding.after->ms;
  }
  return Dump(json, 2) + "\n";
}

}  // namespace streamlab::analysis
