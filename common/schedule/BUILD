load("//common/testing:defs.bzl", "unit_test")

cc_library(
    name = "schedule",
    srcs = [
        "checker.cc",
        "evaluator.cc",
        "happens_before.cc",
        "quick_proof.cc",
        "quick_proof.h",
        "schedule.cc",
        "values.cc",
    ],
    hdrs = [
        "checker.h",
        "evaluator.h",
        "happens_before.h",
        "schedule.h",
        "timing.h",
        "values.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//common/base",
        "//third_party:abseil",
        "//third_party:eigen",
    ],
)

unit_test(
    name = "checker_test",
    deps = [
        ":schedule",
        "//common/testing:brute_force",
    ],
)

[
    unit_test(
        name = name + "_test",
        deps = [":schedule"],
    )
    for name in [
        "evaluator",
        "schedule",
        "values",
    ]
]

cc_binary(
    name = "checker_benchmark",
    srcs = ["checker_benchmark.cc"],
    deps = [
        ":schedule",
        "//third_party:benchmark",
    ],
)
