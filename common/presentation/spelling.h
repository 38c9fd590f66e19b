// Tells a slip of the hand from another word.

#ifndef STREAMLAB_COMMON_PRESENTATION_SPELLING_H_
#define STREAMLAB_COMMON_PRESENTATION_SPELLING_H_

#include <string_view>

namespace streamlab {

// Whether `typed` is `meant` but for its letter case and one character that is
// added, dropped, changed or swapped with the next. A word of ten characters or
// more may have two such slips.
bool IsSlipFor(std::string_view typed, std::string_view meant);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_PRESENTATION_SPELLING_H_
