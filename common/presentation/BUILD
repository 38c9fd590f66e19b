load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "UNTIMED", "library")

library(
    name = "presentation",
    copts = UNTIMED,
    data = ["//papers"],
    visibility = ["//common:everyone"],
    deps = [
        "//common/base",
        "//common/input",
        "//common/results",
        "//third_party:abseil",
        "//third_party:re2",
    ],
)

unit_test(
    name = "presentation_test",
    srcs = glob(
        ["**/*_test.cc"],
        exclude = ["stored_files_test.cc"],
    ),
    deps = [":presentation"],
)

# A program of its own, since every study's file among a program's data is read.
unit_test(
    name = "stored_files_test",
    data = glob(["testdata/**"]),
    deps = [":presentation"],
)
