"""Packs the Python package with its C++ programs and their libraries."""

load("//tools:bundle.bzl", "PACK_ATTRS", "data_files", "pack")

def _wheel_impl(ctx):
    placed = [(file, file.short_path.split("python/streamlab/")[-1]) for file in ctx.files.srcs]
    placed += [(file, "bin/" + file.basename) for file in ctx.files.programs]
    placed += data_files(ctx.attr.programs, "bin/files/")
    archive = ctx.actions.declare_file(ctx.label.name + ".tar.gz")
    pack(ctx, placed, archive)
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = [ctx.file._make_wheel.path, archive.path, ctx.file.readme.path, ctx.outputs.out.path],
        inputs = [ctx.file._make_wheel, archive, ctx.file.readme],
        outputs = [ctx.outputs.out],
        mnemonic = "Wheel",
    )

wheel = rule(
    implementation = _wheel_impl,
    attrs = PACK_ATTRS | {
        "out": attr.output(mandatory = True, doc = "Its name gives the version and the tags."),
        "programs": attr.label_list(),
        "readme": attr.label(allow_single_file = True, doc = "The package's description."),
        "srcs": attr.label_list(allow_files = True),
        "_make_wheel": attr.label(default = ":packaging/make_wheel.py", allow_single_file = True),
        "_python": attr.label(default = "//third_party:python", allow_single_file = True),
    },
)
