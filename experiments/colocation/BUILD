load("//experiments:defs.bzl", "experiment")

experiment(
    name = "colocation",
    deps = [
        "//common/presentation",
        "//kernels:cudnn",
        "//kernels:small_cnn",
        "//kernels:training",
        "//third_party:abseil",
    ],
)
