#ifndef STREAMLAB_COMMON_BASE_EXEC_ARGUMENTS_H_
#define STREAMLAB_COMMON_BASE_EXEC_ARGUMENTS_H_

#include <algorithm>
#include <string>
#include <vector>

namespace streamlab {

// As exec wants them, with a null at the end. They point into `texts`.
inline std::vector<char*> Pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(),
                         [](std::string& text) { return text.data(); });
  return pointers;
}

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_BASE_EXEC_ARGUMENTS_H_
