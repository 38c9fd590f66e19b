// Names variants and points in the words that a study's file gives them. What
// the file leaves out goes by its name.

#ifndef STREAMLAB_ANALYSIS_TEXT_WORDS_H_
#define STREAMLAB_ANALYSIS_TEXT_WORDS_H_

#include <string>

#include "analysis/judge/study_results.h"

namespace streamlab::analysis {

// Returns words such as "one stream".
std::string VariantWords(const StudyResults& study, const std::string& variant);

// Returns those words with the variant's language: "one stream (C++)".
std::string VariantWithLanguage(const StudyResults& study,
                                const std::string& variant);

// Returns the language of all of the study's variants, or "" if they differ.
std::string OnlyLanguage(const StudyResults& study);

// Returns a variant's name in a figure. It includes the language unless the
// study has only one, which the figure then states once.
std::string SeriesName(const StudyResults& study, const std::string& variant);

// Returns the words for a value on an axis whose title gives the unit.
std::string ValueWords(const StudyResults& study, const std::string& axis,
                       const ParamValue& value);

// Returns words such as "pageable memory, image side: 200 pixels".
std::string PointWords(const StudyResults& study, const Params& params);

}  // namespace streamlab::analysis

#endif  // STREAMLAB_ANALYSIS_TEXT_WORDS_H_
