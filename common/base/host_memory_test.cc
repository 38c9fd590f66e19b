#include "common/base/host_memory.h"

#include <cstdint>

#include "common/testing/support.h"

namespace streamlab {
namespace {

TEST(HostBuffer, RefusesTheImpossibleWithTheBytesNeeded) {
  EXPECT_THAT(HostBuffer::Allocate(int64_t{1} << 60),
              FailsWith("needs 1152921504606846976 bytes"));
}

TEST(FreeHostBytes, TakesTheTightestOfMachineAndControlGroups) {
  const ScratchDirectory root;
  root.Write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n");
  EXPECT_EQ(FreeHostBytes(root.path()), 8000 * 1024);

  root.Write("proc/self/cgroup", "0::/job/step\n");
  root.Write("sys/fs/cgroup/job/step/memory.max", "max\n");
  root.Write("sys/fs/cgroup/job/memory.max", "5000\n");
  root.Write("sys/fs/cgroup/job/memory.current", "3000\n");
  root.Write("sys/fs/cgroup/job/memory.stat", "anon 1\ninactive_file 500\n");
  EXPECT_EQ(FreeHostBytes(root.path()), 2500);

  root.Write("proc/self/cgroup", "5:cpu:/other\n4:memory:/job\n0::/\n");
  root.Write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "900\n");
  root.Write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "300\n");
  root.Write("sys/fs/cgroup/memory/job/memory.stat",
             "inactive_file 1\ntotal_inactive_file 50\n");
  EXPECT_EQ(FreeHostBytes(root.path()), 650);
}

}  // namespace
}  // namespace streamlab
