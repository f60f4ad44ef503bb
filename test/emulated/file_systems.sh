#!/usr/bin/env bash
# Runs the tests of MPI-IO on file systems with client caches, inside the emulated machine. Each
# pair of mounts shows one folder through two caches.
set -euo pipefail
# shellcheck source=test/emulated/checks.sh
source "$(dirname "$0")/checks.sh"

check "NFS 4.2, neighbouring blocks" 2 unaligned_blocks_survive_nfs /a /b
check "NFS 4.2, two clients" 2 clients_test /a /b
check "NFS 4.2, the server and two clients" 3 clients_test /srv /a /b
check "NFS 4.2, a client and the server" 2 clients_test /a /srv
check "NFS 4.2, limits of the process" 2 limits_test /a /b

# Inodes of 128 bytes have time stamps in seconds, by which version 3 misses most changes.
mkdir /coarse
/boot/modprobe brd rd_nr=1 rd_size=65536
mke2fs -q -t ext4 -I 128 -b 4096 /dev/ram0 >/dev/null 2>&1
mount /dev/ram0 /coarse
export_nfs /coarse 1
for mount in /a3 /b3; do mount_nfs /coarse $mount vers=3,proto=tcp,nolock,nocto,actimeo=600; done
check "NFS 3, nolock, nocto, coarse time stamps" 2 clients_test /a3 /b3

mkdir /small
mount -t tmpfs -o size=256k small /small
export_nfs /small 2
for mount in /small-a /small-b; do mount_nfs /small $mount vers=3,proto=tcp,nolock; done
check "NFS 3, a full disk" 2 full_disk_test /small-a /small-b
check "tmpfs, a full disk" 2 full_disk_test /small /small

mkdir /backing /fuse-a /fuse-b
mount -t tmpfs backing /backing
/boot/modprobe fuse
for mount in /fuse-a /fuse-b; do
  guest bindfs -o kernel_cache,attr_timeout=600,entry_timeout=600,negative_timeout=600 /backing $mount
done
check "FUSE" 2 clients_test /fuse-a /fuse-b

mkdir -p /shared /smb-a /smb-b /run/samba /var/{log,cache}/samba /var/lib/samba/private
mount -t tmpfs shared /shared
printf '%s\n' '[global]' 'guest account = root' 'map to guest = bad user' 'load printers = no' \
  '[shared]' 'path = /shared' 'guest ok = yes' 'read only = no' >/etc/smb.conf
guest smbd --daemon --configfile /etc/smb.conf --option 'interfaces = lo'
until [[ -n $(ss -Hltn 'sport = 445') ]]; do sleep 0.5; done
for mount in /smb-a /smb-b; do
  mount -i -t cifs -o ip=127.0.0.1,username=guest,password=,nosharesock,actimeo=600 //127.0.0.1/shared $mount
done
check "SMB 3" 2 clients_test /smb-a /smb-b

conclude
