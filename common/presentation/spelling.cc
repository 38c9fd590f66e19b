#include "common/presentation/spelling.h"

#include <string>
#include <string_view>

#include "absl/strings/ascii.h"

namespace streamlab {
namespace {

bool IsWithinEdits(std::string_view a, std::string_view b, size_t edits) {
  while (!a.empty() && !b.empty() && a.front() == b.front()) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  if (a.empty() || b.empty()) return a.size() + b.size() <= edits;
  if (edits-- == 0) return false;
  const bool swapped =
      a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
  return IsWithinEdits(a.substr(1), b, edits) ||
         IsWithinEdits(a, b.substr(1), edits) ||
         IsWithinEdits(a.substr(1), b.substr(1), edits) ||
         (swapped && IsWithinEdits(a.substr(2), b.substr(2), edits));
}

}  // namespace

bool IsSlipFor(std::string_view typed, std::string_view meant) {
  return IsWithinEdits(absl::AsciiStrToLower(typed),
                       absl::AsciiStrToLower(meant), meant.size() < 10 ? 1 : 2);
}

}  // namespace streamlab
