"""Packs the runner, diagnose and the GPU tests for a machine with no toolchain."""

def _bundle_impl(ctx):
    programs = [ctx.executable.runner, ctx.executable.diagnose]
    runfiles = ctx.attr.runner[DefaultInfo].default_runfiles.merge(ctx.attr.diagnose[DefaultInfo].default_runfiles)
    data = [file for file in runfiles.files.to_list() if file not in programs]
    placed = zip(programs, ["run", "diagnose"]) + [(ctx.file._test_runner, "test"), (ctx.file._slurm_job, "array.sbatch")]
    placed += [(file, "files/" + file.short_path.removeprefix("../")) for file in data]
    placed += [(test, "tests/" + test.basename) for test in ctx.files.tests]

    arguments = ctx.actions.args()
    arguments.add_all([ctx.file._patchelf, ctx.outputs.out])
    for file, place in placed:
        arguments.add_all([file, place])
    ctx.actions.run(
        executable = ctx.file._pack,
        arguments = [arguments],
        inputs = [file for file, _ in placed] + [ctx.file._patchelf],
        outputs = [ctx.outputs.out],
        use_default_shell_env = True,
        mnemonic = "Bundle",
    )

bundle = rule(
    implementation = _bundle_impl,
    attrs = {
        "diagnose": attr.label(executable = True, cfg = "target", mandatory = True),
        "out": attr.output(mandatory = True),
        "runner": attr.label(executable = True, cfg = "target", mandatory = True),
        "tests": attr.label_list(),
        "_pack": attr.label(default = ":pack_bundle", allow_single_file = True),
        "_patchelf": attr.label(default = "//third_party:patchelf", allow_single_file = True),
        "_slurm_job": attr.label(default = ":array.sbatch", allow_single_file = True),
        "_test_runner": attr.label(default = ":bundle_test_runner", allow_single_file = True),
    },
)
