#!/usr/bin/env bash
# Every block of C++ in the manual is a stretch of an example that the build compiles.
# In the guide, it is a whole file.
set -euo pipefail

# shellcheck disable=SC2016  # The backquotes are Markdown's.
blocks() { sed -n '/^```cpp$/,/^```$/{/^```cpp$/d; s/^```$/\x00/; p}' "$@" | sed -z 's/^\n//; s/\n$//' | head -z -n -1; }

# Usage: check EDGE PAGE...  A block must lie between two EDGEs in the examples.
check() {
  local edge=$1 count=0 block examples='\f' file
  shift
  for file in examples/*.cc examples/guide/*/*; do examples+="$(<"$file")\f"; done
  while IFS= read -r -d '' block; do
    [[ $examples == *"$edge$block$edge"* ]] || { printf 'This is in no example:\n%s\n' "$block" && exit 1; }
    count=$((count + 1))
  done < <(blocks "$@")
  ((count >= 4))
}

check '' docs/*.md
check '\f' docs/adding_an_experiment.md docs/harness.md

# The training loop is the end of its example, on both pages that show it.
for start in 'model.cuda()':docs/pytorch.md 'first_epoch = 0':docs/loading.md; do
  # shellcheck disable=SC2016  # The backquotes are Markdown's.
  diff <(sed -n "/^${start%:*}\$/,"'/^```$/p' "${start#*:}" | head -n -1) \
    <(sed -n "/^${start%:*}\$/,\$p" examples/training/train.py)
done

# shellcheck disable=SC2016  # The backquotes are Markdown's.
sed -n '/^"""The guide/,/^```$/p' docs/adding_an_experiment.md | head -n -1 | diff - examples/guide/torch/torch_peer.py
