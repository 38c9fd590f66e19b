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

exports_files(glob(["*.cc"]))
