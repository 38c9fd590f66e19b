load("//common/testing:defs.bzl", "unit_test")
load("//third_party/cuda:defs.bzl", "cuda_library")
load("//tools:library.bzl", "join_sources", "library")

FOLDERS = [
    "conv",
    "dense",
    "pointwise",
    "synthetic",
]

# The launchers and the CPU references.
library(
    name = "basic",
    exclude = [
        "cudnn",
        "grid",
        "kernel_testing",
        "kernels",
        "layer",
        "matmul",
        "packing",
        "small_cnn",
        "timer",
    ],
    files = ["*"] + [folder + "/*" for folder in FOLDERS],
    deps = [
        ":grid",
        "//common/base",
        "//third_party:eigen",
    ],
)

# What experiments use: the basic kernels, ready to go into a schedule.
cc_library(
    name = "kernels",
    srcs = ["kernels.cc"],
    hdrs = ["kernels.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":basic",
        "//common/schedule",
        "//third_party:abseil",
    ],
)

# The forward pass of the network that several experiments serve.
cc_library(
    name = "small_cnn",
    srcs = ["small_cnn.cc"],
    hdrs = ["small_cnn.h"],
    visibility = ["//experiments:__subpackages__"],
    deps = [
        ":kernels",
        "//third_party:abseil",
    ],
)

# For .cu files, also those of experiments.
cc_library(
    name = "grid",
    textual_hdrs = [
        "grid.cuh",
        "timer.cuh",
    ],
    visibility = ["//visibility:public"],
    deps = ["//common/cuda:check"],
)

# The codec for bfloat16 weights. The wheel links it, so it uses no other kernel.
cc_library(
    name = "packing",
    srcs = [
        "packing/packing.cc",
        "packing/packing_reference.cc",
    ],
    hdrs = ["packing.h"],
    copts = ["-O3"],
    visibility = ["//python:__pkg__"],
    deps = [
        ":packing_kernel",
        "//common/base",
        "//common/cuda:status",
        "//third_party:abseil",
    ],
)

cuda_library(
    name = "packing_kernel",
    srcs = ["packing/unpack.cu"],
    hdrs = ["packing/format.h"],
)

cc_binary(
    name = "packing_benchmark",
    srcs = ["packing/packing_benchmark.cc"],
    deps = [
        ":packing",
        "//common/cuda",
        "//third_party:abseil",
        "//third_party:benchmark",
    ],
)

unit_test(
    name = "packing_test",
    srcs = ["packing/packing_test.cc"],
    gpu = True,
    deps = [
        ":packing",
        ":packing_kernel",
        "//common/base",
        "//common/cuda",
    ],
)

cc_library(
    name = "cublas_api",
    hdrs = [
        "vendor/cublas_api.h",
        "vendor/library.h",
    ],
    deps = ["//common/cuda:loader"],
)

# cuBLAS's matrix product. The library is loaded at run time.
library(
    name = "matmul",
    files = [
        "matmul",
        "vendor/matmul*",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":cublas_api",
        "//common/base",
        "//common/schedule",
        "//third_party:abseil",
        "//third_party:eigen",
    ],
)

# Layers of any shape and precision, by cuDNN and cuBLAS, loaded at run time.
library(
    name = "cudnn",
    exclude = [
        "vendor/cublas_api",
        "vendor/layer_reference",
        "vendor/library",
        "vendor/matmul*",
    ],
    files = [
        "cudnn",
        "vendor/*",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":cublas_api",
        ":grid",
        ":layer",
        ":matmul",
        "//common/base",
        "//common/cuda",
        "//common/cuda:loader",
        "//common/schedule",
        "//third_party:abseil",
    ],
)

cc_library(
    name = "layer",
    srcs = ["vendor/layer_reference.cc"],
    hdrs = ["layer.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//common/base",
        "//common/schedule",
        "//third_party:eigen",
    ],
)

# Forward, backward and SGD for a small CNN.
cuda_library(
    name = "training",
    srcs = [
        "training/backward.cu",
        "training/device.cuh",
        "training/forward.cu",
        "training/layout.h",
        "training/step.cu",
        "training/tf32.cuh",
        "training/tf32_backward.cu",
        "training/tf32_forward.cu",
        "training/training.cc",
    ],
    hdrs = ["training/training.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":grid",
        ":training_on_cpu",
        "//common/schedule",
        "//third_party:abseil",
    ],
)

cc_library(
    name = "training_on_cpu",
    srcs = [
        "training/cpu_trainer.cc",
        "training/host_step.h",
        "training/layout.h",
    ] + join_sources(
        name = "training_on_cpu",
        sources = [
            "training/host_step.cc",
            "training/layout.cc",
            "training/reference.cc",
        ],
    ),
    hdrs = [
        "training/cnn.h",
        "training/cpu_trainer.h",
    ],
    copts = [
        "-O3",
        "-ffp-contract=fast",
    ],
    deps = [
        "//common/base",
        "//third_party:abseil",
        "//third_party:cuda_headers",
        "//third_party:eigen",
    ],
)

cc_library(
    name = "kernel_testing",
    testonly = True,
    srcs = ["kernel_testing.cc"],
    hdrs = ["kernel_testing.h"],
    deps = [
        ":kernels",
        "//common/cuda",
        "//common/testing:support",
    ],
)

# One program, so that the bundle holds the kernels' code once for all tests.
unit_test(
    name = "kernels_test",
    srcs = glob(
        ["**/*_test.cc"],
        exclude = ["packing/*"],
    ),
    gpu = True,
    deps = [
        ":cudnn",
        ":kernel_testing",
        ":matmul",
        ":small_cnn",
        ":training",
        "//common/harness:measure",
        "//common/testing:planted_faults",
    ],
)
