"""The project's kind of library."""

load("//third_party/cuda:defs.bzl", "cuda_library")

# For code that never runs inside a clock, and compiles a quarter sooner so.
UNTIMED = ["-O1"]

def join_sources(name, sources, **kwargs):
    """Joins .cc files into one, since parsing their common headers is most of a build.

    Errors and std::source_location still name each file and its own lines.

    Args:
      name: What the joined file is named after.
      sources: The files. Their private names must differ.
      **kwargs: Passed to the genrule.

    Returns:
      The sources to compile in their place.
    """
    if len(sources) < 2:
        return sources
    native.genrule(
        name = name + "_joined",
        srcs = sources,
        outs = [name + ".joined.cc"],
        cmd = """for file in $(SRCS); do echo "#line 1 \\"$$file\\""; cat "$$file"; done >$@""",
        visibility = ["//visibility:private"],
        **kwargs
    )
    return [name + ".joined.cc"]

def library(name, files = ["*"], exclude = [], **kwargs):
    """A library of every source and header that matches, less the tests.

    Args:
      name: The library's name.
      files: Glob patterns, without extensions.
      exclude: Patterns to leave out, likewise.
      **kwargs: Passed to cc_library.
    """

    def find(extension):
        return native.glob(
            [pattern + extension for pattern in files],
            exclude = [pattern + extension for pattern in exclude + ["**/*_test"]],
            allow_empty = True,
        )

    device = find(".cu") + find(".cuh")
    (cuda_library if device else native.cc_library)(
        name = name,
        srcs = join_sources(name, find(".cc")) + device,
        hdrs = find(".h"),
        **kwargs
    )
