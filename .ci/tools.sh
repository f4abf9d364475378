# shellcheck shell=bash
# Installs what a script needs and the machine lacks: `need NAME...`. Debian's packages go on the
# system and all else under target/ci-tools. Several scripts may ask at once.
CHECKOUT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
TOOLS=$CHECKOUT/target/ci-tools
mkdir -p "$TOOLS"

# The newest Rust of which conda-forge has the standard library for both of the other platforms.
CROSS_RUST=1.94.0

# Fills the folder $TOOLS/$1 by the command that follows, which is given that folder last. The stamp
# is written at the end and holds the command, so an interrupted or outdated install is repeated.
install_once() (
    local folder=$TOOLS/$1 command=("${@:2}")
    exec 9>"$folder.lock"
    flock 9
    [[ -f $folder.stamp && $(<"$folder.stamp") == "${command[*]}" ]] && return
    rm -rf "$folder.stamp" "$folder"
    "${command[@]}" "$folder" >&2
    echo "${command[*]}" >"$folder.stamp"
)

# Each of these takes packages, and then a folder.
from_conda_forge() {
    flock "$TOOLS/micromamba.lock" \
        micromamba create -q -y -p "${*: -1}" --override-channels -c conda-forge "${@:1:$#-1}"
}

from_pypi() {
    python3 -m venv "${*: -1}"
    "${*: -1}/bin/pip" install --quiet --disable-pip-version-check "${@:1:$#-1}"
}

from_npm() {
    mkdir -p "${*: -1}"
    npm install --prefix "${*: -1}" --no-package-lock --ignore-scripts --no-audit --no-fund \
        --loglevel=error "${@:1:$#-1}"
}

# Runs apt-get as root, after any other that is running.
apt_get() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    flock "$TOOLS/apt.lock" "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=600 "$@" >/dev/null
}

from_debian() {
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>&1) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    apt_get update
    apt_get install -y --no-install-recommends "${missing[@]}"
}

has() {
    command -v "$1" >/dev/null
}

need() {
    local tool
    for tool; do
        case $tool in
        sqlite3) has sqlite3 || from_debian sqlite3 ;;
        perf) has perf || from_debian linux-perf ;;
        chromium) has chromium || from_debian chromium fonts-dejavu-core ;;
        qemu) from_debian qemu-user libc6-arm64-cross ;;
        debian-13) install_once debian-13 "$CHECKOUT/.ci/unpack-debian" ;;
        actionlint)
            install_once actionlint from_conda_forge actionlint=1.7.12
            PATH=$TOOLS/actionlint/bin:$PATH
            ;;
        go)
            has go && continue
            install_once go from_conda_forge go-nocgo
            PATH=$PATH:$TOOLS/go/bin
            ;;
        pyyaml) install_once pyyaml from_pypi pyyaml==6.0.3 ;;
        zig) install_once zig from_pypi ziglang==0.17.1 cargo-zigbuild==0.24.1 ;;
        cross-rust)
            install_once cross-rust from_conda_forge "rust=$CROSS_RUST" \
                "rust-std-aarch64-apple-darwin=$CROSS_RUST" "rust-std-aarch64-unknown-linux-gnu=$CROSS_RUST"
            ;;
        *) echo "nothing here installs $tool" >&2 && return 1 ;;
        esac
    done
}
