# shellcheck shell=bash
# Sourced by tests/run-platforms: other Debian releases, as directories on this machine.

roots=${XDG_CACHE_HOME:-$HOME/.cache}/preheat/roots

# make_root NAME SUITE ARCHITECTURES PACKAGE...
# Installs $roots/NAME from this machine's mirror, unless it is there with these packages.
make_root() {
  local root=$roots/$1 mirror
  [[ $(cat "$root/.made-from" 2>/dev/null) != "${*:2}" ]] || return 0
  echo "Installing Debian $2 in $root" >&2
  rm -rf --one-file-system "$root"
  mkdir -p "$roots"
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  mmdebstrap --quiet --variant=apt "--architectures=$3" "--include=${*:4}" \
    "--aptopt=$(apt-config dump Acquire::Check-Valid-Until Acquire::Check-Date)" \
    --dpkgopt=force-unsafe-io "$2" "$root" "deb $mirror $2 main"
  echo "${*:2}" >"$root/.made-from"
}

# lend_libraries NAME PROGRAM...
# Gives the root those of the programs' libraries that its release no longer has.
lend_libraries() {
  local root=$roots/$1 name file
  while read -r name _ file _; do
    [[ -e $root/usr/lib/x86_64-linux-gnu/$name ]] || cp -L "$file" "$root/usr/local/lib/$name"
  done < <(ldd "${@:2}" | grep -F '=> /')
  chroot "$root" ldconfig
}

# in_root NAME COMMAND...
# Runs it in the root, without a network. What it starts ends with it. The checkout is read-only
# there, or a daemon would take it for a local disk, except for the directory that $writable names.
in_root() {
  # The root is pivoted, since the cluster's nsenter would escape a chroot. The outer shell stays
  # as process 1, and reaps orphans.
  # shellcheck disable=SC2016
  unshare --mount --pid --net --uts --ipc --fork --kill-child bash -ec '
    checkout=$PWD
    mount --bind "$1" "$1"
    cd "$1"
    mkdir -p ".$checkout" old
    mount --bind -o ro "$checkout" ".$checkout"
    [[ -z ${writable:-} ]] || mount --bind "$checkout/$writable" ".$checkout/$writable"
    mount --rbind /dev dev
    mount -t proc proc proc
    mount -t sysfs -o ro sysfs sys
    ip link set lo up
    pivot_root . old
    hash -r
    umount --lazy /old
    cd "$checkout"
    env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 "${@:2}"
    exit' bash "$roots/$1" "${@:2}"
}
