load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "library")

library(
    name = "schedule",
    exclude = ["*_benchmark"],
    files = ["**/*"],
    visibility = ["//visibility:public"],
    deps = [
        "//common/base",
        "//third_party:abseil",
        "//third_party:eigen",
    ],
)

unit_test(
    name = "schedule_test",
    srcs = glob(["**/*_test.cc"]),
    deps = [
        ":schedule",
        "//common/testing:brute_force",
    ],
)

cc_binary(
    name = "checker_benchmark",
    srcs = ["checker_benchmark.cc"],
    deps = [
        ":schedule",
        "//third_party:benchmark",
    ],
)
