// NVIDIA's large libraries are loaded at run time, so that the project builds,
// ships and runs without them.

#ifndef STREAMLAB_COMMON_CUDA_LOADER_SHARED_LIBRARY_H_
#define STREAMLAB_COMMON_CUDA_LOADER_SHARED_LIBRARY_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace streamlab {

class SharedLibrary {
 public:
  // Loads `file` for good, or else keeps the error.
  explicit SharedLibrary(const absl::StatusOr<std::string>& file);

  // The function, or null and an error in status().
  template <typename Signature>
  Signature* Find(const char* name) {
    return reinterpret_cast<Signature*>(Address(name));
  }

  // Whether the library, and every function asked for, was found.
  const absl::Status& status() const { return status_; }

 private:
  void* Address(const char* name);

  void* handle_ = nullptr;
  std::string file_;
  absl::Status status_;
};

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_CUDA_LOADER_SHARED_LIBRARY_H_
