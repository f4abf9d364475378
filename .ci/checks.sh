# shellcheck shell=bash
# What the scripts that run real runtimes share. None of them asserts a speed, so any may run alone
# or beside another. Each works in a new folder outside the checkout, with a database of its own.
#
#   CI_WASMDIG  the program to check, in place of a release build of the checkout
#   CI_HOME     the home whose cache they share, in place of target/ci-tools/home
set -euo pipefail
CI_FOLDER=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=.ci/tools.sh
source "$CI_FOLDER/tools.sh"
need sqlite3

if [[ ! ${CI_WASMDIG-} ]]; then
    (cd "$CHECKOUT" && cargo build --quiet --locked --release --target-dir target)
    CI_WASMDIG=$CHECKOUT/target/release/wasmdig
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/bin"
ln -s "$(realpath "$CI_WASMDIG")" "$work/bin/wasmdig"
PATH=$work/bin:$PATH
WASMDIG_HOME=$(realpath -m "${CI_HOME:-$TOOLS/home}")
export WASMDIG_HOME WASMDIG_SOURCES=package WASMDIG_DB=$work/results.sqlite WASMDIG_LOCK=$work/lock
cd "$work"

# The command after the first argument must print that argument.
prints() {
    local found
    found=$("${@:2}")
    [[ $found == "$1" ]] && return
    printf 'expected %s but found %s from\n%s\n' "$1" "$found" "${*:2}" >&2
    return 1
}

# Stock SQLite must give this answer to this query.
answers() {
    prints "$1" sqlite3 "$WASMDIG_DB" "$2" && return
    wasmdig sql "SELECT runtime, version, benchmark, status, message FROM failures" >&2
    return 1
}

# The command after the first argument must end with that status.
ends_with() {
    local status=0
    "${@:2}" || status=$?
    [[ $status == "$1" ]] && return
    printf 'expected status %s but found %s from\n%s\n' "$1" "$status" "${*:2}" >&2
    return 1
}
