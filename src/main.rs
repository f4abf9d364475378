//! The `wasmdig` program.

fn main() -> std::process::ExitCode {
    wasmdig::main()
}
