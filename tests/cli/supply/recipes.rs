//! Recipes: what the shipped ones come to, and the results that outlive a change to one.

use super::*;

/// The values of one kind of step in a shipped recipe, on Linux for x86-64.
fn steps(spec: &str, source: &str, step: &str, cpu_lacks: &str) -> Vec<String> {
    let variables = [
        ("WASMDIG_PLATFORM", "linux-x86_64"),
        ("WASMDIG_CPU_LACKS", cpu_lacks),
    ];
    let line = format!("runtimes {spec} --offline --format json");
    let mut rows = Home::new().run_env(&line, &variables).exits(0).rows();
    rows.retain(|row| row["source"] == source && row["step"] == step);
    fields(&rows, "value")
}

#[test]
fn a_compiler_that_would_guess_the_cpu_is_told_it() {
    let prepare = |spec| steps(spec, "github", "prepare", "sse4.2").concat();
    assert!(prepare("wamr@2.4.4:aot").contains("--target=x86_64 --cpu={x86_level}"));
    for old_wavm in ["wavm@nightly/2020-05-28", "wavm@nightly/2022-05-14"] {
        assert!(prepare(old_wavm).contains("--target-cpu haswell"));
        let without_avx2 = steps(old_wavm, "github", "prepare", "avx2").concat();
        assert!(without_avx2.contains("compile") && !without_avx2.contains("haswell"));
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_level_of_the_cpu_leaves_out_what_it_lacks() {
    let home = offering(archive("echo \"$LEVEL\""));
    home.extend("env.LEVEL = '{x86_level}'");
    for (lacking, level) in [("avx2", "x86-64-v2\n"), ("sse4.2", "x86-64\n")] {
        let ran = home.run_env(EXEC, &[("WASMDIG_CPU_LACKS", lacking)]);
        assert_eq!(ran.exits(0).stdout, level);
    }
}

#[test]
fn the_wasmer_that_refuses_what_it_compiled_runs_the_module_itself() {
    for (version, compiles) in [("4.2.8", true), ("4.3.2", false), ("4.3.7", true)] {
        let spec = format!("wasmer@{version}:cranelift");
        let run = steps(&spec, "github", "run", "avx2").concat();
        assert_eq!(run.contains("{compiled}"), compiles, "{version}: {run}");
        assert_eq!(run.contains("{module}"), !compiles, "{version}: {run}");
    }
}

#[test]
fn a_wheel_declares_where_its_wasi_is_not_the_programs() {
    let caveat = |spec, source| steps(spec, source, "caveats.files", "avx2").concat();
    assert_eq!(caveat("wasmtime@13.0.0", "pypi"), "");
    assert!(caveat("wasmtime@19.0.0", "pypi").contains("keep the old WASI"));
    assert!(caveat("wasmtime@20.0.0", "pypi").contains("a step at 20.0.0 is the wheel's"));
    assert_eq!(caveat("wasmtime@20.0.0", "github"), "");
}

/// A program whose one `call_indirect` has its table's index padded to five bytes.
const PADDED_CALL: &[u8] = b"\0asm\x01\0\0\0\
    \x01\x04\x01\x60\0\0\
    \x03\x02\x01\0\
    \x04\x04\x01\x70\0\x01\
    \x05\x03\x01\0\x01\
    \x07\x13\x02\x06memory\x02\0\x06_start\0\0\
    \x0a\x0d\x01\x0b\0\x41\0\x11\0\x80\x80\x80\x80\0\x0b";

#[test]
fn old_node_gets_a_flag_for_a_padded_call_and_only_then() {
    let home = Home::new();
    home.write("padded.wasm", PADDED_CALL);
    home.write("plain.wasm", stub::module(""));
    home.write_program(
        "node",
        "#!/bin/sh\nfor module; do :; done\n\
         if grep -q 'wasmdig probe' \"$module\"; then echo 'wasmdig probe'; else echo \"$@\"; fi\n",
    );
    let arguments = |version: &str, module: &str| {
        let line = format!("exec node@{version} --local node@{version}=node {module}.wasm");
        home.run(&line).exits(0).stdout
    };
    assert!(arguments("14.4.0", "padded").contains("--experimental-wasm-anyref"));
    assert!(arguments("16.4.0", "padded").contains("--experimental-wasm-reftypes"));
    assert!(!arguments("16.4.0", "plain").contains("reftypes"));
    assert!(!arguments("18.4.0", "padded").contains("reftypes"));
}

/// An edit to a launcher or a recipe would otherwise split users' stored histories in silence.
#[test]
fn no_shipped_statement_that_two_recipes_measure_the_same_has_lapsed() {
    let entry = regex_lite::Regex::new(r#"(?m)^(\w{16}) = "\w{16}" +# ([\w-]+),.* from (\S+)$"#);
    let entry = entry.unwrap();
    let manifests = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("manifests/runtimes");
    let mut checked = 0;
    for path in inside(manifests) {
        let runtime = path.file_stem().unwrap().display();
        let text = std::fs::read_to_string(&path).unwrap();
        for found in entry.captures_iter(&text) {
            let (line, [digest, source, version]) = found.extract();
            let today = steps(&format!("{runtime}@{version}"), source, "digest", "avx2");
            assert!(
                today.iter().any(|one| one == digest),
                "{runtime}: {line} is now among {today:?}"
            );
            checked += 1;
        }
    }
    assert!(checked >= 33, "only {checked} entries were recognised");
}

#[test]
fn the_built_in_dates_reach_back_to_2019() {
    let home = Home::new();
    for (runtime, year, version) in [
        ("node", 2019, "12.4.0"),
        ("node", 2021, "16.4.0"),
        ("node", 2023, "20.3.1"),
        ("bun", 2023, "0.6.9"),
        ("wasmtime", 2020, "0.16.0"),
        ("wasmer", 2020, "0.17.0"),
    ] {
        let line = format!("resolve -r {runtime} --as-of {year}-06-23 --offline");
        assert_eq!(fields(&home.json(&line), "version"), [version], "{line}");
    }
}

#[test]
fn the_launcher_of_wheels_names_a_library_that_it_cannot_load() {
    let home = Home::new();
    home.write("library.so", "not a library");
    home.run("--wasmtime-launcher-1 ./library.so 46.0.1 run module.cwasm")
        .exits(1)
        .tells(&["cannot load ./library.so"]);
}

/// Runs `line`, and gives how many runs have then had anything to measure.
fn runs_after(home: &Home, line: &str) -> String {
    home.run(line).exits(0);
    home.sql("SELECT count(*) FROM runs").concat()
}

fn digest(home: &Home) -> String {
    let mut rows = home.json("runtimes stub@1.0.0");
    rows.retain(|row| row["step"] == "digest");
    fields(&rows, "value").concat()
}

/// Changes the recipe, and states that it measures the same as before but for benchmarks with files.
fn change_harmlessly(home: &Home) {
    let earlier = digest(home);
    home.extend("env.HARMLESS = '1'");
    let today = digest(home);
    home.extend(&format!(
        "[[same_as]]\nexcept = ['files']\ndigests.{today} = '{earlier}'"
    ));
}

#[test]
fn a_statement_that_two_recipes_measure_the_same_lapses_with_the_next_change() {
    let home = offering(archive(&stub::reports("2000")));
    let run = "run -r stub --suite mine --rounds 2";
    assert_eq!(runs_after(&home, run), "1");
    change_harmlessly(&home);
    assert_eq!(runs_after(&home, run), "1");
    home.replace(MANIFEST, "HARMLESS = '1'", "HARMLESS = '2'");
    assert_eq!(runs_after(&home, run), "2");
}

#[test]
fn results_of_a_kind_that_the_statement_excepts_are_measured_again() {
    let home = offering(archive(""));
    let run = "run --module a.wasm -r stub --rounds 2";
    assert_eq!(runs_after(&home, run), "1");
    change_harmlessly(&home);
    assert_eq!(runs_after(&home, run), "1");
    home.replace(MANIFEST, "['files']", "['process']");
    assert_eq!(runs_after(&home, run), "2");
}
