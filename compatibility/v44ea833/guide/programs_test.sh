#!/usr/bin/env bash
# Programs written against the release still run, with its flags and exit statuses.
set -euxo pipefail

here=$(dirname "${BASH_SOURCE[0]}")
status() { "$@" >"$TEST_TMPDIR/printed" 2>&1 && echo 0 || echo $?; }

"$here/guide" --preset Smoke --seed=3 --trace=false --out "$TEST_TMPDIR/run"
[[ $(wc -l <"$TEST_TMPDIR/run/guide.jsonl") == 6 ]]
[[ $("$here/guide" --list --filter=polling count=1e3) == *"guide/doubling/polling count=1000" ]]
[[ $(status "$here/guide" count=0) == 2 ]]

analysis/analysis "$TEST_TMPDIR/run" --nofigures --out="$TEST_TMPDIR/report"
for words in "Is a C++ Presentation still shown?" "It holds 2.00 MB." "It runs at 1.00x."; do
  grep -qF "$words" "$TEST_TMPDIR/report/REPORT.md"
done

# Without a GPU it can only say so.
if [[ $(status "$here/prefetch") != 0 ]]; then
  [[ -z ${STREAMLAB_GPU_TESTS:-} ]]
  grep -qE 'cudaError(InsufficientDriver|NoDevice)' "$TEST_TMPDIR/printed"
fi
