load("//experiments:defs.bzl", "experiment")

experiment(
    name = "stream_overlap",
    deps = [
        "//common/diagnosis",
        "//common/harness:bus_floor",
        "//common/harness:measure",
        "//common/model",
        "//common/trace",
        "//kernels:matmul",
        "//third_party:eigen",
    ],
)
