load("//experiments:defs.bzl", "experiment")

experiment(
    name = "conv_branches",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["*_test.cc"],
    ),
    data = glob([
        "*.py",
        "workloads/*.toml",
    ]),
    tests = glob(["*_test.cc"]),
    deps = [
        "//common/base:toml_table",
        "//kernels:cudnn",
        "//third_party:json",
    ],
)
