# shellcheck shell=bash
# An IMITATION. WAMR and WAVM come in no package, so the rehearsal plays them with scripts that take
# their options and keep their limits, and have a real wazero run the module. The options are those
# of WAMR 2.1.0 to 2.4.5 and of WAVM's nightlies of 2022-05-14 and 2026-04-05. No time that an
# imitation gives says anything of the runtime that it plays.
#
# An archive's program is `release=VERSION` and `wazero=PATH`, then this file, then the script.
set -eu
: "${release:?}" "${wazero:?}"

# Whether the release is $1 or a later one.
is_from() {
    printf '%s\n' "$1" "$release" | sort --check=quiet --version-sort
}

is_valid() {
    "$wazero" compile "$1" >/dev/null 2>&1
}

# Copies the module $1 to $2, and ends it with a custom section of one byte, named $3.
mark_compiled() {
    local sizes
    printf -v sizes '\\x00\\x%02x\\x%02x' $((${#3} + 2)) ${#3}
    { cat "$1" && printf '%b%s.' "$sizes" "$3"; } >"$2"
}

has_mark() {
    tail -c 64 "$1" | grep -qaF "$2"
}

# The imitation becomes the runtime, as wasmdig stops and continues the process that it started.
# The arguments are wazero's options, the module, `--` and the guest's arguments.
become_wazero() {
    exec "$wazero" run "$@"
}
