// The model of a report's page.

#ifndef STREAMLAB_ANALYSIS_FORMATS_DOCUMENT_H_
#define STREAMLAB_ANALYSIS_FORMATS_DOCUMENT_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/types/span.h"
#include "analysis/formats/table.h"

namespace streamlab::analysis {

// A page that is written as Markdown and as HTML at once, so the two can't
// disagree. All arguments are plain text.
class Document {
 public:
  struct Hyperlink {
    std::string text;
    std::string target;  // It is trusted, so never a name from a result file.
    // Whether the Markdown leaves it out. Markdown is often kept in git without
    // the PDFs and the LaTeX, so it never links to those.
    bool html_only = false;
  };

  explicit Document(std::string_view title);

  // Adds a heading. If it has an `anchor`, links reach it as "#anchor".
  void Heading(int level, std::string_view text, std::string_view anchor = "");

  // Adds a paragraph. Its `lead` is bold, and may be empty.
  void Paragraph(std::string_view lead, std::string_view text);
  void Links(std::string_view lead, absl::Span<const Hyperlink> links);
  void Command(std::string_view command);

  // Adds a list, with a link and then some words in each item.
  void LinkList(absl::Span<const std::pair<Hyperlink, std::string>> items);

  // Adds lines of Python as they are.
  void Code(absl::Span<const std::string> lines);
  void Add(const Table& table);

  // What comes between these two is shown when the reader clicks on `summary`.
  void BeginFold(std::string_view summary);
  void EndFold();

  // Adds a figure. The Markdown refers to `path`, and the HTML embeds `svg`.
  void Image(std::string_view path, std::string_view svg,
             std::string_view caption, std::string_view anchor);

  const std::string& Markdown() const { return markdown_; }

  // Returns one file, which loads nothing else and runs no script.
  std::string Html() const;

 private:
  std::string title_;
  std::string markdown_;
  std::string body_;
};

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FORMATS_DOCUMENT_H_
