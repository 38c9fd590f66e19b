load("//experiments:defs.bzl", "experiment")

experiment(
    name = "threads_vs_processes",
    data = ["//python:package"],
    deps = [
        "//common/cuda:status",
        "//kernels:small_cnn",
        "//kernels:training",
        "//third_party:abseil",
        "//third_party:json",
    ],
)
