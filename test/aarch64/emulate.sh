#!/bin/bash
# Runs a command in namespaces of its own, where the kernel hands aarch64 programs to QEMU. So
# mpiexec can start ranks, and nothing changes for the rest of the machine. It needs Linux 6.7.
set -euo pipefail

if [[ ${1-} != --inside ]]; then exec unshare --map-root-user --mount "$0" --inside "$@"; fi
shift
formats=/proc/sys/fs/binfmt_misc
mount -t binfmt_misc none "$formats"
# The ELF header's bytes 16 to 19 say "a program or a shared object, for aarch64".
printf '%s' ':aarch64:M:16:\x02\x00\xb7\x00:\xfe\xff\xff\xff:' "$(command -v qemu-aarch64):" |
  dd of="$formats/register" obs=4096 status=none
exec "$@"
