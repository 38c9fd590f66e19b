#include "common/cuda/machine.h"

#include <optional>

#include "common/cuda/device.h"
#include "common/testing/support.h"

namespace streamlab {
namespace {

class MachineTest : public testing::Test {
 protected:
  Machine machine_ = {.driver_cuda = 12080,
                      .compute_capability = 80,
                      .host_pointer_for_registered_memory = true,
                      .under_mps = false};
};

TEST_F(MachineTest, ARecentOneHasEveryFeature) {
  for (const auto check : {CanRunSeveralProcesses, CanRunMpsClients,
                           CanUseBfloat16, CanBatchCopies}) {
    EXPECT_OK(check(machine_));
  }
}

TEST_F(MachineTest, AnExclusiveCardTakesSeveralProcessesOnlyBehindMps) {
  machine_.exclusive_process = true;
  EXPECT_TRUE(absl::IsUnimplemented(CanRunSeveralProcesses(machine_)));
  EXPECT_THAT(CanRunMpsClients(machine_), FailsWith("exclusive-process"));
  machine_.under_mps = true;
  EXPECT_OK(CanRunSeveralProcesses(machine_));
}

TEST_F(MachineTest, AnOldDriverCantConfirmMpsOrBatchCopies) {
  machine_.driver_cuda = 12020;
  machine_.under_mps = std::nullopt;
  EXPECT_THAT(CanRunMpsClients(machine_), FailsWith("CUDA 12.2 can't confirm"));
  EXPECT_THAT(CanBatchCopies(machine_), FailsWith("the driver runs 12.2"));
}

TEST_F(MachineTest, TuringHasNoBfloat16) {
  machine_.compute_capability = 75;
  EXPECT_THAT(CanUseBfloat16(machine_), FailsWith("this card has 7.5"));
}

TEST_F(MachineTest, CopiesAreNotBatchedUnderWsl2) {
  machine_.host_pointer_for_registered_memory = false;
  EXPECT_THAT(CanBatchCopies(machine_), FailsWith("registered memory"));
}

TEST(MachineGpu, IsDescribed) {
  ASSERT_OK(OpenDevice(0));
  const Machine machine = DescribeMachine(0);
  EXPECT_GE(machine.driver_cuda, 12000);
  EXPECT_GE(machine.compute_capability, 75);
  EXPECT_THAT(machine.uuid, testing::MatchesRegex("(GPU|MIG)-[-0-9a-f]{36}"));
  EXPECT_NE(machine.pci_address, "");
}

}  // namespace
}  // namespace streamlab
