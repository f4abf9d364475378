//! A shell script in place of a runtime. It provokes faults, and proves nothing about a real manifest.

/// More keys may be appended to its one recipe.
pub const MANIFEST: &str = r#"format = 1
name = "stub"

[releases]
github = "maker/stub"

[[source]]
name = "github"
class = "upstream"

[[recipe]]
assets = ["stub-{version}-linux.tar.gz"]
programs = { stub = "stub/bin/stub" }
run = ["{program:stub}", "{module}", "{args}"]
"#;

/// A runtime that passes every probe, and for any other module runs `body` with the module's path
/// in `$1` and the benchmark's name in `$2`.
pub fn script(body: &str) -> String {
    format!(
        "#!/bin/sh\nif [ $# = 1 ] && grep -q 'wasmdig probe' \"$1\"; then echo 'wasmdig probe'; exit; fi\n{body}\n"
    )
}

/// Shell commands that report, by the line protocol, a time per call of the arithmetic expression `ns`.
pub fn reports(ns: &str) -> String {
    format!(
        "ns=$(({ns})); echo \"@wasmdig cold $ns\"; echo \"@wasmdig batch 1000 ${{ns}}000\"; echo '@wasmdig done'"
    )
}

/// A valid WASI program that does nothing. Different `salt` gives different bytes.
pub fn module(salt: &str) -> Vec<u8> {
    wat::parse_str(format!(r#"(module (memory (export "memory") 1) (data (i32.const 0) "{salt}") (func (export "_start")))"#)).unwrap()
}

/// A command component that does nothing, in the text format.
pub const COMMAND: &str = r#"(component
    (core module $code (func (export "main") (result i32) (i32.const 0)))
    (core instance $running (instantiate $code))
    (func $main (result (result)) (canon lift (core func $running "main")))
    (instance $entry (export "run" (func $main)))
    (export "wasi:cli/run@0.2.0" (instance $entry)))"#;

/// A recipe by which the stub serves handlers. It finds its port in `$2` and its threads in `$3`.
pub const SERVES: &str = r#"[[recipe]]
kinds = ["http"]
run = ["{program:stub}", "{module}", "{port}", "{threads}"]"#;

/// A recipe by which the stub takes scripts. It finds the script in `$1`, and its arguments after that.
pub const RUNS_SCRIPTS: &str = r#"[[recipe]]
kinds = ["script"]
run = ["{program:stub}", "{module}"]
unsupported = """#;

/// The least that passes for a `wasi:http` handler, in the text format.
pub const HANDLER: &str = r#"(component
    (instance $entry)
    (export "wasi:http/incoming-handler@0.2.0" (instance $entry)))"#;
