#!/bin/sh
# Runs a program of rounds.h for a range of seeds: run_seeds.sh MPIEXEC PROGRAM FIRST LAST
# Each seed has a job in which three of five ranks die, and one in which three ranks revoke.
mpiexec=$1 program=$2

# expect LINE ARGUMENT... runs a job, whose survivors must print that line.
expect() {
  line=$1
  shift
  output=$(timeout --verbose --kill-after=10 60 "$mpiexec" "$@" 2>&1)
  status=$?
  [ "$status" -eq 0 ] && echo "$output" | grep -qx "$line" && return
  printf 'mpiexec %s ended with status %s:\n%s\n' "$*" "$status" "$output"
  exit 1
}

for seed in $(seq "$3" "$4"); do
  expect "2 ranks finished" --survive -n 5 "$program" "$seed"
  # Revocation works whether or not the job survives failures.
  MPIXX_SURVIVE=$((seed / 3 % 2)) expect "3 ranks finished" -n 3 "$program" "$seed" revoke
done
