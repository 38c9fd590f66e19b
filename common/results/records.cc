#include "common/results/records.h"

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace streamlab {

std::string ToString(const ParamValue& value) {
  if (const double* number = std::get_if<double>(&value)) {
    char shortest[32];
    return {
        shortest,
        std::to_chars(std::begin(shortest), std::end(shortest), *number).ptr};
  }
  return std::visit([](const auto& held) { return absl::StrCat(held); }, value);
}

std::string ToString(const Params& params) {
  return absl::StrJoin(params, " ", [](std::string* out, const auto& param) {
    absl::StrAppend(out, param.first, "=", ToString(param.second));
  });
}

bool IsReservedColumn(std::string_view name) {
  constexpr std::string_view kColumns[] = {
      "device",      "variant",      "median_ms", "speedup",
      "speedup_low", "speedup_high", "verdict"};
  return absl::c_linear_search(kColumns, name);
}

std::string CaseId::Path() const {
  return absl::StrCat(experiment, "/", study, "/", variant);
}

std::string_view ToString(CaseStatus status) {
  constexpr std::string_view kNames[] = {"ok", "failed", "skipped", "observed"};
  return kNames[static_cast<int>(status)];
}

void Case::End(const absl::Status& error) {
  status = absl::IsResourceExhausted(error) || absl::IsUnimplemented(error)
               ? CaseStatus::kSkipped
               : CaseStatus::kFailed;
  reason = error.message();
}

std::string Case::Label(const std::string& name) const {
  const auto label = labels.find(name);
  return label == labels.end() ? "" : label->second;
}

std::optional<double> Case::Metric(const std::string& name) const {
  const auto metric = metrics.find(name);
  if (metric == metrics.end()) return std::nullopt;
  return metric->second;
}

}  // namespace streamlab
