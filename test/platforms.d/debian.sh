# shellcheck shell=bash disable=SC2154  # cache comes from test/platforms
# Unpacks Debian's packages of any suite and processor into the cache, and installs none of them.

aarch64_packages=(
    base-files base-passwd bash coreutils dash findutils grep hostname libc-bin mawk mount sed util-linux
    iproute2 kmod procps munge slurmctld slurmd slurm-client slurm-wlm-basic-plugins openmpi-bin
    python3-pytest python3-jsonschema
    libcli11-dev libdw-dev libelf-dev libfmt-dev libmnl-dev libpmix-dev libslurm-dev libuv1-dev
    nlohmann-json3-dev
)

# apt_in STATE TOOL ARGUMENT...: apt with a state of its own
apt_in() {
    APT_CONFIG=$1/apt.conf "${@:2}"
}

# new_apt_state STATE SUITE ARCHITECTURE
new_apt_state() {
    local state=$1 mirror
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
    mkdir -p "$state"/{lists,archives}/partial
    touch "$state/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" >"$state/sources.list"
    cat >"$state/apt.conf" <<TEXT
Dir { State "$state"; State::status "$state/status"; Cache "$state"; }
Dir::Etc { SourceList "$state/sources.list"; SourceParts "-"; }
APT { Architecture "$3"; Architectures { "$3"; }; Sandbox::User "root"; Install-Recommends "false"; }
Acquire { Languages "none"; Check-Valid-Until "false"; }
TEXT
    apt_in "$state" apt-get -qq update
}

# download STATE PACKAGE...: without what they depend on
download() {
    (cd "$1/archives" && apt_in "$1" apt-get -qq download "${@:2}")
}

# unpack STATE FOLDER: all that was downloaded
unpack() {
    local package
    mkdir -p "$2"/usr/{bin,lib,sbin}
    ln -s usr/{bin,lib,sbin} "$2"
    for package in "$1"/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory="$2"
    done
    rm -r "$1"
}

# fetch_kernel FOLDER SUITE FLAVOUR: with the shell for its first process
fetch_kernel() {
    local folder=$1 state=$1/apt package
    [[ ! -e $folder/.complete ]] || return 0
    echo "platforms: fetching $2's kernel for $3"
    rm -rf "$folder"
    new_apt_state "$state" "$2" "${3%%-*}"
    package=$(apt_in "$state" apt-cache depends "linux-image-$3" | awk '/Depends: linux-image/ { print $2 }')
    download "$state" "$package" busybox-static
    unpack "$state" "$folder"
    depmod --basedir "$folder" "${package#linux-image-}"
    touch "$folder/.complete"
}

# The guest runs in this root, and the cross compiler takes its headers and libraries from it.
fetch_aarch64_root() {
    local root=$1 state=$1/apt daemon
    [[ $(cat "$root/.complete" 2>/dev/null) != "${aarch64_packages[*]}" ]] || return 0
    echo "platforms: fetching a root for aarch64"
    rm -rf --one-file-system "$root"
    # The same suite as the cross compiler's C library.
    new_apt_state "$state" "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" arm64
    apt_in "$state" apt-get -qq install --download-only "${aarch64_packages[@]}"
    download "$state" libopenmpi-dev
    unpack "$state" "$root"

    # What the packages' own scripts would have done.
    cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
    cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
    ln -s mawk "$root/usr/bin/awk"
    for daemon in "$root"/usr/sbin/*-wlm; do ln -s "${daemon##*/}" "${daemon%-wlm}"; done
    /usr/bin/python3 -m compileall -qq -s "$root" -p / "$root"/usr/lib/python3*
    echo "${aarch64_packages[*]}" >"$root/.complete"
}
