load("//common/testing:defs.bzl", "unit_test")
load("//third_party/cuda:defs.bzl", "cuda_library")
load("//tools:library.bzl", "join_sources", "library")

ENGINE = [
    "arena.cc",
    "arena.h",
    "engine.cc",
    "engine.h",
    "link.h",
    "planner.cc",
    "planner.h",
    "prefetcher.h",
    "stager.cc",
    "stager.h",
]

library(
    name = "prefetch",
    files = [
        "cuda_link",
        "prefetcher",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":engine",
        "//common/cuda:machine",
        "//common/cuda:status",
    ],
)

# All but CUDA.
cc_library(
    name = "engine",
    srcs = join_sources(
        name = "engine",
        sources = [file for file in ENGINE if file.endswith(".cc")],
    ),
    hdrs = [file for file in ENGINE if file.endswith(".h")],
    visibility = [
        "//common/offload:__pkg__",
        "//python:__pkg__",
    ],
    deps = [
        "//common/base",
        "//third_party:abseil",
    ],
)

exports_files(
    ["test_link.h"],
    visibility = ["//python:__pkg__"],
)

cuda_library(
    name = "test_work",
    testonly = True,
    srcs = ["test_work.cu"],
    hdrs = ["test_work.h"],
)

unit_test(
    name = "planner_test",
    srcs = [
        "planner_test.cc",
        "test_script.h",
    ],
    deps = [
        ":engine",
        ":test_work",
        "//common/schedule",
    ],
)

ENGINE_TEST = [
    "engine_test.cc",
    "test_link.h",
    "test_script.h",
]

unit_test(
    name = "engine_test",
    srcs = ENGINE_TEST,
    deps = [
        ":engine",
        ":test_work",
    ],
)

# The same, with the engine compiled for ThreadSanitizer.
unit_test(
    name = "engine_tsan_test",
    srcs = ENGINE + ENGINE_TEST,
    copts = ["-fsanitize=thread"],
    linkopts = ["-fsanitize=thread"],
    tags = ["no_asan"],
    deps = [
        ":test_work",
        "//common/base",
    ],
)

unit_test(
    name = "allocation_test",
    srcs = [
        "allocation_test.cc",
        "test_link.h",
    ],
    tags = ["no_asan"],  # It replaces operator new.
    deps = [":engine"],
)

unit_test(
    name = "prefetcher_test",
    srcs = [
        "prefetcher_test.cc",
        "test_script.h",
    ],
    gpu = True,
    deps = [
        ":prefetch",
        ":test_work",
        "//common/cuda",
    ],
)
