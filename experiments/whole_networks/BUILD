load("//experiments:defs.bzl", "experiment")

experiment(
    name = "whole_networks",
    data = ["//python:package"],
    deps = ["//third_party:abseil"],
)
