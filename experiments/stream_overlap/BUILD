load("//experiments:defs.bzl", "experiment")

experiment(
    name = "stream_overlap",
    deps = [
        "//common/harness:bus_floor",
        "//common/model",
        "//kernels:matmul",
        "//third_party:eigen",
    ],
)
