#include "common/cuda/loader/library_search.h"

#include <dlfcn.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace streamlab {
namespace {

namespace fs = std::filesystem;

struct Library {
  std::string name;
  std::vector<std::string> files;  // The newest first.
};

std::string Cure(const Library& library, int driver_cuda) {
  const int major = driver_cuda >= 13000 ? 13 : 12;
  return absl::StrFormat(
      "install %1$s for CUDA %2$d: set STREAMLAB_PYTHON to a Python whose "
      "PyTorch is for CUDA %2$d, or put conda-forge's lib%3$s with "
      "cuda-version=%2$d on LD_LIBRARY_PATH",
      library.name, major, absl::AsciiStrToLower(library.name));
}

absl::StatusOr<std::string> Locate(const Library& library,
                                   const LibrarySearch& search) {
  std::string problem;  // With the first copy that is there.
  const auto usable_in =
      [&](const fs::path& folder) -> std::optional<std::string> {
    for (const std::string& name : library.files) {
      std::string file = folder / name;
      const absl::StatusOr<int> cuda = search.cuda_version_of(file);
      // A driver runs every library of its own major version, and older ones.
      if (cuda.ok() && (search.driver_cuda == 0 ||
                        *cuda / 1000 <= search.driver_cuda / 1000)) {
        return file;
      }
      if (!problem.empty() || absl::IsNotFound(cuda.status())) continue;
      problem = cuda.ok() ? absl::StrCat(name, " is built for CUDA ",
                                         *cuda / 1000, ", and the driver runs ",
                                         CudaVersionText(search.driver_cuda))
                          : absl::StrCat(name, " is there, but doesn't load");
    }
    return std::nullopt;
  };
  for (const std::string_view folder :
       absl::StrSplit(search.library_path, ':', absl::SkipEmpty())) {
    if (const auto file = usable_in(folder)) return *file;
  }
  for (const fs::path& root : search.python_folders()) {
    for (const char* folder : {"nvidia/cudnn/lib", "nvidia/cu13/lib",
                               "nvidia/cublas/lib", "torch/lib", "lib"}) {
      if (const auto file = usable_in(root / folder)) return *file;
    }
  }
  if (const auto file = usable_in("")) return *file;
  if (problem.empty()) {
    problem = "can't find " + absl::StrJoin(library.files, " or ");
  }
  return absl::NotFoundError(
      absl::StrCat(problem, "; ", Cure(library, search.driver_cuda)));
}

}  // namespace

absl::StatusOr<int> CudaVersionOfLibrary(const std::string& file) {
  // cuDNN loads parts that outlive dlclose, and that another copy would then
  // take for its own. A separate namespace keeps them apart.
  const bool is_cudnn =
      fs::path(file).filename().native().starts_with("libcudnn");
  void* handle = dlmopen(is_cudnn ? LM_ID_NEWLM : LM_ID_BASE, file.c_str(),
                         RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) {
    const std::string error = dlerror();
    return error.starts_with(file + ": cannot open")
               ? absl::NotFoundError(error)
               : absl::InternalError(error);
  }
  const absl::Cleanup close = [&] { dlclose(handle); };
  void* version = dlsym(
      handle, is_cudnn ? "cudnnGetCudartVersion" : "cublasGetCudartVersion");
  if (version == nullptr) return absl::InternalError(dlerror());
  return static_cast<int>(reinterpret_cast<size_t (*)()>(version)());
}

absl::StatusOr<std::string> LocateCudnn(const LibrarySearch& search) {
  return Locate({"cuDNN", {"libcudnn.so.9", "libcudnn.so.8"}}, search);
}

absl::StatusOr<std::string> LocateCublas(const LibrarySearch& search) {
  return Locate({"cuBLAS", {"libcublas.so.13", "libcublas.so.12"}}, search);
}

}  // namespace streamlab
