load("//experiments:defs.bzl", "experiment")

experiment(
    name = "guide",
    srcs = [
        "doubling.cc",
        "presented.cc",
        "twice.cu",
        "twice.h",
        "two_relus.cc",
    ],
)

cc_binary(
    name = "prefetch",
    srcs = ["prefetch.cc"],
    deps = [
        "//common/prefetch",
        "//kernels",
    ],
)

sh_test(
    name = "programs_test",
    srcs = ["programs_test.sh"],
    data = [
        ":guide",
        ":prefetch",
        "//analysis",
    ],
    tags = ["no_asan"],
)
