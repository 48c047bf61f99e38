#!/usr/bin/env bash
# fuzz_test.sh FOLDER [RECORD_FLAG...] -- [FUZZ_FLAG...] -- PROGRAM [ARGUMENT...]
# Records one test into FOLDER, and fuzzes its traces. The status is the test's own if that failed, and else fuzz's.
set -u
shopt -s nullglob
rewarp=$(dirname "$0")/../../../bin/rewarp
folder=$1
shift
record_flags=()
while [[ $1 != -- ]]; do
  record_flags+=("$1")
  shift
done
shift
fuzz_flags=()
while [[ $1 != -- ]]; do
  fuzz_flags+=("$1")
  shift
done
shift

mkdir -p "$folder" || exit
# What an earlier run left would count as this one's.
rm -f "$folder"/*.rwt "$folder"/*.results "$folder"/*.json
"$rewarp" record -o "$folder/${folder##*/}.rwt" "${record_flags[@]}" -- "$@"
test_status=$?
traces=("$folder"/*.rwt)
if ((${#traces[@]} == 0)); then
  rmdir --ignore-fail-on-non-empty "$folder"
  exit "$test_status"
fi

"$rewarp" fuzz "${traces[@]}" --out "$folder" "${fuzz_flags[@]}"
fuzz_status=$?
if ((fuzz_status == 1)); then
  echo "rewarp: this test has findings. Its trace is in $folder"
elif ((fuzz_status == 4 && test_status == 0)); then
  echo "rewarp: this test passed, but was not checked to its end"
fi
exit $((test_status != 0 ? test_status : fuzz_status))
