load("//common/testing:defs.bzl", "unit_test")

cc_library(
    name = "results",
    srcs = [
        "json.cc",
        "parts.cc",
        "records.cc",
        "run.cc",
        "run_writer.cc",
        "serialize.cc",
        "statistics.cc",
    ],
    hdrs = [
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
    name = "records_test",
    deps = [":results"],
)

unit_test(
    name = "run_test",
    deps = [":results"],
)

unit_test(
    name = "statistics_test",
    deps = [":results"],
)

unit_test(
    name = "parts_test",
    deps = [":results"],
)
