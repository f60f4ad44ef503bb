# shellcheck shell=bash
# What the emulated machine starts before its command. EMULATED_ROOT holds the unpacked packages.

start_host() {
  printf '%s\n' root:x:0:0::/root:/bin/sh {_rpc:x:1:1,nobody:x:2:2}::/:/bin/false >/etc/passwd
  echo root:x:0: >/etc/group
  echo '127.0.0.1 localhost emulated' >/etc/hosts
  printf 'tcp 6 TCP\nudp 17 UDP\n' >/etc/protocols
  printf 'sunrpc 111/%s portmapper\n' tcp udp >/etc/services
  hostname emulated
  ip link set lo up
  ln -s /run /var/run
  # The kernel loads the modules that it finds it needs.
  printf '#!/bin/sh\nexec /usr/sbin/modprobe -d %q "$@"\n' "$EMULATED_ROOT" >/boot/modprobe
  chmod +x /boot/modprobe
  echo /boot/modprobe >/proc/sys/kernel/modprobe
  cd /tmp || exit
}

# Runs a program of the unpacked packages.
guest() {
  local libraries=$EMULATED_ROOT/usr/lib/x86_64-linux-gnu
  PATH=$EMULATED_ROOT/usr/sbin:$EMULATED_ROOT/sbin:$EMULATED_ROOT/usr/bin:$PATH \
    LD_LIBRARY_PATH=$libraries:$libraries/samba:$EMULATED_ROOT/lib/x86_64-linux-gnu "$@"
}

# export_nfs FOLDER FSID
export_nfs() {
  guest exportfs -i -o "rw,fsid=$2,no_root_squash,insecure,no_subtree_check" "127.0.0.1:$1"
}

# mount_nfs EXPORT FOLDER OPTIONS
mount_nfs() {
  mkdir -p "$2"
  mount -i -t nfs -o "addr=127.0.0.1,port=2049,nosharecache,$3" "127.0.0.1:$1" "$2"
}
export -f guest export_nfs mount_nfs

start_nfs() {
  local folder
  echo 0 >/proc/sys/fs/leases-enable # With a delegation, the two mounts would count as one client.
  /boot/modprobe -a nfsd nfsv3 nfsv4
  mkdir -p /srv /run/rpcbind /var/lib/nfs/v4recovery
  touch /var/lib/nfs/{etab,rmtab}
  printf '%s\n' 'udp tpi_clts v inet udp - -' 'tcp tpi_cots_ord v inet tcp - -' \
    'local tpi_cots_ord - loopback - - -' >/etc/netconfig
  mount -t tmpfs srv /srv
  mount -t nfsd nfsd /proc/fs/nfsd
  guest rpcbind
  export_nfs /srv 0
  guest rpc.mountd
  echo 10 >/proc/fs/nfsd/nfsv4gracetime
  echo 10 >/proc/sys/fs/nfs/nlm_grace_period
  echo 'tcp 2049' >/proc/fs/nfsd/portlist
  echo 4 >/proc/fs/nfsd/threads
  for folder in /a /b; do mount_nfs / $folder vers=4.2,clientaddr=127.0.0.1; done
}

start_rdma() {
  local libraries=$EMULATED_ROOT/usr/lib/x86_64-linux-gnu
  /boot/modprobe -a crc32_generic dummy rdma_rxe rdma_ucm ib_uverbs
  ip link add net0 type dummy
  ip address add 192.0.2.1/24 dev net0
  ip link set net0 up
  rdma link add rxe0 type rxe netdev net0
  ulimit -l unlimited
  mkdir /etc/libibverbs.d
  cp "$EMULATED_ROOT/etc/libibverbs.d/rxe.driver" /etc/libibverbs.d
  export LD_LIBRARY_PATH=$libraries:$libraries/libibverbs PATH=$PATH:$EMULATED_ROOT/usr/bin
}
