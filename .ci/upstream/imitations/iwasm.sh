# shellcheck shell=bash disable=SC2154 # common.sh comes first.
# Plays WAMR's runtime, which prints its errors to standard output. A trap is wazero's to report,
# so that alone goes to standard error.

fail() {
    echo "$1"
    exit 1
}

usage() {
    fail "Usage: iwasm [-options] wasm_file [args...]"
}

variables=() folders=() mapped=() mode=()
while [[ ${1-} == -* ]]; do
    case $1 in
    --version) echo "iwasm $release (an imitation)" && exit ;;
    --env=?*=*) variables+=("-env=${1#*=}") ;;
    --dir=?*) folders+=("-mount=${1#*=}:${1#*=}") ;;
    --map-dir=?*::?*)
        pair=${1#*=}
        mapped+=("-mount=${pair#*::}:${pair%%::*}")
        ;;
    --interp) mode=(-interpreter) ;;
    --fast-jit | --llvm-jit | --multi-tier-jit | --stack-size=?* | --heap-size=?* | -v=?*) ;;
    --jit-codecache-size=?* | --llvm-jit-size-level=?* | --llvm-jit-opt-level=?* | --max-threads=?*) ;;
    --enable-segue | --enable-segue=?* | --native-lib=?* | --timeout=?*) ;;
    --addr-pool=?* | --allow-resolve=?*) ;;
    -f | --function | --repl) fail "this imitation of iwasm runs only _start" ;;
    *) usage ;;
    esac
    shift
done
((${#variables[@]} <= 8)) || fail "Only allow max env number 8"
((${#folders[@]} <= 8)) || fail "Only allow max dir number 8"
((${#mapped[@]} <= 8)) || fail "Only allow max map dir number 8"
(($# > 0)) || usage

if has_mark "$1" "imitation of wamrc"; then
    has_mark "$1" "imitation of wamrc $release." || fail "AOT module load failed: unknown binary version"
else
    is_valid "$1" || fail "WASM module load failed: unsupported opcode"
fi
become_wazero "${mode[@]}" "${variables[@]}" "${folders[@]}" "${mapped[@]}" "$1" -- "${@:2}"
