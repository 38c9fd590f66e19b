#include "common/cuda/shared_library.h"

#include <dlfcn.h>

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace streamlab {

SharedLibrary::SharedLibrary(const std::vector<std::string>& files,
                             const std::string& remedy) {
  std::string detail;
  for (const std::string& file : files) {
    file_ = file;
    handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    // It may be there, but damaged, or need another that isn't.
    if (const std::string error = dlerror();
        !error.starts_with(file + ": cannot open")) {
      detail = absl::StrCat(" (", error, ")");
    }
  }
  status_ = absl::NotFoundError(absl::StrCat(
      "can't load ", absl::StrJoin(files, " or "), detail, "; ", remedy));
}

void* SharedLibrary::Address(const char* name) {
  if (!status_.ok()) return nullptr;
  void* address = dlsym(handle_, name);
  if (address == nullptr) {
    status_ = absl::NotFoundError(absl::StrCat(file_, " lacks ", name));
  }
  return address;
}

SharedLibrary LoadCudnn() {
  return {{"libcudnn.so.9", "libcudnn.so.8"},
          "install cuDNN (conda-forge's libcudnn, say) and put its folder on "
          "LD_LIBRARY_PATH"};
}

SharedLibrary LoadCublas() {
  return {{"libcublas.so.13", "libcublas.so.12"},
          "install cuBLAS (conda-forge's libcublas, say) and put its folder on "
          "LD_LIBRARY_PATH"};
}

}  // namespace streamlab
