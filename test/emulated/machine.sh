#!/usr/bin/env bash
# Runs a command as root in an emulated machine with Debian's own kernel, and gives its exit status.
#
#   ./dev emulated [--nfs] [--rdma] [--numa] [--share FOLDER]... COMMAND...
#
#   --nfs    /a and /b are two mounts of the export /srv, each with its own cache, as two hosts have
#   --rdma   a Soft-RoCE device on 192.0.2.1, and Debian's libfabric with its verbs provider
#   --numa   2 sockets of 8 cores, each socket a NUMA node
#
# It sees /usr and each FOLDER, read-only and at the same path, and has no network card.
# Emulation is far slower than the host: it shows what works, never how fast.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
here=$(dirname "$(readlink -f "$0")")

# The host runs these, or lends them to the machine with its /usr.
host_packages=(qemu-system-x86 busybox-static kmod cpio iproute2 e2fsprogs libtirpc3 libnsl2)
# These are only unpacked, so no service starts on the host.
guest_packages=(
  nfs-kernel-server rpcbind libnfsidmap1 libwrap0
  bindfs libfuse2
  samba samba-libs libldb2 libtalloc2 libtdb1 libtevent0 libwbclient0 libpopt0 libavahi-client3
  libavahi-common3 libdbus-1-3 libbsd0 libjansson4 libldap-2.5-0 libsasl2-2 libicu72
  ibverbs-providers libibverbs1 librdmacm1 libfabric1 libfabric-bin libpsm-infinipath1 libpsm2-2
  libnuma1 libnl-3-200 libnl-route-3-200
)

version=$({ echo "${guest_packages[@]}" && cat "$here/init.sh"; } | sha256sum | cut -c1-12)
home=${XDG_CACHE_HOME:-$HOME/.cache}/mpixx/emulated-$version
root=$home/root

die() {
  echo "emulated: $*" >&2
  exit 2
}

install_host_packages() {
  command -v apt-get >/dev/null || die "the machine is made of Debian's packages, and needs apt-get"
  [[ $(dpkg-query -W -f '${db:Status-Status}\n' "${host_packages[@]}" 2>&1 | sort -u) == installed ]] && return
  ((EUID == 0)) || die "install these packages first, or run this once as root: ${host_packages[*]}"
  apt-get update -qq
  apt-get install -qq --no-install-recommends "${host_packages[@]}"
}

# The initial file system is moved into place last, and so says that the machine is whole.
make_machine() (
  local kernel module folder package
  mkdir -p "$(dirname "$home")"
  exec 9>"$home.lock"
  flock 9
  [[ -e $home/initrd.cpio ]] && return
  echo "emulated: making the machine in $home; this happens once"
  rm -rf "$home"
  mkdir -p "$home"/initrd/{boot,proc,sys,dev,etc,tmp,run,var,root}
  cd "$home"
  ((EUID != 0)) || apt-get update -qq
  kernel=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ {print $2}')
  [[ -n $kernel ]] || die "apt does not know linux-image-amd64; the host must be Debian 12"
  apt-get download -qq "$kernel" "${guest_packages[@]}"
  for package in *.deb; do dpkg -x "$package" "$root" && rm "$package"; done
  ln -s "$(find "$root" -name 'libpsm_infinipath.so.1.*')" "$root/usr/lib/x86_64-linux-gnu/libpsm_infinipath.so.1"
  depmod -b "$root" "${kernel#linux-image-}"
  for module in $(modprobe -a -d "$root" -S "${kernel#linux-image-}" --show-depends virtio_pci 9pnet_virtio 9p |
    awk '$1 == "insmod" && !seen[$2]++ {print $2}'); do
    cp "$module" initrd/boot
    basename "$module" >>initrd/boot/order
  done
  cp /bin/busybox initrd/boot
  for folder in bin sbin lib lib64; do ln -s usr/$folder initrd/$folder; done
  install "$here/init.sh" initrd/init
  (cd initrd && find . | cpio -o -H newc --quiet) >initrd.part
  mv initrd.part initrd.cpio
)

steps=(start_host) folders=(/usr "$root") shape=(-smp 2) shares=()
while [[ $# == 0 || $1 == --* ]]; do
  case ${1-} in
    --nfs | --rdma) steps+=("start_${1#--}") ;;
    --share)
      [[ -d ${2-} ]] || die "--share takes a folder, and '${2-}' is none"
      shift
      folders+=("$(realpath "$1")")
      ;;
    --numa)
      shape=(-smp "16,sockets=2,cores=8")
      for node in 0 1; do
        shape+=(-object "memory-backend-ram,id=m$node,size=2G"
          -numa "node,memdev=m$node,cpus=$((8 * node))-$((8 * node + 7))")
      done
      ;;
    *) sed -n '2,11s/^# \?//p' "$0" >&2 && exit 2 ;;
  esac
  shift
done
install_host_packages >&2
make_machine >&2

job=$(mktemp -d)
trap 'rm -rf "$job"' EXIT
printf '%s\n' "${folders[@]}" >"$job/folders"
{
  printf 'export EMULATED_ROOT=%q\n' "$root"
  cat "$here/services.sh"
  printf '%s\n' 'set -e' "${steps[@]}"
  printf '%q ' "$@"
} >"$job/script"
for number in "${!folders[@]}"; do
  shares+=(-virtfs "local,path=${folders[number]//,/,,},mount_tag=folder$number,security_model=none,readonly=on")
done
timeout --foreground "${EMULATED_SECONDS:-900}" qemu-system-x86_64 -accel tcg -cpu max -m 4G "${shape[@]}" \
  -nic none -display none -serial stdio -no-reboot -kernel "$root"/boot/vmlinuz-* -initrd "$home/initrd.cpio" \
  -append 'console=ttyS0 loglevel=0 panic=-1 mitigations=off secretmem.enable=1' "${shares[@]}" \
  -virtfs "local,path=$job,mount_tag=job,security_model=none,readonly=on" </dev/null | {
  status=125
  while IFS= read -r line; do
    line=${line%$'\r'}
    if [[ $line =~ ^(.*)emulated\ exit\ status\ ([0-9]+)$ ]]; then
      printf '%s' "${BASH_REMATCH[1]}"
      status=${BASH_REMATCH[2]}
    else
      printf '%s\n' "$line"
    fi
  done
  exit "$status"
}
