#!/usr/bin/env bash
# The workload files of each release still open, and their layers have the shapes in
# the NAME.shapes beside them. Don't change those files to suit a later change.
set -euxo pipefail

for workload in experiments/conv_branches/workloads/testdata/*/*.toml; do
  experiments/conv_branches/conv_branches --workload="$workload" --explain >"$TEST_TMPDIR/explained"
  grep -oE '[0-9]+(x[0-9]+){2,3}' "$TEST_TMPDIR/explained" | diff "${workload%.toml}.shapes" -
done
