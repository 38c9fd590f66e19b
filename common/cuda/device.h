#ifndef STREAMLAB_COMMON_CUDA_DEVICE_H_
#define STREAMLAB_COMMON_CUDA_DEVICE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/cuda/machine.h"

namespace streamlab {

struct DeviceInfo {
  std::string name;
  std::string compute_capability;
  int sm_count = 0;
  int sm_threads = 0;  // The most that one SM holds.
  int64_t memory_bytes = 0;
  int64_t l2_bytes = 0;
  // These two come from NVML, and are missing without it.
  std::optional<std::string> driver;
  std::optional<int> other_processes;
  // What this process's context took. The first is 0 without NVML.
  int64_t context_device_bytes = 0;
  int64_t context_host_bytes = 0;
  Machine machine;
};

// Makes device `index` the calling thread's, and starts its context.
// Unavailable says why there is no GPU to use: no driver, a driver too old, no
// device, or no code for it. OutOfRange means that there are fewer devices, and
// ResourceExhausted that the context doesn't fit.
absl::Status OpenDevice(int index);

// The index of the calling thread's device.
int CurrentDevice();

// As nvidia-smi shows it. This starts no context. The errors are OpenDevice's.
absl::StatusOr<std::string> DeviceUuid(int index);

// OpenDevice, in a process that has no context yet, so that its size is seen.
absl::StatusOr<DeviceInfo> OpenAndDescribeDevice(int index);

// Of the calling thread's device.
Machine CurrentMachine();

// For Variant::Needs, as in CheckMachine<CanUseBfloat16>.
template <absl::Status (*kCheck)(const Machine&)>
absl::Status CheckMachine() {
  return kCheck(CurrentMachine());
}

// The CUDA version that this program was built with, as in "12.9".
std::string ToolkitVersion();

// The cards that it was built for, as in "8.0, 9.0, and PTX for later ones".
std::string BuiltArchitectures();

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_CUDA_DEVICE_H_
