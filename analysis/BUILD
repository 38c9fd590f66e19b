load("//common/testing:defs.bzl", "unit_test")

filegroup(
    name = "recorded_runs",
    srcs = glob(
        ["results/**"],
        allow_empty = True,
        exclude = ["**/*.trace.json"],  # Large, and for Perfetto alone.
    ),
    visibility = ["//visibility:public"],
)

cc_binary(
    name = "analysis",
    srcs = ["report_main.cc"],
    data = [":recorded_runs"],
    deps = [":commands"],
)

cc_binary(
    name = "compare",
    srcs = ["compare_main.cc"],
    deps = [":commands"],
)

cc_binary(
    name = "advise",
    srcs = ["advise_main.cc"],
    data = [":recorded_runs"],
    deps = [":commands"],
)

cc_library(
    name = "advice",
    srcs = [
        "advice.cc",
        "amounts.cc",
    ],
    hdrs = [
        "advice.h",
        "amounts.h",
    ],
    deps = [
        ":study",
        "//common/base",
        "//common/model",
        "//third_party:abseil",
        "//third_party:re2",
    ],
)

# What the numbers say.
cc_library(
    name = "study",
    srcs = [
        "limit.cc",
        "selector.cc",
        "sentences.cc",
        "study.cc",
        "units.cc",
    ],
    hdrs = [
        "limit.h",
        "selector.h",
        "sentences.h",
        "study.h",
        "units.h",
    ],
    deps = [
        ":formats",
        "//common/base",
        "//common/results",
        "//third_party:abseil",
    ],
)

cc_library(
    name = "inputs",
    srcs = [
        "benchmark_json.cc",
        "benchmark_json.h",
        "google_benchmark.cc",
        "inputs.cc",
    ],
    hdrs = [
        "google_benchmark.h",
        "inputs.h",
    ],
    deps = [
        ":study",
        "//common/base",
        "//common/results",
        "//third_party:abseil",
        "//third_party:re2",
    ],
)

# File formats, which know nothing of studies.
cc_library(
    name = "formats",
    srcs = [
        "document.cc",
        "escape.cc",
        "publish.cc",
        "table.cc",
    ],
    hdrs = [
        "document.h",
        "escape.h",
        "publish.h",
        "table.h",
    ],
    deps = [
        "//common/base",
        "//third_party:abseil",
    ],
)

cc_library(
    name = "tables",
    srcs = [
        "checks.cc",
        "claims.cc",
        "study_tables.cc",
    ],
    hdrs = [
        "checks.h",
        "claims.h",
        "study_tables.h",
    ],
    deps = [
        ":formats",
        ":study",
        "//common/base",
        "//common/results:papers",
        "//third_party:abseil",
    ],
)

cc_library(
    name = "figures",
    srcs = [
        "curves.cc",
        "drawing.cc",
        "figure_plan.cc",
        "palette.cc",
        "panels.cc",
        "timelines.cc",
    ],
    hdrs = [
        "curves.h",
        "drawing.h",
        "figure.h",
        "figure_plan.h",
        "palette.h",
        "panels.h",
        "timelines.h",
    ],
    data = [
        "draw.py",
        "//third_party:python",
    ],
    deps = [
        ":formats",
        ":study",
        "//common/base",
        "//common/results",
        "//third_party:abseil",
    ],
)

cc_library(
    name = "commands",
    srcs = [
        "commands.cc",
        "comparison.cc",
        "noise.cc",
        "noise.h",
        "report.cc",
    ],
    hdrs = [
        "commands.h",
        "comparison.h",
        "report.h",
    ],
    deps = [
        ":advice",
        ":figures",
        ":formats",
        ":inputs",
        ":study",
        ":tables",
        "//common/base",
        "//common/results:papers",
        "//third_party:abseil",
    ],
)

cc_binary(
    name = "report_benchmark",
    srcs = ["report_benchmark.cc"],
    deps = [
        ":commands",
        ":formats",
        "//common/results",
        "//third_party:abseil",
        "//third_party:benchmark",
    ],
)

cc_library(
    name = "test_runs",
    testonly = True,
    hdrs = ["test_runs.h"],
    deps = [
        ":study",
        "//common/results",
    ],
)

[
    unit_test(
        name = name + "_test",
        deps = [
            library,
            ":test_runs",
        ] + (["//common/model:test_calibration"] if name in ("advice", "commands") else []),
    )
    for name, library in {
        "advice": ":advice",
        "claims": ":tables",
        "amounts": ":advice",
        "checks": ":tables",
        "commands": ":commands",
        "comparison": ":commands",
        "escape": ":formats",
        "figure_plan": ":figures",
        "google_benchmark": ":inputs",
        "limit": ":study",
        "publish": ":formats",
        "sentences": ":study",
        "study": ":study",
        "study_tables": ":tables",
    }.items()
]

unit_test(
    name = "recorded_report_test",
    data = [
        ":recorded_runs",
        "//:README.md",
    ] + glob(
        ["report/**"],
        allow_empty = True,
    ),
    deps = [
        ":commands",
        ":inputs",
        "//common/base",
    ],
)
