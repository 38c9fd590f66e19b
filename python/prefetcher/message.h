// A C function of this library that can fail returns a message, or null.

#ifndef STREAMLAB_PYTHON_PREFETCHER_MESSAGE_H_
#define STREAMLAB_PYTHON_PREFETCHER_MESSAGE_H_

#include <string>

#include "absl/status/status.h"

namespace streamlab {

// The message lasts until the thread's next call.
inline const char* MessageOf(const absl::Status& status) {
  thread_local std::string message;
  message = status.message();
  return status.ok() ? nullptr : message.c_str();
}

}  // namespace streamlab

#endif  // STREAMLAB_PYTHON_PREFETCHER_MESSAGE_H_
