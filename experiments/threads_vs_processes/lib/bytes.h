// Plain values as messages between processes of this program.

#ifndef STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_BYTES_H_
#define STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_BYTES_H_

#include <string>
#include <string_view>
#include <type_traits>

#include "absl/log/check.h"
#include "absl/types/span.h"

namespace streamlab {

inline std::string_view BytesOf(absl::Span<const float> values) {
  return {reinterpret_cast<const char*>(values.data()),
          values.size() * sizeof(float)};
}

template <typename T>
std::string ToBytes(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

// The value at the start of `bytes`.
template <typename T>
T FromBytes(std::string_view bytes) {
  CHECK_GE(bytes.size(), sizeof(T));
  T value;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

}  // namespace streamlab

#endif  // STREAMLAB_EXPERIMENTS_THREADS_VS_PROCESSES_LIB_BYTES_H_
