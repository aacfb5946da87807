#!/bin/bash
# usage: node.sh STATE_DIR COMMAND...
# Runs COMMAND in new network, mount, PID, cgroup, UTS and IPC namespaces, laid out for a kubelet and
# with no link to the machine's network. When this script's input ends, all of it is removed.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
CONTROLLERS="cpu cpuacct cpuset memory devices freezer blkio pids"
GATEWAY=10.244.0.1

outside() {
  state=$1 cgroups=() holder=
  trap clean_up EXIT
  # Children of our own cgroups, so that whatever limits us limits the cluster too.
  for controller in $CONTROLLERS; do
    parent=/sys/fs/cgroup/$controller$(awk -F: -v c="$controller" '$2 ~ "(^|,)" c "(,|$)" { print $3 }' /proc/self/cgroup)
    cgroup=$parent/$(basename "$state")
    mkdir -p "$cgroup"
    cgroups+=("$cgroup")
    if [ "$controller" = cpuset ]; then
      cat "$parent/cpuset.cpus" >"$cgroup/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$cgroup/cpuset.mems"
    fi
  done
  (
    for cgroup in "${cgroups[@]}"; do echo $BASHPID >"$cgroup/cgroup.procs"; done
    exec unshare --net --mount --propagation private --pid --fork --kill-child --mount-proc \
      --cgroup --uts --ipc bash "$0" "$@"
  ) </dev/null &
  holder=$!
  echo $holder >"$state/holder.pid"
  # A status above 128 is the time-out of read; any other means that the input has ended.
  while kill -0 $holder 2>/dev/null; do read -rt 0.5 || [ $? -gt 128 ] || break; done
}

clean_up() {
  set +e
  for job in $(jobs -pr); do kill -KILL "$job"; done
  wait 2>/dev/null
  for cgroup in "${cgroups[@]}"; do
    for _ in $(seq 300); do
      [ -d "$cgroup" ] || break
      find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.1
    done
  done
  rm -rf --one-file-system "$state"
}

# When this process ends, the kernel ends the whole cluster.
inside() {
  cd "$1"
  shift
  hostname node1
  mkdir var-lib var-log sysctl

  # The paths that the kubelet, containerd and CNI hard-code.
  printf 'nameserver %s\nsearch svc.cluster.local cluster.local\noptions ndots:5\n' $GATEWAY >resolv.conf
  mount --bind resolv.conf /etc/resolv.conf
  mount -t tmpfs tmpfs /run
  mount --bind var-lib /var/lib
  mount --bind var-log /var/log
  mount --bind /dev/null /dev/kmsg

  # Mounted afresh, each hierarchy has our own cgroup as its root.
  declare -A hierarchy
  for controller in $CONTROLLERS; do
    hierarchy[$controller]=$(basename "$(readlink -f "/sys/fs/cgroup/$controller")")
  done
  umount -R /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for controller in $CONTROLLERS; do
    mkdir "/sys/fs/cgroup/$controller"
    mount -t cgroup -o "${hierarchy[$controller]}" cgroup "/sys/fs/cgroup/$controller"
  done

  # Machine-wide settings become read-only. The kubelet finds the values it wants in plain files.
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    key=${setting%=*}
    echo "${setting#*=}" >"sysctl/${key##*/}"
    mount --bind "sysctl/${key##*/}" "/proc/sys/$key"
  done
  mount --make-rshared /

  # No default route: only pods and Services exist. A fixed MAC keeps the pods' ARP entries valid.
  ip link set lo up
  ip link add cni0 address 02:00:00:00:00:01 type bridge
  ip addr add $GATEWAY/24 dev cni0
  ip link set cni0 up
  ip route add 10.96.0.0/16 dev cni0
  sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1 \
    net.ipv6.conf.all.disable_ipv6=1 net.ipv6.conf.default.disable_ipv6=1
  # Services are routed back onto the bridge, so each packet would earn its pod an ICMP redirect. Those
  # use up the kernel's ICMP quota, and a Service with no pods would then time out instead of refusing.
  sysctl -qw net.ipv4.conf.all.send_redirects=0 net.ipv4.conf.cni0.send_redirects=0

  "$@" &
  wait $! # Also reaps orphans.
}

if [ $$ = 1 ]; then inside "$@"; else outside "$@"; fi
