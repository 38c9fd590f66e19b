#!/usr/bin/env bash
# tools/check_new_experiment goes on to build and run what is written.
set -euo pipefail

export BUILD_WORKSPACE_DIRECTORY=$TEST_TMPDIR/workspace STUDY_TEMPLATE=examples/guide/studies/two_relus.cc
mkdir -p "$BUILD_WORKSPACE_DIRECTORY"
listing() { find "$BUILD_WORKSPACE_DIRECTORY" -type f -exec cksum {} + -o -print | sort; }

tools/new_experiment.sh mine
made=$BUILD_WORKSPACE_DIRECTORY/experiments/mine
grep -q '^load("@streamlab//' "$made/BUILD"
(($(wc -l <"$made/studies/two_relus.cc") <= 50))
echo '// My work.' >>"$made/studies/two_relus.cc"

before=$(listing)
refuses() {
  local cause=$1 status=0 message
  shift
  message=$(tools/new_experiment.sh "$@" 2>&1) || status=$?
  [[ $status == 2 && $message == *"$cause"* && $message != *$'\n'* && $(listing) == "$before" ]] ||
    { echo "'$*' gave $status: $message" && exit 1; }
}
refuses taken mine
refuses "one name"
refuses "one name" two words
for name in "" Mine 2d ../up a/b "a b" a-b é $'a\nb' -x; do refuses "can't be a name" "$name"; done
for name in all experiments studies; do refuses "uses itself" "$name"; done
