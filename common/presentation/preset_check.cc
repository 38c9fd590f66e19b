#include "common/presentation/preset_check.h"

#include <algorithm>
#include <set>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/presentation/columns.h"
#include "common/presentation/sentence.h"

namespace streamlab {
namespace {

constexpr std::string_view kValueFunctions[] = {"time", "speedup", "floor",
                                                "verdict", "limit"};
constexpr std::string_view kPlotted[] = {"time", "speedup"};

class PresetChecker {
 public:
  PresetChecker(const StudyInfo& study,
                absl::Span<const std::vector<CaseId>> presets)
      : study_(study), shown_(study.presentation), presets_(presets) {
    for (const std::vector<CaseId>& preset : presets) {
      for (const CaseId& id : preset) variants_.insert(id.variant);
    }
  }

  std::vector<std::string> Run(absl::Span<const Question> questions) && {
    for (const std::string& text : shown_.finding) CheckSentence(text);
    const auto check_question = [&](const char* place, const std::string& id) {
      if (std::ranges::count(questions, id, &Question::id) > 0) return;
      Add(place, "no question has the id " + id);
    };
    for (const auto* answers : {&shown_.answers, &shown_.pytorch_answers}) {
      for (const auto& [id, texts] : *answers) {
        check_question("answers", id);
        for (const std::string& text : texts) CheckSentence(text);
      }
    }
    for (const std::string& text : SelectorsIn(shown_)) {
      CheckSelector(text, ParseSelector(text));
    }
    for (const auto& [variant, words] : shown_.variant_words) {
      CheckSelector("variants",
                    Selector{.variants = {variant}, .frees_other_axes = true});
    }
    for (const auto* panels : {&shown_.panels, &shown_.curves}) {
      for (const Presentation::Panel& panel : *panels) {
        CheckSelector("the panel " + panel.title, SelectorOf(panel));
        CheckMetric("the panel " + panel.title, panel.y, kPlotted);
        if (!panel.against.empty()) {
          CheckMetric("the panel " + panel.title, panel.against, kPlotted);
        }
        for (const std::string& part : panel.parts) {
          CheckMetric("the panel " + panel.title, part, {"time"});
        }
        if (!panel.beside.empty()) check_question("beside", panel.beside);
      }
    }
    if (!shown_.figure.x.empty()) CheckAxis("figure", shown_.figure.x);
    CheckMetric("figure", shown_.figure.y, kPlotted);
    for (const std::string& name : shown_.columns) {
      CheckMetric("columns", name, {"floor"});
    }
    for (const auto& [name, info] : shown_.axis_info) CheckAxis("axes", name);
    return std::move(problems_);
  }

 private:
  void Add(const std::string& place, std::string_view cause) {
    problems_.push_back(
        absl::StrCat(study_.name, ", in \"", place, "\": ", cause));
  }

  void CheckAxis(const std::string& place, const std::string& name) {
    if (std::ranges::count(study_.axes, name) > 0) return;
    Add(place, absl::StrCat("unknown axis ", name, "; the study has ",
                            absl::StrJoin(study_.axes, ", ")));
  }

  // `functions` are those of one case that may stand there too.
  void CheckMetric(const std::string& place, const std::string& name,
                   absl::Span<const std::string_view> functions) {
    if (std::ranges::count(functions, name) > 0) return;
    if (std::ranges::count(kValueFunctions, name) > 0) {
      return Add(place, name + " is not a metric");
    }
    if (IsDeclared(name, shown_)) return;
    Add(place, name +
                   " is no function or metric of the harness, and is not under "
                   "[metrics]");
  }

  void CheckSelector(const std::string& place,
                     const absl::StatusOr<Selector>& selector,
                     bool only_one = false) {
    if (!selector.ok()) return Add(place, selector.status().message());
    const size_t before = problems_.size();
    for (const auto& [axis, value] : selector->values) CheckAxis(place, axis);
    if (variants_.empty()) return;
    for (const std::string& variant : selector->variants) {
      if (variants_.contains(variant)) continue;
      Add(place, absl::StrCat("unknown variant ", variant, "; the study has ",
                              absl::StrJoin(variants_, ", ")));
    }
    if (problems_.size() > before) return;
    ptrdiff_t most = 0;
    for (const std::vector<CaseId>& preset : presets_) {
      most =
          std::max(most, std::ranges::count_if(preset, [&](const CaseId& id) {
                     return selector->Matches(id, shown_.centre);
                   }));
    }
    if (most == 0) Add(place, "no preset has such a case");
    if (most > 1 && only_one) {
      Add(place, absl::StrCat("that is ", most,
                              " cases; give every axis that varies"));
    }
  }

  void CheckPlaceholder(const Placeholder& placeholder) {
    using enum Placeholder::Function;
    const bool of_a_metric = placeholder.function == kLeast ||
                             placeholder.function == kWhich ||
                             placeholder.selector.variants.empty();
    CheckMetric(
        placeholder.text, placeholder.quantity,
        of_a_metric ? absl::Span<const std::string_view>() : kValueFunctions);
    CheckSelector(placeholder.text, placeholder.selector,
                  placeholder.function == kValue &&
                      placeholder.quantity != "recommendation");
    if (placeholder.function == kLead) {
      CheckSelector(placeholder.text, LeaderOf(placeholder), /*only_one=*/true);
    }
  }

  void CheckSentence(const std::string& text) {
    const absl::StatusOr<Sentence> sentence = ParseSentence(text);
    if (!sentence.ok()) return Add(text, sentence.status().message());
    for (const auto& piece : sentence->pieces) {
      if (const auto* placeholder = std::get_if<Placeholder>(&piece)) {
        CheckPlaceholder(*placeholder);
      }
    }
    for (const Condition& condition : sentence->conditions) {
      CheckPlaceholder(condition.value);
      if (condition.relation != Condition::Relation::kIs &&
          (condition.value.quantity == "verdict" ||
           condition.value.quantity == "limit")) {
        Add(text, condition.value.quantity + " is not a number");
      }
      if (condition.over) CheckPlaceholder(*condition.over);
    }
  }

  const StudyInfo& study_;
  const Presentation& shown_;
  absl::Span<const std::vector<CaseId>> presets_;
  std::set<std::string> variants_;
  std::vector<std::string> problems_;
};

}  // namespace

std::vector<std::string> CheckAgainstPresets(
    const StudyInfo& study, absl::Span<const std::vector<CaseId>> presets,
    absl::Span<const Question> questions) {
  return PresetChecker(study, presets).Run(questions);
}

}  // namespace streamlab
