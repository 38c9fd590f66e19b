// Keeps a name from a result file plain text in each format. Names are UTF-8.

#ifndef STREAMLAB_ANALYSIS_FORMATS_ESCAPE_H_
#define STREAMLAB_ANALYSIS_FORMATS_ESCAPE_H_

#include <string>
#include <string_view>

namespace streamlab::analysis {

// These three turn control characters into spaces.
std::string EscapeHtml(std::string_view text);
std::string EscapeMarkdown(std::string_view text);

// Characters that pdfLaTeX's default fonts lack are spelled as "U+4E2D".
std::string EscapeLatex(std::string_view text);

// One field of text. What a spreadsheet would run gets an apostrophe in front.
std::string EscapeCsv(std::string_view text);

// Whether `name` is short and needs no care in a path, a shell or a pattern.
bool IsPlainName(std::string_view name);

// "experiment.study". Any other name than a plain one is made plain and given
// its hash, so that different studies keep different files.
std::string FileStem(std::string_view experiment, std::string_view study);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_FORMATS_ESCAPE_H_
