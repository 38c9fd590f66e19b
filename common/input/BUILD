load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "UNTIMED")

# What people type. These compile apart, since each has a large library of its own.
cc_library(
    name = "input",
    srcs = [
        "command_line.cc",
        "toml_table.cc",
    ],
    hdrs = [
        "command_line.h",
        "toml_table.h",
    ],
    copts = UNTIMED,
    visibility = ["//common:everyone"],
    deps = [
        "//common/base",
        "//third_party:abseil",
        "//third_party:cli11",
        "//third_party:toml",
    ],
)

unit_test(
    name = "input_test",
    srcs = glob(["**/*_test.cc"]),
    deps = [":input"],
)
