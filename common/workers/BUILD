load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "library")

library(
    name = "workers",
    visibility = ["//common:measuring"],
    deps = [
        "//common/base",
        "//third_party:abseil",
    ],
)

unit_test(
    name = "workers_test",
    srcs = glob(["**/*_test.cc"]),
    deps = [":workers"],
)
