load(":wheel.bzl", "wheel")

SOURCES = glob(
    ["streamlab/**/*.py"],
    exclude = ["**/*_test.py"],
) + ["streamlab/py.typed"]

cc_binary(
    name = "streamlab/bin/planner",
    srcs = ["planner/main.cc"],
    deps = [
        "//common/plan",
        "//third_party:json",
    ],
)

# For an experiment's data. It lacks the program that streamlab.diagnose runs.
filegroup(
    name = "package",
    srcs = SOURCES + [":streamlab/bin/planner"],
    visibility = ["//visibility:public"],
)

filegroup(
    name = "gpu_tests",
    testonly = True,
    srcs = glob(["streamlab/*_gpu_test.py"]),
    visibility = ["//:__pkg__"],
)

wheel(
    name = "wheel",
    srcs = SOURCES,
    out = "streamlab-0.1.0-py3-none-manylinux_2_28_x86_64.whl",
    programs = [
        ":streamlab/bin/planner",
        "//analysis:diagnose",
    ],
)
