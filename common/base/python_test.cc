#include "common/base/python.h"

#include <cstdlib>
#include <filesystem>

#include "common/testing/support.h"

namespace streamlab {
namespace {

TEST(Python, IsAskedForItsFoldersAndVersions) {
  const ScratchDirectory folder;
  const auto python = folder.Write("my python", "#!/bin/sh\necho a; echo b c");
  std::filesystem::permissions(python, std::filesystem::perms::owner_all);
  setenv("STREAMLAB_PYTHON", python.c_str(), 1);
  EXPECT_THAT(PythonFolders(), testing::ElementsAre("a", "b c"));
  EXPECT_EQ(FindPythonVersions().torch, "b c");
  setenv("STREAMLAB_PYTHON", "no_such_python", 1);
  EXPECT_THAT(PythonFolders(), testing::IsEmpty());
  EXPECT_EQ(FindPythonVersions().python, "");
}

TEST(Python, ComparesVersionsAsNumbers) {
  EXPECT_OK(CheckRecentEnough({"3.10.0", "2.11.0+cu130"}));
  EXPECT_THAT(CheckRecentEnough({"3.9.18", "2.5.1"}),
              FailsWith("Python 3.9.18 is too old"));
  EXPECT_THAT(CheckRecentEnough({"3.12.1", "2.4.1+cu121"}),
              FailsWith("PyTorch 2.4.1+cu121 is too old"));
}

}  // namespace
}  // namespace streamlab
