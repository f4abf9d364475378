# shellcheck shell=bash disable=SC2154 # common.sh comes first.
# Plays WAMR's compiler, which prints its errors to standard output.

fail() {
    echo "$1"
    exit 1
}

usage() {
    fail "Usage: wamrc [options] -o output_file wasm_file"
}

output='' target='' cpu='' cpu_features=''
while [[ ${1-} == -* ]]; do
    case $1 in
    --version) echo "wamrc $release (an imitation)" && exit ;;
    -o) output=${2-} && shift ;;
    --target=?*) target=${1#*=} ;;
    --cpu=?*) cpu=${1#*=} ;;
    --cpu-features=?*) cpu_features=${1#*=} ;;
    --target-abi=?* | --opt-level=?* | --size-level=?* | --bounds-checks=?* | --format=?* | -v=?*) ;;
    --stack-bounds-checks=?* | --stack-usage=?* | --enable-builtin-intrinsics=?* | -sgx | --xip) ;;
    --enable-llvm-passes=?* | --use-prof-file=?* | --emit-custom-sections=?* | --native-lib=?*) ;;
    --disable-bulk-memory | --disable-simd | --disable-ref-types | --disable-aux-stack-check) ;;
    --disable-llvm-intrinsics | --disable-llvm-lto | --enable-llvm-pgo | --invoke-c-api-import) ;;
    --enable-multi-thread | --enable-tail-call | --enable-simd | --enable-gc | --enable-linux-perf) ;;
    --enable-dump-call-stack | --enable-perf-profiling | --enable-memory-profiling) ;;
    --enable-indirect-mode | --enable-segue | --enable-segue=?*) ;;
    # Each version here is the first that was seen to have the option.
    --call-stack-features=* | --disable-llvm-jump-tables | --mllvm=?* | --enable-shared-heap)
        is_from 2.3.1 || usage
        ;;
    --enable-extended-const | --enable-shared-chain) is_from 2.4.4 || usage ;;
    *) usage ;;
    esac
    shift
done
[[ $# == 1 && $output ]] || usage
[[ $cpu || ! $cpu_features ]] || fail "cpu isn't specified for cpu features."
[[ $target || ! $cpu ]] || fail "target isn't specified for cpu $cpu."
is_valid "$1" || fail "WASM module load failed: unsupported opcode"
mark_compiled "$1" "$output" "imitation of wamrc $release"
echo "Compile success, file $output was generated."
