load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "library")

# What a card and its host did, and a simulator of them. It needs no GPU.
library(
    name = "timeline",
    visibility = ["//common:everyone"],
    deps = ["//third_party:abseil"],
)

unit_test(
    name = "timeline_test",
    srcs = glob(["*_test.cc"]),
    deps = [":timeline"],
)
