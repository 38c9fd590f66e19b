// Reports a mistake in a study at the study's own file and line.

#ifndef STREAMLAB_COMMON_HARNESS_DEFINE_MISUSE_H_
#define STREAMLAB_COMMON_HARNESS_DEFINE_MISUSE_H_

#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

namespace streamlab {

// Prints "file:line: cause", and ends the process.
[[noreturn]] void ExitOnMisuse(std::source_location where,
                               std::string_view cause);

// Names go into flags, filters and file names, so they must be letters, digits
// and underscores.
void CheckName(const std::string& name, std::source_location where);

// While one exists, a CHECK that fails on this thread is reported at `where`.
class StudyScope {
 public:
  explicit StudyScope(std::source_location where);
  StudyScope(const StudyScope&) = delete;
  StudyScope& operator=(const StudyScope&) = delete;
  ~StudyScope();

 private:
  std::source_location where_;
  const std::source_location* outer_;
};

// Calls a study's own code, which was given at `where`.
template <typename Function>
auto CallStudy(std::source_location where, const Function& function) {
  const StudyScope scope(where);
  try {
    return function();
  } catch (const std::out_of_range& error) {
    ExitOnMisuse(
        where,
        std::string("an unknown buffer's name, or another key or index, in ") +
            error.what());
  }
}

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_DEFINE_MISUSE_H_
