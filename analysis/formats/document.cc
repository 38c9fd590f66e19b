#include "analysis/formats/document.h"

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/formats/escape.h"
#include "common/base/format.h"

namespace streamlab::analysis {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1, h2, h3, p { overflow-wrap: anywhere; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc; }
h3 { margin: 1.5rem 0 0; }
p { margin: .5rem 0; }
summary { cursor: pointer; color: #0060a0; margin: .5rem 0; }
a { color: #0060a0; }
figure { margin: 1.2rem 0; break-inside: avoid; }
img { width: 100%; max-width: 52rem; }
figcaption, .note { font-size: .85rem; color: #555; }
pre { background: #f4f4f4; padding: .6rem; overflow-x: auto; }
.table { overflow-x: auto; margin: 1rem 0 .5rem; }
table { border-collapse: collapse; font-size: .85rem; border-block: 2px solid; }
th { border-bottom: 1px solid; vertical-align: bottom; }
th, td { padding: .1rem .55rem; text-align: left; }
.n { text-align: right; font-variant-numeric: tabular-nums; }
td.n { white-space: nowrap; }
.group { border-top: 1px solid #ddd; }
tbody tr:hover { background: #f4f4f4; }
</style>
)";

}  // namespace

Document::Document(std::string_view title) : title_(title) {
  Heading(1, title);
}

void Document::Heading(int level, std::string_view text,
                       std::string_view anchor) {
  const std::string id =
      anchor.empty() ? "" : absl::StrCat(" id=\"", EscapeHtml(anchor), "\"");
  if (!markdown_.empty()) markdown_ += "\n";
  if (!anchor.empty()) absl::StrAppend(&markdown_, "<a", id, "></a>\n\n");
  absl::StrAppend(&markdown_, std::string(level, '#'), " ",
                  EscapeMarkdown(text), "\n");
  absl::StrAppend(&body_, "<h", level, id, ">", EscapeHtml(text), "</h", level,
                  ">\n");
}

void Document::Paragraph(std::string_view lead, std::string_view text) {
  markdown_ += "\n";
  body_ += "<p>";
  if (!lead.empty()) {
    absl::StrAppend(&markdown_, "**", EscapeMarkdown(lead), "** ");
    absl::StrAppend(&body_, "<b>", EscapeHtml(lead), "</b> ");
  }
  absl::StrAppend(&markdown_, EscapeMarkdown(text), "\n");
  absl::StrAppend(&body_, EscapeHtml(text), "</p>\n");
}

void Document::Links(std::string_view lead, absl::Span<const Hyperlink> links) {
  std::vector<std::string> markdown;
  std::vector<std::string> html;
  for (const Hyperlink& link : links) {
    html.push_back(absl::StrCat("<a href=\"", link.target, "\">",
                                EscapeHtml(link.text), "</a>"));
    if (link.html_only) continue;
    markdown.push_back(
        absl::StrCat("[", EscapeMarkdown(link.text), "](", link.target, ")"));
  }
  absl::StrAppend(&body_, "<p class=\"note\">", EscapeHtml(lead), " ",
                  absl::StrJoin(html, ", "), "</p>\n");
  if (markdown.empty()) return;
  absl::StrAppend(&markdown_, "\n", EscapeMarkdown(lead), " ",
                  absl::StrJoin(markdown, ", "), "\n");
}

void Document::Command(std::string_view command) {
  absl::StrAppend(&markdown_, "\n    ", OneLine(command), "\n");
  absl::StrAppend(&body_, "<pre>", EscapeHtml(command), "</pre>\n");
}

void Document::LinkList(
    absl::Span<const std::pair<Hyperlink, std::string>> items) {
  markdown_ += "\n";
  body_ += "<ul>\n";
  for (const auto& [link, words] : items) {
    const std::string rest = words.empty() ? "" : ": " + words;
    absl::StrAppend(&markdown_, "- [", EscapeMarkdown(link.text), "](",
                    link.target, ")", EscapeMarkdown(rest), "\n");
    absl::StrAppend(&body_, "<li><a href=\"", link.target, "\">",
                    EscapeHtml(link.text), "</a>", EscapeHtml(rest), "</li>\n");
  }
  body_ += "</ul>\n";
}

void Document::Code(absl::Span<const std::string> lines) {
  std::string text;
  body_ += "<pre>";
  for (const std::string& line : lines) {
    absl::StrAppend(&text, OneLine(line), "\n");
    absl::StrAppend(&body_, EscapeHtml(line), "\n");
  }
  body_ += "</pre>\n";
  // Only a fence that the code doesn't hold can't be closed by it.
  std::string fence = "```";
  while (absl::StrContains(text, fence)) fence += '`';
  absl::StrAppend(&markdown_, "\n", fence, "python\n", text, fence, "\n");
}

void Document::Add(const Table& table) {
  absl::StrAppend(&markdown_, "\n", ToMarkdown(table));
  body_ += ToHtml(table);
}

void Document::BeginFold(std::string_view summary) {
  const std::string tags =
      absl::StrCat("<details><summary>", EscapeHtml(summary), "</summary>\n");
  absl::StrAppend(&markdown_, "\n", tags);
  body_ += tags;
}

void Document::EndFold() {
  markdown_ += "\n</details>\n";
  body_ += "</details>\n";
}

void Document::Image(std::string_view path, std::string_view svg,
                     std::string_view caption, std::string_view anchor) {
  const std::string id = absl::StrCat(" id=\"", EscapeHtml(anchor), "\"");
  absl::StrAppend(&markdown_, "\n<a", id, "></a>\n\n![Figure](", path, ")\n\n",
                  EscapeMarkdown(caption), "\n");
  absl::StrAppend(&body_, "<figure", id, "><img alt=\"", EscapeHtml(caption),
                  "\" src=\"data:image/svg+xml;base64,",
                  absl::Base64Escape(svg), "\">\n<figcaption>",
                  EscapeHtml(caption), "</figcaption></figure>\n");
}

std::string Document::Html() const {
  return absl::StrCat(kHead, "<title>", EscapeHtml(title_),
                      "</title>\n</head>\n<body>\n", body_,
                      "</body>\n</html>\n");
}

}  // namespace streamlab::analysis
