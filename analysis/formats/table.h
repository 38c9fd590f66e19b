// The one model of a table for people, and its four formats.

#ifndef STREAMLAB_ANALYSIS_FORMATS_TABLE_H_
#define STREAMLAB_ANALYSIS_FORMATS_TABLE_H_

#include <string>
#include <vector>

namespace streamlab::analysis {

// A table with notes below it. Everything in it is plain text, which each
// format escapes.
struct Table {
  struct Column {
    std::string title;
    bool numeric = false;  // Aligned to the right.
  };

  struct Line {
    std::vector<std::string> cells;  // One for each column.
    bool starts_group = false;       // Set off from the line above.
    std::string link;  // The target of its last cell, if any. LaTeX has none.
    // Words that run on in place of the empty cells at its end. Only ToText
    // shows them.
    std::string remark;
  };

  void DropEmptyColumns();

  std::vector<Column> columns;
  std::vector<Line> lines;
  std::vector<std::string> notes;  // Shown below it.
};

// Returns aligned columns for a terminal, indented by two spaces. A table with
// no lines gives only its notes.
std::string ToText(const Table& table);

std::string ToMarkdown(const Table& table);
std::string ToHtml(const Table& table);

// Returns LaTeX that needs only the booktabs package. A long table is split to
// fit on pages.
std::string ToLatex(const Table& table);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FORMATS_TABLE_H_
