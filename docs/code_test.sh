#!/usr/bin/env bash
# Every block of C++ in the manual is a stretch of an example that the build compiles.
set -euo pipefail

examples=$(cat examples/*.cc examples/guide/*/*)
count=0
# shellcheck disable=SC2016  # The backquotes are Markdown's.
while IFS= read -r -d '' block; do
  [[ $examples == *"$block"* ]] || { printf 'This is in no example:\n%s\n' "$block" && exit 1; }
  count=$((count + 1))
done < <(sed -n '/^```cpp$/,/^```$/{/^```cpp$/d; s/^```$/\x00/; p}' docs/*.md | sed -z 's/^\n//; s/\n$//' | head -z -n -1)
((count >= 4))
