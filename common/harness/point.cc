#include "common/harness/point.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "common/base/clock.h"
#include "common/base/status_macros.h"

namespace streamlab {
namespace {

template <typename T>
const T& ValueOn(const Params& params, const std::string& axis) {
  const auto param = params.find(axis);
  CHECK(param != params.end() && std::holds_alternative<T>(param->second))
      << "the study has no axis " << axis << " of that type";
  return std::get<T>(param->second);
}

}  // namespace

void CheckName(const std::string& name) {
  CHECK(!name.empty() &&
        std::ranges::all_of(
            name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; }))
      << "the name '" << name << "' must be letters, digits and underscores";
}

double WallMs(const Sample& sample) {
  const double start =
      std::ranges::min_element(sample, {}, &Timing::start_ms)->start_ms;
  double wall = 0;
  for (const Timing& timing : sample) {
    wall = std::max(wall, timing.start_ms - start + timing.total_ms);
  }
  return wall;
}

void PlainRun::StartClock() { timing_.start_ms = NowMs(); }

void PlainRun::StopClock() {
  timing_.total_ms = NowMs() - timing_.start_ms;
  stopped_ = true;
}

void PlainRun::Plot(double value, std::optional<double> at_ms) {
  timing_.curve.emplace_back(at_ms.value_or(NowMs() - timing_.start_ms), value);
}

absl::StatusOr<Timing> PlainRun::Finish() && {
  if (!stopped_) StopClock();
  RETURN_IF_ERROR(error_);
  return std::move(timing_);
}

Case* Outcome::Find(const std::string& variant) const {
  const auto found = std::ranges::find_if(
      cases, [&](const Case* result) { return result->id.variant == variant; });
  return found == cases.end() ? nullptr : *found;
}

int64_t Point::Int(const std::string& axis) const {
  return ValueOn<int64_t>(params_, axis);
}

const std::string& Point::Text(const std::string& axis) const {
  return ValueOn<std::string>(params_, axis);
}

const Variant& Point::variant(const std::string& name) const {
  const auto found = std::ranges::find(variants_, name, &Variant::name);
  CHECK(found != variants_.end()) << "no variant named " << name;
  return *found;
}

Variant& Point::Insert(Variant variant) {
  CheckName(variant.name);
  CHECK(std::ranges::find(variants_, variant.name, &Variant::name) ==
        variants_.end())
      << "two variants named " << variant.name;
  return variants_.emplace_back(std::move(variant));
}

}  // namespace streamlab
