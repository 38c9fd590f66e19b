#include "common/cuda/loader/library_search.h"

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "common/testing/support.h"

namespace streamlab {
namespace {

using ::testing::AllOf;

// `copies` has the CUDA version of each file.
LibrarySearch Fake(int driver_cuda, const std::map<std::string, int>& copies) {
  return {driver_cuda,
          [] { return std::vector<std::filesystem::path>{"/site"}; },
          [=](const std::string& file) -> absl::StatusOr<int> {
            if (copies.contains(file)) return copies.at(file);
            return absl::NotFoundError(file);
          },
          "/empty::/named"};
}

TEST(LibrarySearch, PrefersTheNamedCopyThenPyTorchsThenTheSystems) {
  std::map<std::string, int> copies;
  for (const char* file : {"libcudnn.so.9", "/site/torch/lib/libcudnn.so.9",
                           "/named/libcudnn.so.8"}) {
    copies[file] = 12090;
    EXPECT_THAT(LocateCudnn(Fake(12020, copies)), Holds(file));
  }
}

TEST(LibrarySearch, PassesOverACopyForANewerCuda) {
  const std::map<std::string, int> copies = {
      {"/named/libcudnn.so.9", 13000},
      {"/named/libcublas.so.13", 13000},
      {"/site/nvidia/cudnn/lib/libcudnn.so.9", 12080},
      {"/site/nvidia/cublas/lib/libcublas.so.12", 12080}};
  EXPECT_THAT(LocateCudnn(Fake(12040, copies)),
              Holds("/site/nvidia/cudnn/lib/libcudnn.so.9"));
  EXPECT_THAT(LocateCublas(Fake(12040, copies)),
              Holds("/site/nvidia/cublas/lib/libcublas.so.12"));
  EXPECT_THAT(LocateCublas(Fake(13000, copies)),
              Holds("/named/libcublas.so.13"));
}

TEST(LibrarySearch, GivesTheCureForThisDriver) {
  EXPECT_THAT(LocateCudnn(Fake(12080, {{"libcudnn.so.9", 13010}})),
              AllOf(FailsWith("built for CUDA 13, and the driver runs 12.8; "),
                    FailsWith("libcudnn with cuda-version=12")));
  EXPECT_THAT(LocateCublas(Fake(13000, {})),
              AllOf(FailsWith("can't find libcublas.so.13 or libcublas.so.12"),
                    FailsWith("libcublas with cuda-version=13")));
}

TEST(LibrarySearch, TellsADamagedCopyFromNone) {
  const ScratchDirectory folder;
  EXPECT_THAT(CudaVersionOfLibrary(folder.Write("libcublas.so.13", "cut")),
              FailsWith("file too short"));
  EXPECT_TRUE(absl::IsNotFound(
      CudaVersionOfLibrary(folder / "libcublas.so.12").status()));
}

}  // namespace
}  // namespace streamlab
