load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "library")

# From a timeline to what limits it, and what each cure would gain. It needs no GPU.
library(
    name = "diagnosis",
    exclude = ["test_*"],
    visibility = ["//common:everyone"],
    deps = [
        "//common/results",
        "//common/timeline",
        "//third_party:abseil",
    ],
)

cc_library(
    name = "test_timeline",
    testonly = True,
    hdrs = ["test_timeline.h"],
    visibility = ["//common:everyone"],
    deps = ["//common/timeline"],
)

unit_test(
    name = "diagnosis_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":diagnosis",
        ":test_timeline",
    ],
)
