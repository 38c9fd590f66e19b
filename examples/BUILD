cc_binary(
    name = "prefetch",
    srcs = ["prefetch.cc"],
    deps = [
        "//common/prefetch",
        "//kernels",
    ],
)

cc_binary(
    name = "parallelize",
    srcs = ["parallelize.cc"],
    deps = [
        "//common/plan",
        "//kernels",
    ],
)

filegroup(
    name = "jobs",
    srcs = glob(["jobs/*.py"]),
    visibility = ["//:__pkg__"],
)

exports_files(glob(["*.cc"]) + ["training/train.py"])
