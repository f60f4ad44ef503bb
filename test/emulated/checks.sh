# shellcheck shell=bash
# Runs and counts the tests of a script inside the emulated machine. The script's folder holds the
# programs and an installed tree.
here=$(dirname "$0")
passed=0 failed=0
export MPIXX_SPIN_MICROSECONDS=0 # The kernel needs the cores for its servers and for Soft-RoCE.

# check TITLE RANKS PROGRAM ARGUMENT...
check() {
  local began=$SECONDS
  if "$here/bin/mpiexec" --timeout 240 -n "$2" "$here/$3" "${@:4}"; then
    passed=$((passed + 1))
    echo "passed: $1 ($((SECONDS - began)) s)"
  else
    failed=$((failed + 1))
    echo "FAILED: $1"
  fi
}

conclude() {
  echo "$passed passed, $failed failed"
  [[ $failed == 0 ]]
}
