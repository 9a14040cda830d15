#!/usr/bin/env bash
# all.sh [TREE [STEP...]]: checks a build tree or an installed one on a GPU.
# The steps are executables, commands, accuracy and layers, and on request sanitizers.
# PYTHON names the Python with pytest.
set -euo pipefail
tests=$(dirname "$(dirname "$(realpath "$0")")")
tree=$(realpath "${1:-$tests/../build}")
steps=("${@:2}")
((${#steps[@]})) || steps=(executables commands accuracy layers)
bands=$tests/end_to_end/test_private_recipes.py
export TENON_COMMAND=$tree/bin/tenon TENON_REQUIRE_GPU=1 TENON_OFFLINE=1

pytest() {
  PYTHONPATH=$tests/gpu${PYTHONPATH:+:$PYTHONPATH} \
    "${PYTHON:-python3}" -B -m pytest -q -ra -p no:cacheprovider -p only_gpu "$@"
}

# executables [FILTER [WRAPPER...]]
executables() {
  local file status=0
  for file in "$tree"/tests/tenon_*_tests; do
    if [[ ! -x $file ]]; then
      echo "$tree has no test executables: cmake --install build --component tests adds them."
      return 1
    fi
    "${@:2}" "$file" --gtest_brief=1 --gtest_filter="${1:-*cuda*}" || status=1
  done
  return "$status"
}

sanitizers() {
  local test status=0 tool=(compute-sanitizer --error-exitcode 1 --require-cuda-init no --tool)
  # These launch the same few kernels thousands of times, which is too slow under racecheck.
  local repetitive=(Mechanism.{EachRow,MicroBatches,TheSeedFixes}'*cuda')
  executables '*cuda*' "${tool[@]}" memcheck || status=1
  executables "*cuda*-$(printf '%s:' "${repetitive[@]}")" "${tool[@]}" racecheck || status=1
  for test in "${repetitive[@]}"; do
    "${tool[@]}" racecheck --launch-count 300 "$tree/tests/tenon_training_tests" \
      --gtest_brief=1 --gtest_filter="$test" || status=1
  done
  return "$status"
}

commands() {
  local folder status=0
  # Each folder has its own conftest.py and helpers, so each gets its own run.
  for folder in "$tests"/*/conftest.py; do
    # 5: the folder has no test for a GPU.
    pytest "${folder%/*}" --ignore "$bands" || (($? == 5)) || status=1
  done
  return "$status"
}

accuracy() { pytest --no-skips "$bands"; }

layers() {
  "$TENON_COMMAND" bench layer-{group,instance,layer}-norm --device cuda \
    --max-time-ratio 3.0 --max-memory-ratio 1.6
}

for step in "${steps[@]}"; do
  [[ $step =~ ^(executables|commands|accuracy|layers|sanitizers)$ ]] ||
    { echo "There is no step '$step'." >&2 && exit 2; }
done
"$TENON_COMMAND" devices
"$TENON_COMMAND" train mnist --data sample --epochs 1 --device cuda

failed=()
for step in "${steps[@]}"; do
  start=$SECONDS
  echo "== $step"
  "$step" || failed+=("$step")
  echo "== $step took $((SECONDS - start)) s"
done
if ((${#failed[@]})); then
  printf 'Failed: %s\n' "${failed[@]}"
  exit 1
fi
echo "Passed: ${steps[*]}"
