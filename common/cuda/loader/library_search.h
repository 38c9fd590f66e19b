// Finds a copy of cuDNN or cuBLAS that the driver can run: on LD_LIBRARY_PATH,
// among Python's packages, or else the system's. PyTorch's copy comes before
// the system's so that a case and its peer have the same kernels to choose
// from.

#ifndef STREAMLAB_COMMON_CUDA_LOADER_LIBRARY_SEARCH_H_
#define STREAMLAB_COMMON_CUDA_LOADER_LIBRARY_SEARCH_H_

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "common/base/python.h"
#include "common/cuda/machine.h"

namespace streamlab {

// The CUDA version that a copy of either library was built for, as 12000.
// NotFound if there is no such file, and another error if it doesn't load.
absl::StatusOr<int> CudaVersionOfLibrary(const std::string& file);

// What a search asks of the machine. Tests replace it.
struct LibrarySearch {
  int driver_cuda = DriverCudaVersion();  // With no driver, any copy will do.
  std::function<std::vector<std::filesystem::path>()> python_folders =
      PythonFolders;
  std::function<absl::StatusOr<int>(const std::string&)> cuda_version_of =
      CudaVersionOfLibrary;
  std::string library_path{
      absl::NullSafeStringView(std::getenv("LD_LIBRARY_PATH"))};
};

// The file to load. The error reads "what is wrong; the cure".
absl::StatusOr<std::string> LocateCudnn(const LibrarySearch& search = {});
absl::StatusOr<std::string> LocateCublas(const LibrarySearch& search = {});

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_CUDA_LOADER_LIBRARY_SEARCH_H_
