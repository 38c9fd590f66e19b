#!/usr/bin/env bash
# Usage: tools/bazel run //tools:new_experiment -- NAME
#
# Writes experiments/NAME: a BUILD file, a study with its words, and a README.
set -euo pipefail

fail() {
  echo "new_experiment: $*" >&2
  exit 2
}

usage="tools/bazel run //tools:new_experiment -- NAME"
[[ ${1:-} != --help && ${1:-} != -h ]] || { echo "Usage: $usage" && exit; }
[[ $# == 1 && -n ${BUILD_WORKSPACE_DIRECTORY:-} ]] || fail "give one name, as in: $usage"
name=$1
(LC_ALL=C && [[ $name =~ ^[a-z][a-z0-9_]{0,59}$ ]]) ||
  fail "$(printf %q "$name") can't be a name: use up to 60 lower-case letters, digits and underscores, and start with a letter"
case $name in
all | experiments | runs | studies | studies_joined | studies_objects | studies_test)
  fail "$name is a name that the build uses itself; choose another"
  ;;
esac

study=$(realpath "$STUDY_TEMPLATE")
cd "$BUILD_WORKSPACE_DIRECTORY"
folder=experiments/$name
[[ ! -e $folder && ! -L $folder ]] || fail "$folder is taken; choose another name"
[[ -e experiments/defs.bzl ]] && streamlab="" || streamlab=@streamlab

# It is written beside its place, and moved there whole.
{ mkdir -p experiments && draft=$(mktemp -d experiments/.draft.XXXXXX); } 2>/dev/null ||
  fail "can't write in $PWD/experiments"
trap 'rm -rf "$draft"' EXIT
mkdir -p "$draft/$name/studies"
for kind in cc toml; do
  cat "${study%.cc}.$kind" >"$draft/$name/studies/two_relus.$kind"
done
cat >"$draft/$name/BUILD" <<END
load("$streamlab//experiments:defs.bzl", "experiment")

experiment(name = "$name")
END
cat >"$draft/$name/README.md" <<END
# $name

Do two independent kernels finish sooner on two streams?

    tools/bazel run //$folder

## two_relus

Each half of \`count\` floats goes through a ReLU. \`serial\`, the baseline, has both on one stream,
and \`streams\` gives each its own.

## Reading the result

Small halves are limited by their launches and large ones by memory, and streams help with neither.

## Limits

The data stays on the device, and L2 is warm.
END
mv --no-target-directory "$draft/$name" "$folder"
echo "Wrote $folder. To check it for races, and to run it:
  tools/bazel test //$folder/...
  tools/bazel run //$folder"
