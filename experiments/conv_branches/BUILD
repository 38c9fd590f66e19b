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

sh_test(
    name = "stored_files_test",
    srcs = ["workloads/stored_files_test.sh"],
    data = [":conv_branches"] + glob(["workloads/testdata/**"]),
    tags = [
        "experiment_part",
        "no_asan",
    ],
)
