# shellcheck shell=bash
# Runs the checks of .ci/run and scripts/release-check.sh.

source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

all_checks=()

# run_checks [NAME...]: calls check_NAME for each name, or for each of all_checks, and then exits.
# A failing check does not stop those after it.
run_checks() {
  local checks=("${@:-${all_checks[@]}}") check start verdict summary=() status=0
  for check in "${checks[@]}"; do
    declare -F "check_$check" >/dev/null || die "there is no check $check, only ${all_checks[*]}"
  done

  install_for_tests
  install_packages lint
  # A missing driver or oracle fails its test, instead of skipping it.
  export CI=true

  for check in "${checks[@]}"; do
    say "Check: $check"
    start=$SECONDS
    verdict=passed
    # In the condition of an `if` or `||`, the check itself would run with `set -e` off.
    set +e
    (
      set -e
      "check_$check"
    )
    # shellcheck disable=SC2181
    (($? == 0)) || verdict=FAILED status=1
    set -e
    summary+=("$(printf '%-8s %s in %d s' "$check" "$verdict" $((SECONDS - start)))")
  done

  say "Summary"
  printf '%s\n' "${summary[@]}"
  exit $status
}
