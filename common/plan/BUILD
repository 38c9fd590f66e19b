load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "library")

# Puts a serial program on streams, and proves the result. It needs no GPU.
library(
    name = "plan",
    exclude = ["*_benchmark"],
    visibility = ["//visibility:public"],
    deps = [
        "//common/base",
        "//common/schedule",
        "//common/timeline",
        "//third_party:abseil",
    ],
)

unit_test(
    name = "plan_test",
    srcs = glob(["*_test.cc"]),
    deps = [":plan"],
)

cc_binary(
    name = "planner_benchmark",
    srcs = ["planner_benchmark.cc"],
    deps = [
        ":plan",
        "//third_party:benchmark",
    ],
)
