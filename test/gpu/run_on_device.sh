#!/bin/sh
# Builds the matrix and the benchmark against an installed tree, and runs them on this machine's GPU.
set -eu
if [ $# != 1 ]; then
  echo "Usage: [CUDA_HOME=/usr/local/cuda] $0 PREFIX" >&2
  exit 2
fi
bin=$1/bin
root=$(dirname "$0")/../..
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for program in matrix benchmark; do
  "$bin/mpicxx" -std=c++20 -O1 -I"$root" -isystem "${CUDA_HOME:-/usr/local/cuda}/include" \
    -o "$work/$program" "$root/test/gpu/$program.cpp" -ldl
done
timeout 30 "$bin/mpiexec" -n 2 "$work/benchmark"
timeout 150 "$bin/mpiexec" -n 2 "$work/matrix" 1 1 1 7
MPIXX_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo \
  timeout 90 "$bin/mpiexec" -n 2 "$work/matrix" 3 3 3 31
