load("//experiments:defs.bzl", "experiment")

experiment(
    name = "whole_networks",
    data = [
        "torch/zoo.toml",
        "//python:package",
    ],
    deps = [
        "//common/input",
        "//third_party:abseil",
    ],
)
