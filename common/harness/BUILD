load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "UNTIMED", "library")

# What a study includes.
library(
    name = "harness",
    files = [
        "define/*",
        "point",
        "preset",
        "study",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//common/base",
        "//common/results",
        "//common/schedule",
        "//common/workers",
        "//third_party:abseil",
    ],
)

# Floors that several experiments share.
library(
    name = "bus_floor",
    files = ["bus_floor"],
    visibility = ["//visibility:public"],
    deps = [":harness"],
)

# All that the runner knows of the harness. It has no CUDA.
library(
    name = "protocol",
    copts = UNTIMED,
    files = [
        "preset",
        "protocol/*",
    ],
    visibility = ["//common"],
    deps = [
        "//common/base",
        "//common/input",
        "//common/results",
        "//common/workers",
        "//third_party:abseil",
        "//third_party:json",
        "//third_party:re2",
    ],
)

library(
    name = "select",
    copts = UNTIMED,
    files = ["select/*"],
    visibility = ["//common"],
    deps = [
        ":harness",
        ":protocol",
        "//common/presentation",
    ],
)

library(
    name = "measure",
    files = ["measure/**/*"],
    visibility = ["//common:measuring"],
    deps = [
        ":select",
        "//common/cuda",
        "//common/trace",
    ],
)

library(
    name = "doctor",
    copts = UNTIMED,
    files = ["server/doctor"],
    deps = [
        "//common/cuda",
        "//common/cuda:loader",
        "//common/trace",
        "//common/workers",
    ],
)

# The main of each experiment's program.
library(
    name = "main",
    copts = UNTIMED,
    files = ["server/main"],
    visibility = ["//visibility:public"],
    deps = [
        ":doctor",
        ":measure",
    ],
)

unit_test(
    name = "harness_test",
    srcs = glob(["**/*_test.cc"]),
    deps = [
        ":doctor",
        ":measure",
    ],
)
