EXPERIMENTS = subpackages(include = ["*"])

exports_files([
    "cures.toml",
    "questions.toml",
])

# The runner of every experiment: `run //experiments/...` means this target.
cc_binary(
    name = "experiments",
    data = [
        "questions.toml",
        "//analysis:recorded_runs",
    ] + ["//experiments/%s:%s.studies" % (name, name) for name in EXPERIMENTS],
    visibility = ["//:__pkg__"],
    deps = ["//tools:runner_main"],
)

# All that the analysis knows of the experiments.
filegroup(
    name = "words",
    srcs = ["questions.toml"] + ["//experiments/%s:%s.words" % (name, name) for name in EXPERIMENTS],
    tags = ["experiment_part"],
    visibility = ["//analysis:__pkg__"],
)
