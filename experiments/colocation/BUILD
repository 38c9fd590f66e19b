load("//experiments:defs.bzl", "experiment")

experiment(
    name = "colocation",
    data = ["//python:package"],
    deps = [
        "//common/presentation",
        "//kernels:cudnn",
        "//kernels:small_cnn",
        "//kernels:training",
        "//third_party:abseil",
    ],
)
