#!/usr/bin/env bash
# Runs the layout and wire properties on an emulated big-endian machine with strict alignment.
set -euo pipefail
cd "$(dirname "$0")/../.."

for tool in sparc64-linux-gnu-g++ qemu-sparc64; do
  if ! command -v "$tool" >/dev/null; then
    echo "$tool is missing: install Debian's g++-sparc64-linux-gnu and qemu-user" >&2
    exit 2
  fi
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Of the environment's headers only these suit another machine.
ln -s "$CONDA_PREFIX/include/fmt" "$CONDA_PREFIX"/targets/*/include/cuda.h "$work"
root=$PWD
cd "$work"
# That machine has no CUDA driver to give the GPU's kernels to.
echo 'namespace mpixx::detail { extern const char* const device_kernels_ptx = ""; }' >no_kernels.cpp
printf '%s\0' no_kernels.cpp "$root"/mpixx/core/{device,datatype,datatype/*,reduce}/*.cpp \
  "$root"/mpixx/core/base/{fail,settings,system/limits,system/shared_library}.cpp \
  "$root"/test/datatype/{model,properties,properties_main}.cpp |
  xargs -0 -n 1 -P "$(nproc)" sparc64-linux-gnu-g++ -std=c++20 -O1 -I "$root" -I . -c
sparc64-linux-gnu-g++ ./*.o -o properties
qemu-sparc64 -L /usr/sparc64-linux-gnu ./properties "${1:-100}"
