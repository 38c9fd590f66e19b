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

# A program each, since the first leaves orphans that the second would count.
[unit_test(
    name = name + "_test",
    deps = [":workers"],
) for name in [
    "mps_daemon",
    "worker_pool",
]]
