"""Runs clang-tidy as actions of the build, so that it is cached. See tools/lint."""

load("@streamlab_toolchain//:paths.bzl", "GCC_HEADERS", "PREFIX")

# It reads the host code with gcc's own headers. nvcc's warnings, which are
# errors too, cover the .cu files.
_FLAGS = [
    "-fno-caret-diagnostics",
    "-std=c++20",
    "-nostdinc++",
    "-I.",
    "--sysroot=%s/x86_64-conda-linux-gnu/sysroot" % PREFIX,
] + ["-isystem" + folder for folder in [
    GCC_HEADERS,
    GCC_HEADERS + "/x86_64-conda-linux-gnu",
    PREFIX + "/include",
    PREFIX + "/include/eigen3",
    PREFIX + "/targets/x86_64-linux/include",
]]

# clang-tidy ignores #line, so awk gives a joined file's errors their own places.
_COMMAND = """
set -o pipefail
"${@:3}" | awk '
  NR == FNR {
    if (/^#line 1 /) { file = substr($3, 2, length($3) - 2); start = FNR }
    place[FNR] = file ":" (FNR - start)
    next
  }
  split($0, part, ":") > 2 && part[1] ~ /[.]joined[.]cc$/ { sub(/^[^:]*:[0-9]+/, place[part[2]]) }
  { print }' "$2" - && touch "$1"
"""

def _clang_tidy_impl(target, ctx):
    if CcInfo not in target:
        return []
    stamps = []
    for source in getattr(ctx.rule.files, "srcs", []):
        if source.extension != "cc":
            continue
        stamp = ctx.actions.declare_file("%s.tidy/%s" % (target.label.name, source.short_path))
        ctx.actions.run_shell(
            command = _COMMAND,
            arguments = [stamp.path, source.path, ctx.attr.program, "--quiet", "--config-file=" + ctx.file._config.path, source.path, "--"] + _FLAGS,
            inputs = depset([source, ctx.file._config], transitive = [target[CcInfo].compilation_context.headers]),
            outputs = [stamp],
            mnemonic = "ClangTidy",
            progress_message = "Running clang-tidy on " + source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {
        "program": attr.string(),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
    },
)
