#!/usr/bin/env bash
# Cross-builds mpixx for aarch64, and runs tests under QEMU: run.sh FOLDER [TARGET|FLAG...]
# The folder keeps the aarch64 libraries between runs.
set -euo pipefail
cd "$(dirname "$0")/../.."
home=$1
shift

for tool in aarch64-linux-gnu-{g++,gfortran} ld.lld qemu-aarch64; do
  if ! command -v "$tool" >/dev/null; then
    echo "$tool is missing: install Debian's g++-aarch64-linux-gnu, gfortran-aarch64-linux-gnu, lld and qemu-user" >&2
    exit 2
  fi
done
if ! test/aarch64/emulate.sh true; then
  echo "cannot hand aarch64 programs to QEMU: that needs Linux 6.7 or later, and user namespaces" >&2
  exit 2
fi

# apt keeps its lists and packages in the folder, so the system gets no second architecture.
unpack_libraries() {
  local package apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o Dir::State="$home/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$home/apt"
    -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true)
  echo "aarch64: unpacking Debian's libraries in $home; this happens once" >&2
  rm -rf "$home"
  mkdir -p "$home"/apt/{lists,archives}/partial "$home/bin"
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends libstdc++6 libgfortran5 libfabric1 libhwloc15
  for package in "$home"/apt/archives/*.deb; do dpkg -x "$package" "$home/root"; done
  ln -s "$(command -v aarch64-linux-gnu-gfortran)" "$home/bin/gfortran"
  rm -r "$home/apt"
  touch "$home/.complete"
}
[[ -e $home/.complete ]] || unpack_libraries

# Catch2 is built for the host alone, so these are tests that do without it. One ABI is enough.
cases=$(./dev bazel query 'filter(".(?<!_mpich|_openmpi)_(shm|ofi)$", tests(//test/cases:all))')
mapfile -t targets <<<"$cases"
targets+=(//test/io:{background,clients,closing,limits} //test/debug:stress_{threads,checked})
for argument; do
  [[ $argument == //* ]] && targets=()
done
# Bazel's rules find gfortran by its name, and ./dev would put the environment's first.
# Bazel has GCC take a linker from /usr/bin, and of those only lld links for another processor.
exec ./dev test --platform_suffix=aarch64 --action_env=PATH="$home/bin:$PATH" \
  --repo_env=CC="$(command -v aarch64-linux-gnu-gcc)" --linkopt=-fuse-ld=lld \
  --run_under=//test/aarch64:emulate --test_env=QEMU_LD_PREFIX="$home/root" "${targets[@]}" "$@"
