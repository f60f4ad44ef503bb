#!/bin/sh
# Compiles the GPU's kernels into a C++ string: embed_ptx.sh SOURCE OUTPUT
set -eu
ptx=$2.ptx
root=$(dirname "$1")/../../../..
trap 'rm -f "$ptx"' EXIT

# Without fused multiply-adds, each product is rounded as IEEE 754 says.
nvcc -ptx -std=c++20 -I"$root" -arch=compute_60 -Wno-deprecated-gpu-targets \
  --expt-relaxed-constexpr -fmad=false -Werror all-warnings -o "$ptx" "$1"

# A driver refuses PTX of a version newer than its own. 8.0 is that of CUDA 12.0, and the assembler
# confirms that nothing newer is used.
sed -i 's/^\.version .*/.version 8.0/' "$ptx"
ptxas -arch=sm_80 -O0 -o /dev/null "$ptx"

{
  printf 'namespace mpixx::detail {\nextern const char* const device_kernels_ptx = R"ptx('
  cat "$ptx"
  printf ')ptx";\n}\n'
} >"$2"
