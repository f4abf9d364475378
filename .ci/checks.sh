# shellcheck shell=bash
# What the scripts that run real runtimes share. Each uses the wasmdig on the PATH, and works in the
# folder that is its first argument, where they share a home. None of them asserts a speed.
set -euo pipefail
export CI_FOLDER WASMDIG_SOURCES=package
CI_FOLDER=$(cd "$(dirname "$0")" && pwd)
cd "$1" || exit
export WASMDIG_HOME=$PWD/home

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
    prints "$1" sqlite3 "${WASMDIG_DB:-$WASMDIG_HOME/db/results.sqlite}" "$2" && return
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
