// Matchers and scratch files for tests.

#ifndef STREAMLAB_COMMON_TESTING_SUPPORT_H_
#define STREAMLAB_COMMON_TESTING_SUPPORT_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/base/temporary_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

#define ASSERT_OK(result) \
  ASSERT_EQ(::streamlab::StatusOf(result), absl::OkStatus())
#define EXPECT_OK(result) \
  EXPECT_EQ(::streamlab::StatusOf(result), absl::OkStatus())

namespace streamlab {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches an error whose message contains `text`.
MATCHER_P(FailsWith, text, "") {
  const absl::Status status = StatusOf(arg);
  *result_listener << status;
  return !status.ok() && status.message().find(text) != std::string::npos;
}

// Matches an absl::StatusOr whose value matches `matcher`.
MATCHER_P(Holds, matcher, "") {
  return arg.ok() &&
         testing::ExplainMatchResult(matcher, *arg, result_listener);
}

// A new, empty directory that is removed with this object.
class ScratchDirectory {
 public:
  const std::filesystem::path& path() const { return folder_.path(); }
  std::filesystem::path operator/(std::string_view name) const {
    return path() / name;
  }

  // Writes the file `name`, and any folders above it. Returns its path.
  std::filesystem::path Write(std::string_view name,
                              std::string_view bytes) const;
  std::string Read(std::string_view name) const;

 private:
  TemporaryFolder folder_ = TemporaryFolder::MakeIn(testing::TempDir()).value();
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_TESTING_SUPPORT_H_
