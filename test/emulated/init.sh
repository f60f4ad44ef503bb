#!/boot/busybox sh
# shellcheck shell=sh
# The first process of the emulated machine. It mounts the host's folders and runs the job's script.
box=/boot/busybox
share() { $box mkdir -p "$2" && $box mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 "$1" "$2"; }

$box mount -t proc proc /proc
$box mount -t sysfs sys /sys
$box mount -t devtmpfs dev /dev
$box mkdir /dev/shm
$box mount -t tmpfs shm /dev/shm
$box ln -s /proc/self/fd /dev/fd
while read -r module; do $box insmod "/boot/$module"; done </boot/order
share job /job
number=0
while read -r folder; do
  share "folder$number" "$folder"
  number=$((number + 1))
done </job/folders
PATH=/usr/bin:/usr/sbin HOME=/root /usr/bin/bash /job/script
echo "emulated exit status $?"
$box poweroff -f
