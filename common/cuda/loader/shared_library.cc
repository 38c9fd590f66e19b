#include "common/cuda/loader/shared_library.h"

#include <dlfcn.h>

#include <string>

#include "absl/strings/str_cat.h"

namespace streamlab {

SharedLibrary::SharedLibrary(const absl::StatusOr<std::string>& file)
    : file_(file.value_or("")), status_(file.status()) {
  if (!status_.ok()) return;
  handle_ = dlopen(file_.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) status_ = absl::NotFoundError(dlerror());
}

void* SharedLibrary::Address(const char* name) {
  if (!status_.ok()) return nullptr;
  void* address = dlsym(handle_, name);
  if (address == nullptr) {
    status_ = absl::NotFoundError(absl::StrCat(file_, " lacks ", name));
  }
  return address;
}

}  // namespace streamlab
