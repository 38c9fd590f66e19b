#include "common/base/resource_limits.h"

#include <sys/resource.h>

#include <cstdlib>
#include <new>

#include "common/base/files.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::ExitedWithCode;

TEST(ResourceLimitsDeathTest, RunningOutOfMemoryExitsWithTwo) {
  ReportResourceLimits();
  EXPECT_EXIT(std::get_new_handler()(), ExitedWithCode(2), "out of memory");
}

TEST(ResourceLimitsDeathTest, AFileThatIsTooLargeIsAnError) {
  const ScratchDirectory folder;
  const auto write_too_much = [&] {
    ReportResourceLimits();
    const rlimit tight = {1, 1};
    setrlimit(RLIMIT_FSIZE, &tight);
    std::_Exit(WriteFile(folder / "file", "long").ok() ? 0 : 2);
  };
  EXPECT_EXIT(write_too_much(), ExitedWithCode(2), "");
}

}  // namespace
}  // namespace streamlab
