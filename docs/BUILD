sh_test(
    name = "code_test",
    size = "small",
    srcs = ["code_test.sh"],
    data = glob(["*.md"]) + [
        "//examples:parallelize.cc",
        "//examples:prefetch.cc",
        "//examples:training/train.py",
        "//examples/guide:sources",
    ],
)
