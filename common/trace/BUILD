load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "UNTIMED", "library")

library(
    name = "trace",
    copts = UNTIMED,
    data = ["//third_party:cupti"],
    visibility = ["//common:measuring"],
    deps = [
        "//common/base",
        "//common/cuda",
        "//common/cuda:check",
        "//common/cuda:loader",
        "//common/diagnosis",
        "//common/results",
        "//common/timeline",
        "//third_party:abseil",
    ],
)

unit_test(
    name = "trace_test",
    srcs = glob(["**/*_test.cc"]),
    gpu = True,
    deps = [
        ":trace",
        "//common/cuda",
        "//common/cuda:bare_kernels",
    ],
)
