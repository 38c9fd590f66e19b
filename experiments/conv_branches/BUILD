load("//experiments:defs.bzl", "experiment")

experiment(
    name = "conv_branches",
    data = glob(["workloads/*.toml"]),
    deps = [
        "//common/input",
        "//common/plan",
        "//kernels:cudnn",
        "//third_party:json",
    ],
)
