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

# A whole run of each release, and the numbers that its report gave.
filegroup(
    name = "stored_runs",
    testonly = True,
    srcs = glob(["testdata/**"]),
    visibility = ["//analysis:__pkg__"],
)

unit_test(
    name = "results_test",
    srcs = glob(["**/*_test.cc"]),
    data = [":stored_runs"],
    deps = [":results"],
)
