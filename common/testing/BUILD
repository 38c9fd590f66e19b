package(default_testonly = True)

cc_library(
    name = "support",
    srcs = [
        "main.cc",
        "support.cc",
    ],
    hdrs = ["support.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//common/base",
        "//common/workers",
        "//third_party:abseil",
        "//third_party:gtest",
    ],
)

cc_library(
    name = "brute_force",
    srcs = ["brute_force.cc"],
    hdrs = ["brute_force.h"],
    visibility = [
        "//common",
        "//python:__pkg__",
    ],
    deps = [
        "//common/schedule",
        "//third_party:gtest",
    ],
)

cc_library(
    name = "planted_faults",
    srcs = ["planted_faults.cc"],
    hdrs = ["planted_faults.h"],
    visibility = ["//common:common_and_kernels"],
    deps = [
        "//common/schedule",
        "//third_party:gtest",
    ],
)

# experiment() runs this against every experiment's studies.
cc_library(
    name = "study_tests",
    srcs = ["study_tests.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":brute_force",
        ":planted_faults",
        ":support",
        "//common/harness",
        "//common/harness:select",
        "//common/presentation",
    ],
    alwayslink = True,
)
