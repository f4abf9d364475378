//! Damage to built modules, and the locks that building takes.

use std::path::PathBuf;

use super::rig::*;
use crate::support::{
    home::Home,
    stub::{module, reports},
};

/// A home whose runtime fails on any module but the one that was built for it.
fn strict_home() -> Home {
    let home = single(&format!(
        "grep -q intact \"$1\" || exit 1\n{}",
        reports("2000")
    ));
    home.write("manifests/suites/mine/a.wasm", module("intact"));
    home
}

/// The files of this name among the cache's builds.
fn built_files(home: &Home, name: &str) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(home.path("cache/builds-v1")).into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    let found: Vec<_> = paths.filter(|path| path.ends_with(name)).collect();
    assert!(!found.is_empty(), "no {name} was built");
    found
}

fn damage(home: &Home, name: &str) {
    for path in built_files(home, name) {
        std::fs::write(path, module("broken")).unwrap();
    }
}

#[track_caller]
fn assert_measures_again(home: &Home) {
    home.run(&format!("{RUN} --again"))
        .exits(0)
        .prints(&["2.00×"]);
    assert_eq!(home.sql("SELECT DISTINCT status FROM results"), ["ok"]);
}

#[test]
fn a_damaged_copy_of_a_module_is_made_again() {
    let home = strict_home();
    home.run(RUN).exits(0);
    damage(&home, "module.wasm");
    assert_measures_again(&home);
}

#[test]
fn a_damaged_program_or_library_is_built_again() {
    let home = strict_home();
    let folder = home.path("manifests/suites/mine").display().to_string();
    let library = ["cp", &format!("{folder}/a.wasm"), "lib/part"];
    let link = r#"if [ $0 = native ]; then cp "$2/native" "$1"; else cp lib/part "$1"; fi"#;
    let program = ["sh", "-c", link, "{cpu}", "{output}", &folder];
    let keys = "format = 1\nname = 'mine'\nnames = ['a']\n\
        [defaults]\ntiming = 'protocol'\nsources = ['a.c']\nargs = ['{name}']";
    home.write("manifests/suites/mine/a.c", "");
    home.write(
        SUITE,
        format!("{keys}\n[build]\nlibrary = [{library:?}]\nprogram = [{program:?}]\n"),
    );
    home.run(RUN).exits(0);
    for name in ["module.wasm", "native", "part"] {
        damage(&home, name);
    }
    assert_measures_again(&home);
}

#[test]
fn pin_waits_for_a_measuring_wasmdig_and_names_its_process() {
    let home = single(&format!("{HOLD}\n{}", reports("2000")));
    let build = r#"echo >> "$top/builds"; cp a.wasm "$3""#;
    build_suite(&home, &["a"], build);
    let measuring = Running::held(&home, RUN);
    let builds = home.text("builds");
    let mut pinning = Running::start(home.command("pin -r stub --suite mine"));
    pinning.until_it_says(&format!("(pid {}, lock: ", measuring.pid()));
    assert_eq!(home.text("builds"), builds);
    remove(&home, "hold");
    measuring.finish().exits(0);
    pinning.finish().exits(0);
    assert!(home.text("builds").len() > builds.len());
}

#[test]
fn no_lock_file_outlasts_a_full_prune() {
    let home = plain();
    compile_ahead(&home, r#"cp "$1" "$2""#);
    home.run(RUN).exits(0);
    let locks = || -> Vec<PathBuf> {
        let entries = home.path("cache/locks").read_dir().unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    };
    let is_for_one_entry = |path: &PathBuf| path.extension().unwrap() == "make";
    assert!(!locks().iter().any(is_for_one_entry), "{:?}", locks());
    home.write("cache/locks/left-by-an-earlier-release.make", "");
    home.run("cache prune --all").exits(0);
    assert_eq!(locks(), [] as [PathBuf; 0]);
}

#[test]
fn an_install_waits_for_a_measuring_wasmdig_only_if_it_may_compile() {
    let home = single(&format!("{HOLD}\n{}", reports("2000")));
    let measuring = Running::held(&home, RUN);
    home.run("install stub").exits(0);
    let mut installing = Running::start(home.command("install stub --sources upstream,compile"));
    installing.until_it_says(&format!("(pid {}, lock: ", measuring.pid()));
    remove(&home, "hold");
    measuring.finish().exits(0);
    installing.finish().exits(0);
}

#[test]
fn a_long_compilation_is_reported_and_whoever_waits_for_it_names_its_process() {
    let home = plain();
    let compile = format!("if grep -q slow \"$1\"; then {HOLD}; fi; cp \"$1\" \"$2\"");
    compile_ahead(&home, &compile);
    home.write("manifests/suites/mine/a.wasm", module("slow"));
    let mut compiling = Running::held(&home, RUN);
    let mut waiting = Running::start(home.command("exec stub manifests/suites/mine/a.wasm"));
    waiting.until_it_says(&format!("(pid {})", compiling.pid()));
    waiting.until_it_says("still waiting for stub-");
    compiling.until_it_says("compiling modules");
    remove(&home, "hold");
    compiling.finish().exits(0);
    waiting.finish().exits(0);
}
