load("//common/testing:defs.bzl", "unit_test")
load("//third_party/cuda:defs.bzl", "cuda_library")

# Each kernel, with the others that it calls.
KERNELS = {
    "branch_conv": [":conv2d_shape"],
    "conv2d": [
        ":branch_conv",
        ":conv2d_shape",
    ],
    "elementwise": [],
    "fan_out": [],
    "linear": [],
    "log_softmax": [],
    "max_pool": [],
    "spin": [],
}

# What experiments use: the basic kernels, ready to go into a schedule.
cc_library(
    name = "kernels",
    srcs = ["kernels.cc"],
    hdrs = ["kernels.h"],
    visibility = ["//visibility:public"],
    deps = [":" + name for name in KERNELS] + [
        "//common/schedule",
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

cc_library(
    name = "conv2d_shape",
    srcs = ["conv2d_reference.cc"],
    hdrs = ["conv2d.h"],
    deps = [
        "//common/base",
        "//third_party:cuda_headers",
        "//third_party:eigen",
    ],
)

[
    cuda_library(
        name = name,
        srcs = [name + ".cu"] + ([] if name == "conv2d" else [name + "_reference.cc"]) + (["chain_conv.cuh"] if name == "branch_conv" else []),
        hdrs = [name + ".h"],
        deps = deps + [
            ":grid",
            "//common/base",
            "//third_party:eigen",
        ],
    )
    for name, deps in KERNELS.items()
]

cc_library(
    name = "cublas_api",
    hdrs = [
        "vendor/cublas_api.h",
        "vendor/library.h",
    ],
    deps = ["//common/cuda:shared_library"],
)

# cuBLAS's matrix product. The library is loaded at run time.
cc_library(
    name = "matmul",
    srcs = [
        "vendor/matmul.cc",
        "vendor/matmul_reference.cc",
    ],
    hdrs = ["matmul.h"],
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
cuda_library(
    name = "cudnn",
    srcs = [
        "vendor/conv_plans.cc",
        "vendor/cudnn.cc",
        "vendor/cudnn_api.h",
        "vendor/cudnn_descriptor.h",
        "vendor/epilogue.cu",
        "vendor/epilogue.h",
        "vendor/linear_plans.cc",
        "vendor/plan.h",
        "vendor/planned_layer.cc",
        "vendor/planned_layer.h",
    ],
    hdrs = ["cudnn.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":cublas_api",
        ":grid",
        ":layer",
        ":matmul",
        "//common/base",
        "//common/cuda",
        "//common/cuda:shared_library",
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
        "training/host_step.cc",
        "training/host_step.h",
        "training/layout.cc",
        "training/layout.h",
        "training/reference.cc",
    ],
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
    srcs = glob(["**/*_test.cc"]),
    gpu = True,
    deps = [
        ":cudnn",
        ":kernel_testing",
        ":matmul",
        ":training",
        "//common/harness:internals",
        "//common/testing:planted_faults",
    ],
)
