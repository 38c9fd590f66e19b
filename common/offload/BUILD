load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "library")

# Plans which weights of a model stay on the card, and when the others are
# uploaded. It needs no GPU.
library(
    name = "offload",
    exclude = ["test_*"],
    visibility = ["//python:__pkg__"],
    deps = [
        "//common/base",
        "//common/prefetch:engine",
        "//common/schedule",
        "//common/timeline",
        "//third_party:abseil",
    ],
)

unit_test(
    name = "offload_test",
    srcs = glob(["*_test.cc"]) + ["test_problems.h"],
    deps = [":offload"],
)
