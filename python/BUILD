load("//common/testing:defs.bzl", "unit_test")
load(":version.bzl", "VERSION")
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

cc_library(
    name = "handoff",
    srcs = ["prefetcher/handoff.cc"],
    hdrs = ["prefetcher/handoff.h"],
    deps = ["//common/prefetch:engine"],
)

unit_test(
    name = "handoff_test",
    srcs = [
        "prefetcher/handoff_test.cc",
        "//common/prefetch:test_link.h",
    ],
    deps = [":handoff"],
)

# The process has loaded PyTorch's libstdc++, which may be older than ours. So
# ours is linked in, and hidden with everything but the C functions.
LIBRARY_OPTIONS = [
    "-l:libstdc++.a",
    "-Wl,--version-script=$(location exports.lds)",
]

cc_binary(
    name = "streamlab/bin/libprefetcher.so",
    srcs = [
        "prefetcher/binding.cc",
        "prefetcher/message.h",
    ] + glob(["offload/*.cc"]),
    additional_linker_inputs = ["exports.lds"],
    linkopts = LIBRARY_OPTIONS,
    linkshared = True,
    deps = [
        ":handoff",
        "//common/offload",
        "//common/prefetch",
        "//kernels:packing",
        "//third_party:json",
    ],
)

cc_binary(
    name = "streamlab/bin/libchecks.so",
    srcs = [
        "guard/access_filter.cc",
        "guard/checks.cc",
        "guard/generator_lock.cc",
    ],
    additional_linker_inputs = ["exports.lds"],
    linkopts = LIBRARY_OPTIONS,
    linkshared = True,
)

cc_library(
    name = "script_checker",
    srcs = [
        "check/byte_ranges.cc",
        "check/script_checker.cc",
    ],
    hdrs = [
        "check/byte_ranges.h",
        "check/script_checker.h",
    ],
    deps = ["//common/schedule"],
)

unit_test(
    name = "script_checker_test",
    srcs = glob(["check/*_test.cc"]),
    deps = [
        ":script_checker",
        "//common/testing:brute_force",
    ],
)

cc_binary(
    name = "streamlab/bin/libscript_checker.so",
    srcs = [
        "check/binding.cc",
        "check/trace_guard.cc",
    ],
    additional_linker_inputs = ["exports.lds"],
    linkopts = LIBRARY_OPTIONS,
    linkshared = True,
    deps = [":script_checker"],
)

NATIVE = [
    ":streamlab/bin/libscript_checker.so",
    ":streamlab/bin/libchecks.so",
    ":streamlab/bin/libprefetcher.so",
    ":streamlab/bin/planner",
]

# For an experiment's data. It lacks the program that streamlab.diagnose runs.
filegroup(
    name = "package",
    srcs = SOURCES + NATIVE,
    visibility = ["//visibility:public"],
)

filegroup(
    name = "gpu_tests",
    testonly = True,
    srcs = glob([
        "streamlab/*_gpu_test.py",
        "streamlab/_observer/*_test.py",
    ]) + [
        "streamlab/check_test.py",
        "streamlab/check_threads_test.py",
        "streamlab/offload_test.py",
    ],
    visibility = ["//:__pkg__"],
)

wheel(
    name = "wheel",
    srcs = SOURCES,
    out = "streamlab-%s-py3-none-manylinux_2_28_x86_64.whl" % VERSION,
    programs = NATIVE + ["//analysis:diagnose"],
    readme = "//:README.md",
)
