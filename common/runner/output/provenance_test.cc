#include "common/runner/output/provenance.h"

#include <cstdlib>

#include "gtest/gtest.h"

namespace streamlab {
namespace {

TEST(Provenance, KeepsSettingsAndHidesPaths) {
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
  setenv("CUDA_HOME", "/home/name/cuda", 1);
  const Json facts = DescribeHost({"--out=/home/name", "--filter=a/b", "--out",
                                   "../name", "--benchmark_out=~/x"},
                                  {});
  EXPECT_EQ(facts["command"],
            "--out=<path> --filter=a/b --out <path> --benchmark_out=<path>");
  EXPECT_EQ(facts["environment"]["CUDA_DEVICE_MAX_CONNECTIONS"], "32");
  EXPECT_EQ(facts["environment"]["CUDA_HOME"], "<path>");
  EXPECT_TRUE(facts.contains("build_mode"));
}

}  // namespace
}  // namespace streamlab
