load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "library")

library(
    name = "results",
    visibility = ["//common:everyone"],
    deps = [
        "//common/base",
        "//third_party:abseil",
        "//third_party:json",
    ],
)

unit_test(
    name = "results_test",
    srcs = glob(["**/*_test.cc"]),
    deps = [":results"],
)
