load("//common/testing:defs.bzl", "unit_test")

# What a study includes.
cc_library(
    name = "harness",
    srcs = [
        "point.cc",
        "study.cc",
    ],
    hdrs = [
        "point.h",
        "study.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":preset",
        "//common/base",
        "//common/results",
        "//common/schedule",
        "//common/workers",
        "//third_party:abseil",
    ],
)

cc_library(
    name = "preset",
    hdrs = ["preset.h"],
)

# Floors that several experiments share.
cc_library(
    name = "bus_floor",
    srcs = ["bus_floor.cc"],
    hdrs = ["bus_floor.h"],
    visibility = ["//visibility:public"],
    deps = [":harness"],
)

cc_library(
    name = "options",
    srcs = ["options.cc"],
    hdrs = ["options.h"],
    visibility = ["//common"],
    deps = [
        ":preset",
        "//common/base",
        "//third_party:abseil",
        "//third_party:re2",
    ],
)

cc_library(
    name = "internals",
    srcs = [
        "case_metrics.cc",
        "cooldown.cc",
        "demonstration.cc",
        "disturbance.cc",
        "doctor.cc",
        "expectation.cc",
        "inspect.cc",
        "measure.cc",
        "memory.cc",
        "plan.cc",
        "rerun.cc",
        "sampler.cc",
        "sweep.cc",
        "sweep.h",
        "trial.cc",
        "worker_trial.cc",
    ],
    hdrs = [
        "case_metrics.h",
        "cooldown.h",
        "demonstration.h",
        "disturbance.h",
        "doctor.h",
        "expectation.h",
        "inspect.h",
        "measure.h",
        "memory.h",
        "plan.h",
        "rerun.h",
        "sampler.h",
        "trial.h",
        "worker_trial.h",
    ],
    visibility = ["//common:common_and_kernels"],
    deps = [
        ":harness",
        ":options",
        "//common/base",
        "//common/cuda",
        "//common/cuda:shared_library",
        "//common/results",
        "//common/schedule",
        "//common/trace",
        "//common/workers",
        "//third_party:abseil",
        "//third_party:benchmark",
    ],
)

# The main of each experiment's program.
cc_library(
    name = "main",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [":internals"],
)

[
    unit_test(
        name = name + "_test",
        deps = [":internals"],
    )
    for name in [
        "cooldown",
        "disturbance",
        "doctor",
        "options",
        "plan",
    ]
]
