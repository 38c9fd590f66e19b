load("//common/testing:defs.bzl", "unit_test")
load("//tools:library.bzl", "library")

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
    srcs = ["commands/report/main.cc"],
    data = [
        ":recorded_runs",
        "//examples/answers",
        "//experiments:words",
    ],
    deps = [":commands"],
)

cc_binary(
    name = "compare",
    srcs = ["commands/compare/main.cc"],
    deps = [":commands"],
)

cc_binary(
    name = "advise",
    srcs = ["commands/advise/main.cc"],
    data = [":recorded_runs"],
    deps = [":commands"],
)

cc_binary(
    name = "diagnose",
    srcs = ["commands/diagnose/main.cc"],
    data = ["//experiments:cures.toml"],
    visibility = [
        "//:__pkg__",
        "//python:__pkg__",
    ],
    deps = [":diagnose_command"],
)

# A library for each folder. Each uses only those above it.
library(
    name = "formats",
    files = ["formats/*"],
    deps = [
        "//common/base",
        "//third_party:abseil",
        "//third_party:re2",
    ],
)

library(
    name = "traces",
    exclude = ["traces/test_*"],
    files = ["traces/*"],
    deps = [
        "//common/base",
        "//common/timeline",
        "//third_party:simdjson",
        "//third_party:sqlite",
        "//third_party:zlib",
    ],
)

library(
    name = "input",
    files = ["input/*"],
    deps = [
        ":traces",
        "//common/results",
        "//third_party:re2",
    ],
)

library(
    name = "judge",
    exclude = ["judge/test_runs"],
    files = ["judge/*"],
    deps = [
        ":formats",
        ":input",
        "//common/diagnosis",
        "//common/presentation",
    ],
)

library(
    name = "text",
    files = ["text/*"],
    deps = [":judge"],
)

library(
    name = "tables",
    files = ["tables/*"],
    deps = [":text"],
)

library(
    name = "terminal",
    files = ["terminal/*"],
    visibility = ["//tools:__pkg__"],
    deps = [":tables"],
)

library(
    name = "figures",
    data = [
        "figures/draw.py",
        "//third_party:python",
    ],
    files = ["figures/*"],
    deps = [":text"],
)

library(
    name = "command",
    files = [
        "commands/advise/amounts",
        "commands/command",
    ],
    deps = [
        ":formats",
        ":input",
        "//common/input",
        "//common/timeline",
    ],
)

library(
    name = "commands",
    exclude = [
        "**/main",
        "**/*_benchmark",
        "commands/advise/amounts",
        "commands/diagnose/*",
    ],
    files = ["commands/*/*"],
    deps = [
        ":command",
        ":figures",
        ":tables",
        "//common/model",
    ],
)

library(
    name = "diagnose_command",
    exclude = [
        "**/main",
        "**/*_benchmark",
    ],
    files = ["commands/diagnose/*"],
    deps = [
        ":command",
        "//common/diagnosis",
        "//third_party:re2",
    ],
)

cc_binary(
    name = "report_benchmark",
    srcs = ["commands/report/report_benchmark.cc"],
    deps = [
        ":commands",
        "//third_party:benchmark",
    ],
)

cc_binary(
    name = "diagnose_benchmark",
    srcs = ["commands/diagnose/diagnose_benchmark.cc"],
    data = [":diagnose"],
    deps = [
        "//common/base",
        "//third_party:abseil",
        "//third_party:benchmark",
    ],
)

unit_test(
    name = "traces_test",
    srcs = glob([
        "commands/diagnose/*_test.cc",
        "traces/*_test.cc",
    ]) + ["traces/test_trace.h"],
    data = [
        "//experiments:cures.toml",
        "//experiments:words",
    ],
    deps = [
        ":commands",
        ":diagnose_command",
    ],
)

unit_test(
    name = "analysis_test",
    srcs = glob(
        ["**/*_test.cc"],
        exclude = [
            "**/recorded_report_test.cc",
            "**/stored_runs_test.cc",
            "commands/diagnose/*",
            "traces/*",
        ],
    ) + ["judge/test_runs.h"],
    data = ["//experiments:questions.toml"],
    deps = [
        ":commands",
        ":terminal",
        "//common/model:test_calibration",
    ],
)

unit_test(
    name = "stored_runs_test",
    srcs = ["commands/report/stored_runs_test.cc"],
    data = [
        ":recorded_runs",
        "//common/results:stored_runs",
        "//examples/answers",
        "//experiments:words",
    ],
    deps = [":commands"],
)

unit_test(
    name = "recorded_report_test",
    srcs = ["commands/report/recorded_report_test.cc"],
    data = [
        ":recorded_runs",
        "//:README.md",
        "//examples/answers",
        "//experiments:words",
    ] + glob(
        ["report/**"],
        allow_empty = True,
        exclude = [
            "**/*.html",
            "**/*.pdf",
            "**/*.tex",
        ],
    ),
    deps = [
        ":commands",
        ":terminal",
        "//third_party:re2",
    ],
)
