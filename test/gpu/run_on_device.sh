#!/bin/sh
# Builds the matrix, the benchmark and the halo example against an installed tree, and runs them on
# this machine's GPU. The time limits leave half a minute of five for compiling.
set -eu
if [ $# != 1 ]; then
  echo "Usage: [CUDA_HOME=/usr/local/cuda] $0 PREFIX" >&2
  exit 2
fi
bin=$1/bin
root=$(dirname "$0")/../..
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for source in test/gpu/matrix test/gpu/benchmark examples/gpu_halo; do
  "$bin/mpicxx" -std=c++20 -O1 -I"$root" -isystem "${CUDA_HOME:-/usr/local/cuda}/include" \
    -o "$work/${source##*/}" "$root/$source.cpp" -ldl
done
timeout -v 30 "$bin/mpiexec" -n 2 "$work/benchmark"
timeout -v 15 "$bin/mpiexec" -n 2 "$work/gpu_halo"
timeout -v 135 "$bin/mpiexec" -n 2 "$work/matrix" 1 1 3 31
MPIXX_TRANSPORT=ofi FI_PROVIDER=${FI_PROVIDER:-tcp} FI_TCP_IFACE=lo \
  timeout -v 90 "$bin/mpiexec" -n 2 "$work/matrix" 3 3 7 61
