load("//tools:bundle.bzl", "bundle")

exports_files([
    ".clang-tidy",
    "README.md",
])

# bazel-bin/streamlab.tar.gz: everything that a GPU node needs.
bundle(
    name = "bundle",
    testonly = True,
    out = "streamlab.tar.gz",
    diagnose = "//analysis:diagnose",
    files = [
        "//examples:jobs",
        "//python:gpu_tests",
    ],
    runner = "//experiments",
    tests = [
        "//common/cuda:cuda_test",
        "//common/prefetch:prefetcher_test",
        "//common/trace:trace_test",
        "//kernels:kernels_test",
        "//kernels:packing_test",
    ],
)
