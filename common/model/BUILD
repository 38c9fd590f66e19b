load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "UNTIMED", "library")

# The model of a copy and compute pipeline. It needs no GPU.
library(
    name = "model",
    copts = UNTIMED,
    exclude = ["test_*"],
    visibility = ["//common:everyone"],
    deps = [
        "//common/base",
        "//common/results",
        "//common/timeline",
        "//third_party:abseil",
        "//third_party:eigen",
    ],
)

cc_library(
    name = "test_calibration",
    testonly = True,
    hdrs = ["test_calibration.h"],
    visibility = ["//common:everyone"],
    deps = [":model"],
)

unit_test(
    name = "model_test",
    srcs = glob(["**/*_test.cc"]),
    deps = [
        ":test_calibration",
        "//common/presentation",
    ],
)
