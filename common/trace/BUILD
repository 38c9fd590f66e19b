load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "UNTIMED", "library")

library(
    name = "trace",
    copts = UNTIMED,
    data = ["//third_party:cupti"],
    visibility = ["//common"],
    deps = [
        "//common/base",
        "//common/cuda",
        "//common/cuda:check",
        "//common/cuda:loader",
        "//common/results",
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
