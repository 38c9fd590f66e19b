load("//common/testing:defs.bzl", "unit_test")
load("//third_party/cuda:defs.bzl", "cuda_library")

package(default_visibility = ["//common:measuring"])

# Apart from the rest, because .cu files include it and must not see Abseil.
cc_library(
    name = "check",
    hdrs = ["check.h"],
    visibility = ["//visibility:public"],
    deps = ["//third_party:cudart"],
)

# CUDA's errors as statuses, and the driver's functions.
cc_library(
    name = "status",
    hdrs = [
        "driver.h",
        "status.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//third_party:abseil",
        "//third_party:cudart",
    ],
)

cuda_library(
    name = "bare_kernels",
    srcs = ["bare_kernels.cu"],
    hdrs = ["bare_kernels.h"],
    visibility = ["//common/trace:__pkg__"],
    deps = [":check"],
)

cc_library(
    name = "machine",
    srcs = ["machine.cc"],
    hdrs = ["machine.h"],
    deps = [":status"],
)

cc_library(
    name = "shared_library",
    srcs = [
        "library_search.cc",
        "shared_library.cc",
    ],
    hdrs = [
        "library_search.h",
        "shared_library.h",
    ],
    linkopts = ["-ldl"],
    deps = [
        ":machine",
        "//common/base",
        "//third_party:abseil",
    ],
)

cc_library(
    name = "cuda",
    srcs = [
        "ceilings.cc",
        "device.cc",
        "executor.cc",
        "nvml.cc",
        "owners.cc",
        "partitions.cc",
    ],
    hdrs = [
        "ceilings.h",
        "device.h",
        "executor.h",
        "nvml.h",
        "owners.h",
        "partitions.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":bare_kernels",
        ":check",
        ":machine",
        ":shared_library",
        ":status",
        "//common/base",
        "//common/schedule",
        "//third_party:abseil",
    ],
)

unit_test(
    name = "cuda_test",
    srcs = [
        "executor_test.cc",
        "library_search_test.cc",
        "machine_test.cc",
        "nvml_test.cc",
        "partitions_test.cc",
        "shared_library_test.cc",
    ],
    gpu = True,
    deps = [
        ":cuda",
        "//common/harness:internals",
    ],
)
