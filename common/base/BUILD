load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "library")

library(
    name = "base",
    visibility = ["//common:everyone"],
    deps = [
        "//third_party:abseil",
        "//third_party:iconv",
    ],
)

unit_test(
    name = "base_test",
    srcs = glob(["**/*_test.cc"]),
    deps = [":base"],
)
