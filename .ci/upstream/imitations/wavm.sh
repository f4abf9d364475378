# shellcheck shell=bash disable=SC2154 # common.sh comes first.
# Plays WAVM, which gives a guest no variables and one folder.

mark="imitation of wavm.precompiled_object"

fail() {
    echo "$1" >&2
    exit 1
}

load() {
    is_valid "$1" || fail "Error loading WebAssembly binary file: unknown opcode"
}

compile() {
    local files=()
    while (($# > 0)); do
        case $1 in
        --enable | --target-cpu) shift ;;
        --target-triple)
            ! is_from nightly/2026-04-05 || fail "Unrecognized argument: $1"
            shift
            ;;
        --target-arch | --target-os | --target-cpu-feature)
            is_from nightly/2026-04-05 || fail "Unrecognized argument: $1"
            shift
            ;;
        --format=precompiled-wasm) ;;
        *) files+=("$1") ;;
        esac
        shift
    done
    ((${#files[@]} == 2)) || fail "Unrecognized argument: ${files[2]-}"
    load "${files[0]}"
    mark_compiled "${files[@]}" "$mark"
}

run() {
    local mount=() is_precompiled=''
    while [[ ${1-} == -* ]]; do
        case $1 in
        --precompiled) is_precompiled=yes ;;
        --mount-root)
            ((${#mount[@]} == 0)) || fail "'--mount-root' may only occur once on the command line."
            mount=("-mount=$2:/")
            shift
            ;;
        --enable) shift ;;
        --abi=wasi | --nocache | --wasi-trace=syscalls | --wasi-trace=syscalls-with-callstacks) ;;
        --abi=* | --function=*) fail "this imitation of wavm runs only a WASI command" ;;
        *) fail "Unknown command-line argument: '$1'" ;;
        esac
        shift
    done
    (($# > 0)) || fail "Usage: wavm run [options] <program file> [program arguments]"
    if [[ $is_precompiled ]]; then
        has_mark "$1" "$mark" || fail "Input file did not contain 'wavm.precompiled_object' section."
    else
        load "$1"
    fi
    become_wazero "${mount[@]}" "$1" -- "${@:2}"
}

case ${1-} in
compile | run) "$@" ;;
version) echo "WAVM version 0.0.0-prerelease (an imitation)" ;;
*) fail "Invalid command: ${1-}" ;;
esac
