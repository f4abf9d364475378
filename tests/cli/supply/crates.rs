//! A suite's `[sources]`: which crates are fetched, how they are verified, and how they travel.

use super::*;

const SUITE: &str = "manifests/suites/mine/suite.toml";
const RUN: &str = "run -r stub@1.0.0 --suite mine --rounds 2";
const REGISTRY: &str = "registry/cache/index";

/// Logs the name of the crate that it is asked for, and answers as Cargo does.
const CARGO: &str = r#"#!/bin/sh
home=${0%/tools/*}
while read -r key _ value; do [ "$key" = package ] && name=$value; done < Cargo.toml
echo "$name" >> "$home/fetched"
folder="$home/registry/src/index/$(eval echo "$name")-1.0.0"
echo "{\"packages\": [{\"name\": $name, \"manifest_path\": \"$folder/Cargo.toml\"}]}"
"#;

/// The programs `a` and `b` each take their module from a crate of their own, and their native
/// twin from the crate `shared`.
fn with_crates() -> Home {
    let home = Home::new();
    home.publish(&[("1.0.0", "2024-01-10", &stub::reports("2000"))]);
    home.write_program("tools/cargo", CARGO);
    let pick = "if [ $0 = native ]; then cp lib/native \"$1\" && chmod +x \"$1\"; \
                else cp source/$2/file \"$1\"; fi";
    let program = ["sh", "-c", pick, "{cpu}", "{output}", "{name}"];
    let mut manifest = format!(
        "format = 1\nname = 'mine'\nnames = ['a', 'b']\n[defaults]\ntiming = 'protocol'\n\
         args = ['{{name}}']\n[build]\nlibrary = [['cp', 'source/shared/file', 'lib/native']]\n\
         program = [{program:?}]\n"
    );
    let native = format!("#!/bin/sh\n{}\n", stub::reports("1000"));
    for (name, file, programs) in [
        ("shared", native.into_bytes(), ""),
        ("a", stub::module("a"), "programs = ['a']"),
        ("b", stub::module("b"), "programs = ['b']"),
    ] {
        let archive = forge::tar_gz(&[(&format!("{name}-1.0.0/file"), &file)]);
        manifest += &format!(
            "[sources.{name}]\ncrate = '{name}'\nversion = '1.0.0'\nsha256 = '{}'\n{programs}\n",
            forge::sha256(&archive)
        );
        home.write(&format!("{REGISTRY}/{name}-1.0.0.crate"), archive);
    }
    home.write(SUITE, manifest);
    home.write("fetched", "");
    home
}

fn fetched(home: &Home) -> String {
    let names = home.text("fetched").replace('"', "");
    names.lines().collect::<Vec<_>>().join(" ")
}

#[test]
fn only_the_crates_of_the_chosen_benchmarks_are_fetched_and_each_only_once() {
    let home = with_crates();
    home.run(&format!("{RUN} --bench a"))
        .exits(0)
        .prints(&["2.00×"]);
    assert_eq!(fetched(&home), "shared a");
    home.run(&format!("{RUN} --bench b --offline"))
        .exits(1)
        .tells(&["cannot get the suite's source, b 1.0.0", "--offline"]);
    home.run(RUN).exits(0);
    std::fs::remove_dir_all(home.path("cache/builds-v1")).unwrap();
    home.run(&format!("{RUN} --offline --again")).exits(0);
    assert_eq!(fetched(&home), "shared a b");
}

#[test]
fn a_crate_that_differs_from_its_digest_or_has_no_archive_is_refused() {
    let home = with_crates();
    let archive = format!("{REGISTRY}/a-1.0.0.crate");
    home.write(&archive, "changed");
    home.run(RUN).exits(1).tells(&[
        "SHA-256 mismatch for the crate a 1.0.0",
        &forge::sha256(b"changed"),
    ]);
    std::fs::remove_file(home.path(&archive)).unwrap();
    home.run(RUN).exits(1).tells(&["cargo has no .crate file"]);
}

#[test]
fn a_bundle_carries_its_crates_and_no_compiler_that_nothing_runs() {
    let origin = with_crates();
    origin
        .run(&format!("{PIN} --bench b --bundle all.tar.gz"))
        .exits(0);
    assert_eq!(fetched(&origin), "shared b");
    assert!(!origin.asked().iter().any(|path| path.contains("zig")));
    assert!(origin.text(LOCK).contains("[toolchain]"));

    let home = Home::new();
    std::fs::copy(origin.path("all.tar.gz"), home.path("all.tar.gz")).unwrap();
    home.run("run --locked all.tar.gz --trust --offline")
        .exits(0)
        .prints(&["2.00×"]);
}

#[test]
fn faults_in_a_table_of_sources_are_named() {
    for (old, new, message) in [
        ("programs = ['b']", "programs = ['c']", "program `c`"),
        ("[sources.b]", "[sources.'../b']", "names a folder"),
        ("[sources.b]", "[sources.A]", "only in case"),
        (
            "[defaults]",
            "[defaults]\nmodule = 'suite.toml'",
            "unpacked only for",
        ),
    ] {
        let home = with_crates();
        home.replace(SUITE, old, new);
        home.run(RUN).exits(1).tells(&["suite.toml:", message]);
    }
}
