#!/usr/bin/env bash
# Files stored with the release still open whole, and mean what they did.
set -euxo pipefail

here=$(dirname "${BASH_SOURCE[0]}")

# medians/ has the first columns of the tables that the release made of this run.
analysis/analysis "$here/run" --nofigures --out="$TEST_TMPDIR/report" 2>"$TEST_TMPDIR/warnings"
[[ ! -s $TEST_TMPDIR/warnings ]]
for table in "$here"/medians/*.csv; do
  columns=$(head -n 1 "$table" | tr , '\n' | wc -l)
  cut -d, -f "1-$columns" "$TEST_TMPDIR/report/tables/${table##*/}" | diff "$table" -
done

# The analysis read papers/ here as well as the project's own.
(($(grep -c '^gray: ' "$TEST_TMPDIR/report/REPORT.md") == 2))

for workload in "$here"/workloads/*.toml; do
  experiments/experiments --workload="$workload" --explain >"$TEST_TMPDIR/explained"
  grep -oE '[0-9]+x[0-9]+x[0-9]+x[0-9]+' "$TEST_TMPDIR/explained" | diff "${workload%.toml}.shapes" -
done
