load("//experiments:defs.bzl", "experiment")

# The code of docs/adding_an_experiment.md and docs/harness.md.
experiment(name = "guide")

exports_files(glob(["studies/two_relus.*"]))

filegroup(
    name = "sources",
    srcs = glob([
        "lib/*",
        "studies/*",
        "torch/*",
    ]),
    visibility = ["//docs:__pkg__"],
)
