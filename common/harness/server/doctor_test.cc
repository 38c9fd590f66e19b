#include "common/harness/server/doctor.h"

#include <cstdlib>
#include <map>
#include <string>

#include "common/testing/support.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace streamlab {
namespace {

using ::testing::HasSubstr;

TEST(Doctor, GivesEachProblemItsCure) {
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  setenv("PATH", "/nowhere", 1);
#ifdef __SANITIZE_ADDRESS__
  // CUPTI leaks when it finds no driver, and cuBLAS when it is unloaded.
  const __lsan::ScopedDisabler vendor_leaks;
#endif
  std::map<std::string, DoctorLine> found;
  for (const DoctorLine& finding : Examine(0)) found[finding.subject] = finding;
  for (const char* subject :
       {"card", "driver", "toolkit", "architectures", "cuDNN", "cuBLAS",
        "CUPTI", "MPS", "other processes"}) {
    EXPECT_NE(found[subject].state, "") << subject;
  }
  EXPECT_NE(found["card"].cure, "");
  EXPECT_THAT(found["MPS"].cure, HasSubstr("Only --mps needs it"));
  EXPECT_EQ(found["toolkit"].cure, "");
  EXPECT_THAT(found["architectures"].state, HasSubstr("PTX"));
  EXPECT_THAT(FormatDoctorLines({found["MPS"]}),
              testing::ContainsRegex("^PROBLEM +MPS .*PATH\n +Cure: "));
}

TEST(Doctor, HasALineForEachFeatureThatAMachineLacks) {
  const std::string text = FormatDoctorLines(
      ExamineCard(DeviceInfo{.sm_threads = 1024,
                             .context_device_bytes = 150'000'000,
                             .machine = {.driver_cuda = 12020,
                                         .compute_capability = 75,
                                         .uuid = "MIG-1",
                                         .exclusive_process = true}}));
  for (const char* line :
       {"SMs of 1024 threads", "for CUDA 12.2", "MIG +an instance",
        "context +150 MB on the card", "several processes +no: .*exclusive",
        "MPS clients +no: ", "bfloat16 +no: ", "batched copies +no: "}) {
    EXPECT_THAT(text, testing::ContainsRegex(line));
  }
}

TEST(Doctor, SaysWhichPythonThePeersNeed) {
  EXPECT_EQ(ExaminePython({"3.10.1", "2.5.0"}).cure, "");
  EXPECT_THAT(ExaminePython({"3.10.1", ""}).cure, HasSubstr("PyTorch 2.5"));
  EXPECT_EQ(ExaminePython({"3.9.1", "2.5.0"}).state, "Python 3.9.1 is too old");
}

}  // namespace
}  // namespace streamlab
