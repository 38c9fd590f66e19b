#include "analysis/text/words.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "analysis/text/units.h"
#include "common/base/format.h"
#include "common/presentation/columns.h"

namespace streamlab::analysis {

std::string VariantWords(const StudyResults& study,
                         const std::string& variant) {
  const auto& words = study.info.presentation.variant_words;
  return words.contains(variant) ? words.at(variant) : variant;
}

std::string VariantWithLanguage(const StudyResults& study,
                                const std::string& variant) {
  const std::string words = VariantWords(study, variant);
  return study.languages.contains(variant)
             ? absl::StrCat(words, " (", study.languages.at(variant), ")")
             : words;
}

std::string OnlyLanguage(const StudyResults& study) {
  if (study.languages.empty()) return "";
  const std::string& first = study.languages.begin()->second;
  const bool alike = std::ranges::all_of(
      study.languages, [&](const auto& one) { return one.second == first; });
  return alike ? first : "";
}

std::string SeriesName(const StudyResults& study, const std::string& variant) {
  return OnlyLanguage(study).empty() ? VariantWithLanguage(study, variant)
                                     : VariantWords(study, variant);
}

std::string ValueWords(const StudyResults& study, const std::string& axis,
                       const ParamValue& value) {
  const Presentation& shown = study.info.presentation;
  const std::string text = ToString(value);
  if (shown.value_words.contains(text)) return shown.value_words.at(text);
  double bytes = 0;
  return AxisInfo(axis, shown).unit == "bytes" && absl::SimpleAtod(text, &bytes)
             ? FormatBytes(bytes)
             : text;
}

std::string PointWords(const StudyResults& study, const Params& params) {
  const Presentation& shown = study.info.presentation;
  std::vector<std::string> words;
  for (const AxisValues& axis : study.axes) {
    if (!params.contains(axis.name)) continue;
    const ParamValue& value = params.at(axis.name);
    const auto [label, unit] = AxisInfo(axis.name, shown);
    std::string text = ValueWords(study, axis.name, value);
    if (!shown.value_words.contains(ToString(value))) {
      text = absl::StrCat(label, ": ", text);
      if (!unit.empty() && unit != "bytes") absl::StrAppend(&text, " ", unit);
    }
    words.push_back(text);
  }
  return JoinWords(words);
}

}  // namespace streamlab::analysis
