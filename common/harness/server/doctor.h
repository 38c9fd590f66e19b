// --doctor: what this machine has, and the cure for what it lacks.

#ifndef STREAMLAB_COMMON_HARNESS_SERVER_DOCTOR_H_
#define STREAMLAB_COMMON_HARNESS_SERVER_DOCTOR_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/base/python.h"
#include "common/cuda/device.h"

namespace streamlab {

struct DoctorLine {
  std::string subject;
  std::string state;
  std::string cure;  // Empty if all is well.
};

std::vector<DoctorLine> Examine(int device);

// The parts of that which depend only on a description.
std::vector<DoctorLine> ExamineCard(const absl::StatusOr<DeviceInfo>& card);
DoctorLine ExaminePython(const PythonVersions& versions);

// A line for each, and one more for each cure.
std::string FormatDoctorLines(const std::vector<DoctorLine>& lines);

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_HARNESS_SERVER_DOCTOR_H_
