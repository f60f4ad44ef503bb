#!/bin/sh
# Runs one multi-rank test: run_ranks.sh SECONDS MPIEXEC ARGUMENT...
# Catch2 would have every rank write the one report file at once.
unset XML_OUTPUT_FILE BAZEL_TEST
exec timeout --verbose --kill-after=10 "$@"
