#include "common/cuda/loader/shared_library.h"

#include <string>

#include "common/testing/support.h"

namespace streamlab {
namespace {

TEST(SharedLibrary, FindsFunctionsAndNamesAMissingOne) {
  SharedLibrary library("libm.so.6");
  EXPECT_EQ(library.Find<double(double)>("sqrt")(9), 3);
  EXPECT_OK(library.status());
  EXPECT_EQ(library.Find<void()>("absent"), nullptr);
  EXPECT_THAT(library.status(), FailsWith("libm.so.6 lacks absent"));
}

TEST(SharedLibrary, KeepsTheErrorOfASearch) {
  SharedLibrary library(absl::NotFoundError("install it"));
  EXPECT_EQ(library.Find<void()>("exit"), nullptr);
  EXPECT_THAT(library.status(), FailsWith("install it"));
}

TEST(SharedLibrary, SaysWhatIsWrongWithOneThatIsThere) {
  const ScratchDirectory folder;
  const std::string file = folder.Write("libcut.so", "cut");
  EXPECT_THAT(SharedLibrary(file).status(), FailsWith("file too short"));
}

}  // namespace
}  // namespace streamlab
