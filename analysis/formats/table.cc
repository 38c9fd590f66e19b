#include "analysis/formats/table.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "analysis/formats/escape.h"
#include "common/base/format.h"

namespace streamlab::analysis {
namespace {

constexpr size_t kLinesPerPage = 48;

std::vector<std::string> Titles(const Table& table) {
  std::vector<std::string> titles;
  titles.reserve(table.columns.size());
  for (const Table::Column& column : table.columns) {
    titles.push_back(column.title);
  }
  return titles;
}

std::string Join(const std::vector<std::string>& cells,
                 std::string_view separator,
                 std::string (*escape)(std::string_view)) {
  return absl::StrJoin(
      cells, separator,
      [&](std::string* out, const std::string& cell) { *out += escape(cell); });
}

std::string HtmlCells(const Table& table, const std::vector<std::string>& cells,
                      std::string_view tag, std::string_view link = "") {
  std::string html;
  for (size_t i = 0; i < cells.size(); ++i) {
    std::string content = EscapeHtml(cells[i]);
    if (i + 1 == cells.size() && !link.empty()) {
      content = absl::StrCat("<a href=\"", link, "\">", content, "</a>");
    }
    absl::StrAppend(&html, "<", tag,
                    table.columns[i].numeric ? " class=\"n\">" : ">", content,
                    "</", tag, ">");
  }
  return html;
}

// Counts the characters of UTF-8 text, by leaving out continuation bytes.
size_t TextWidth(std::string_view text) {
  return std::ranges::count_if(text,
                               [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void Table::DropEmptyColumns() {
  for (int i = static_cast<int>(columns.size()) - 1; i >= 0; --i) {
    if (std::ranges::any_of(
            lines, [&](const Line& line) { return !line.cells[i].empty(); })) {
      continue;
    }
    columns.erase(columns.begin() + i);
    for (Line& line : lines) line.cells.erase(line.cells.begin() + i);
  }
}

std::string ToText(const Table& table) {
  std::vector<Table::Line> lines = table.lines;
  if (!lines.empty()) lines.insert(lines.begin(), {.cells = Titles(table)});
  std::vector<size_t> widths(table.columns.size());
  for (Table::Line& line : lines) {
    while (!line.cells.empty() && line.cells.back().empty()) {
      line.cells.pop_back();
    }
    for (size_t i = 0; i < line.cells.size(); ++i) {
      line.cells[i] = OneLine(line.cells[i]);
      widths[i] = std::max(widths[i], TextWidth(line.cells[i]));
    }
  }
  std::string text;
  for (const Table::Line& line : lines) {
    std::string row;
    for (size_t i = 0; i < line.cells.size(); ++i) {
      const std::string& cell = line.cells[i];
      const std::string padding(widths[i] - TextWidth(cell), ' ');
      absl::StrAppend(
          &row, "  ",
          table.columns[i].numeric ? padding + cell : cell + padding);
    }
    absl::StrAppend(&row, "  ", OneLine(line.remark));
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(row), "\n");
  }
  for (const std::string& note : table.notes) {
    absl::StrAppend(&text, "  ", OneLine(note), "\n");
  }
  return text;
}

std::string ToMarkdown(const Table& table) {
  std::string text =
      absl::StrCat("| ", Join(Titles(table), " | ", EscapeMarkdown), " |\n|");
  for (const Table::Column& column : table.columns) {
    text += column.numeric ? "--:|" : "---|";
  }
  text += "\n";
  for (const Table::Line& line : table.lines) {
    std::vector<std::string> cells(line.cells.size());
    std::ranges::transform(line.cells, cells.begin(), EscapeMarkdown);
    if (!line.link.empty()) {
      cells.back() = absl::StrCat("[", cells.back(), "](", line.link, ")");
    }
    absl::StrAppend(&text, "| ", absl::StrJoin(cells, " | "), " |\n");
  }
  for (const std::string& note : table.notes) {
    absl::StrAppend(&text, "\n", EscapeMarkdown(note), "\n");
  }
  return text;
}

std::string ToHtml(const Table& table) {
  std::string html = absl::StrCat("<div class=\"table\"><table>\n<thead><tr>",
                                  HtmlCells(table, Titles(table), "th"),
                                  "</tr></thead>\n<tbody>\n");
  for (const Table::Line& line : table.lines) {
    absl::StrAppend(&html, line.starts_group ? "<tr class=\"group\">" : "<tr>",
                    HtmlCells(table, line.cells, "td", line.link), "</tr>\n");
  }
  html += "</tbody></table></div>\n";
  for (const std::string& note : table.notes) {
    absl::StrAppend(&html, "<p class=\"note\">", EscapeHtml(note), "</p>\n");
  }
  return html;
}

std::string ToLatex(const Table& table) {
  std::string head = "\\par\\noindent\\begin{tabular}{@{}";
  for (const Table::Column& column : table.columns) {
    head += column.numeric ? "r" : "l";
  }
  absl::StrAppend(&head, "@{}}\n\\toprule\n",
                  Join(Titles(table), " & ", EscapeLatex),
                  " \\\\\n\\midrule\n");
  constexpr std::string_view kFoot = "\\bottomrule\n\\end{tabular}\n";

  std::string text =
      "% Needs "
      "\\usepackage{booktabs}.\n\\begingroup\\footnotesize\\setlength{"
      "\\tabcolsep}{4pt}\n" +
      head;
  for (size_t i = 0; i < table.lines.size(); ++i) {
    if (i > 0 && i % kLinesPerPage == 0) {
      absl::StrAppend(&text, kFoot, head);
    } else if (i > 0 && table.lines[i].starts_group) {
      text += "\\addlinespace[2pt]\n";
    }
    absl::StrAppend(&text, Join(table.lines[i].cells, " & ", EscapeLatex),
                    " \\\\\n");
  }
  text += kFoot;
  for (const std::string& note : table.notes) {
    absl::StrAppend(&text, "\\par\\smallskip\\noindent ", EscapeLatex(note),
                    "\n");
  }
  return text + "\\par\\endgroup\n";
}

}  // namespace streamlab::analysis
