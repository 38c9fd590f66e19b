load("//common/testing:defs.bzl", "unit_test")

cc_library(
    name = "results",
    srcs = [
        "drift.cc",
        "json.cc",
        "parts.cc",
        "records.cc",
        "run.cc",
        "run_writer.cc",
        "serialize.cc",
        "statistics.cc",
    ],
    hdrs = [
        "drift.h",
        "json.h",
        "parts.h",
        "records.h",
        "run.h",
        "run_writer.h",
        "serialize.h",
        "statistics.h",
    ],
    visibility = ["//common:everyone"],
    deps = [
        "//common/base",
        "//third_party:abseil",
        "//third_party:json",
    ],
)

cc_library(
    name = "papers",
    srcs = ["papers.cc"],
    hdrs = ["papers.h"],
    data = ["//papers"],
    visibility = ["//common:everyone"],
    deps = [
        "//common/base",
        "//common/base:toml_table",
        "//third_party:abseil",
    ],
)

unit_test(
    name = "papers_test",
    deps = [":papers"],
)

unit_test(
    name = "results_test",
    srcs = glob(
        ["*_test.cc"],
        exclude = ["papers_test.cc"],
    ),
    deps = [":results"],
)
