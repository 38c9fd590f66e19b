"""Declares an experiment."""

load("//common/testing:defs.bzl", "unit_test")
load("//third_party/cuda:defs.bzl", "cuda_library")
load("//tools:library.bzl", "join_sources")

# .bazelrc leaves targets with this tag out of `run`, which takes only one.
_PART = "experiment_part"

def experiment(name, deps = [], tests = [], data = []):
    """An experiment: a program to run, and the tests of its studies.

    It defines NAME, which runs this experiment alone; NAME.studies, the program
    that a runner starts; and studies_test, which checks every schedule for races,
    evaluates it, and checks each study's words against its cases.

    It takes every source and test under studies/ and lib/, and
    every script under torch/. The .cc files of lib/ and of folders within
    studies/ are compiled as one.

    Args:
      name: The name of the directory.
      deps: Libraries beyond the harness, the kernels and //common/cuda.
      tests: More GoogleTest files, which go into studies_test.
      data: Files that the studies read.
    """
    if name != native.package_name().split("/")[-1]:
        fail("An experiment must have the name of its directory, not " + name)

    def find(*patterns):
        return native.glob(patterns, exclude = ["**/*_test.cc"], allow_empty = True)

    srcs = find("studies/*.cc", "studies/**/*.h", "studies/**/*.cu", "studies/**/*.cuh", "lib/*.h", "lib/*.cu", "lib/*.cuh")
    srcs += join_sources("studies", find("lib/*.cc", "studies/*/*.cc"), tags = [_PART])
    tests = tests + native.glob(["studies/**/*_test.cc", "lib/*_test.cc"], allow_empty = True)
    data = data + find("torch/*.py")

    # Apart from the studies, so that rewording compiles and links nothing.
    native.filegroup(
        name = name + ".words",
        srcs = find("studies/*.toml", "questions.toml"),
        tags = [_PART],
        visibility = [Label("//experiments:__pkg__")],
    )
    cuda_library(
        name = "studies",
        srcs = [src for src in srcs if not src.endswith(".h")],
        hdrs = [src for src in srcs if src.endswith(".h")],
        deps = deps + [
            library
            for library in [Label("//common/cuda"), Label("//common/harness"), Label("//kernels"), Label("//kernels:grid")]
            if library not in [native.package_relative_label(dep) for dep in deps]
        ],
        tags = [_PART],
        data = data,
        alwayslink = True,  # Nothing refers to a study: it registers itself.
    )
    native.cc_binary(
        name = name + ".studies",
        data = [name + ".words"],
        deps = [":studies", Label("//common/harness:main")],
        tags = [_PART],
        visibility = [Label("//experiments:__pkg__")],
    )
    native.cc_binary(
        name = name,
        data = [name + ".studies", Label("//analysis:recorded_runs")],
        deps = [Label("//tools:runner_main")],
        tags = ["manual"],
    )
    unit_test(
        name = "studies_test",
        srcs = tests,
        data = [name + ".words", Label("//experiments:questions.toml")],
        deps = [":studies", Label("//common/testing:study_tests")],
        tags = [_PART],
    )
