load("//experiments:defs.bzl", "experiment")

# The code of docs/adding_an_experiment.md.
experiment(name = "guide")

exports_files(glob([
    "lib/*",
    "studies/*",
]))
