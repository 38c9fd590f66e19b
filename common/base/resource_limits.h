#ifndef STREAMLAB_COMMON_BASE_RESOURCE_LIMITS_H_
#define STREAMLAB_COMMON_BASE_RESOURCE_LIMITS_H_

namespace streamlab {

// For a command's main. Running out of memory then prints one line and exits
// with status 2, and a write past the limit on file size returns its error.
void ReportResourceLimits();

}  // namespace streamlab

#endif  // STREAMLAB_COMMON_BASE_RESOURCE_LIMITS_H_
