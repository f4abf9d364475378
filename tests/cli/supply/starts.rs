//! Builds that are installed and yet cannot start.

use super::{packages::with_npm, *};
use crate::support::home::MANIFEST;

/// What Linux's loader says and does about a program that needs a missing library.
const LACKS_LIBRARY: &str = "#!/bin/sh\necho \"$0: error while loading shared libraries: \
    libtinfo.so.5: cannot open shared object file: No such file or directory\" >&2\nexit 127\n";

/// Lists releases of `stub`, a year apart from 2020 on, each a version and its whole program.
fn list_programs(home: &Home, programs: &[(&str, &str)]) {
    let release = |((version, program), year): (&(&str, &str), u32)| {
        forge::stub_release(&home.server, version, &format!("{year}-01-10"), program)
    };
    let releases: Vec<Value> = programs.iter().zip(2020..).map(release).collect();
    forge::list(&home.server, &releases);
}

#[test]
fn a_build_that_does_not_start_gives_way_to_the_next_source() {
    let home = with_npm();
    list_programs(&home, &[("2.0.0", LACKS_LIBRARY)]);
    home.run("run -r stub@2.0.0 --suite mine --rounds 2")
        .exits(0)
        .tells(&["passed over stub 2.0.0 from github", "libtinfo.so.5"]);
    assert_eq!(
        home.sql("SELECT DISTINCT version, source, status FROM results WHERE runtime = 'stub'"),
        ["2.0.0,npm,ok"]
    );
}

#[test]
fn with_no_other_source_the_cure_is_named_and_only_nearest_takes_another_release() {
    let home = home();
    let works = stub::script(&stub::reports("2000"));
    list_programs(&home, &[("1.0.0", &works), ("2.0.0", LACKS_LIBRARY)]);
    let cure = ["needs the library libtinfo.so.5", "Install "];
    let installed = home.run("install stub@2.0.0").exits(0);
    installed
        .tells(&["is installed but does not start"])
        .tells(&cure);
    let run = "run -r stub@2.0.0 --suite mine --rounds 2";
    home.run(run)
        .exits(1)
        .prints(&["cannot start", "libtinfo.so.5"]);
    assert_eq!(
        fields(
            &home.json(&format!("{run} --nearest")),
            "version wanted_version status"
        ),
        ["1.0.0 2.0.0 ok"]
    );
}

#[test]
fn a_release_is_measured_once_its_library_has_been_installed() {
    let home = home();
    let library = home.path("library");
    let works = stub::script(&stub::reports("2000"));
    let program = format!(
        "#!/bin/sh\nif [ ! -e '{}' ]; then\n{LACKS_LIBRARY}fi\n{works}",
        library.display()
    );
    list_programs(&home, &[("1.0.0", &program)]);
    let run = "run -r stub@1.0.0 --suite mine --rounds 2";
    home.run(run).exits(1).prints(&["cannot start"]);
    home.write("library", "");
    assert_eq!(fields(&home.json(run), "version status"), ["1.0.0 ok"]);
}

#[test]
fn the_search_for_a_stand_in_ends_after_three_releases_that_do_not_start() {
    let home = home();
    let versions = ["1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0"];
    list_programs(
        &home,
        &versions.map(|version| (version, "#!/bin/sh\nexit 1")),
    );
    home.run("install stub@5.0.0 --nearest")
        .exits(0)
        .tells(&["stub@5.0.0 is installed but does not start"]);
    assert_eq!(home.cached("installs").len(), 3);
}

#[test]
fn releases_that_lack_one_library_do_not_use_up_the_search_for_a_stand_in() {
    let home = home();
    let works = stub::script(&stub::reports("2000"));
    let mut programs = vec![("1.0.0", works.as_str())];
    programs.extend(["2.0.0", "3.0.0", "4.0.0", "5.0.0"].map(|version| (version, LACKS_LIBRARY)));
    list_programs(&home, &programs);
    let rows = home.json("run -r stub@5.0.0 --nearest --suite mine --rounds 2");
    assert_eq!(fields(&rows, "version status"), ["1.0.0 ok"]);
}

#[test]
fn a_flag_that_a_release_rejects_is_blamed_on_the_manifest_and_not_the_runtime() {
    let needs_simd = r#"(module (memory (export "memory") 1)
        (func (export "_start") (drop (v128.const i64x2 0 0))))"#;
    let rejects = r#"case "$*" in *--old*) echo 'no such thing: --old' >&2; exit 2 ;; esac"#;
    let program = stub::script(&stub::reports("2000")).replacen('\n', &format!("\n{rejects}\n"), 1);
    for (recipe, benchmark, need) in [
        (
            "[[recipe]]\nfeatures = ['simd128']\nflags = ['--old']",
            "",
            "flags for simd128",
        ),
        ("dir = ['--old']", "scratch = true", "flags for folders"),
        (
            "var = ['--old']",
            "env = { A = 'b' }",
            "flags for variables",
        ),
    ] {
        let home = home();
        home.replace(
            MANIFEST,
            r#""{args}""#,
            r#""{args}", "{flags}", "{dirs}", "{vars}""#,
        );
        home.extend(recipe);
        list_programs(&home, &[("1.0.0", &program)]);
        let suite = "manifests/suites/mine/suite.toml";
        home.write(suite, home.text(suite) + benchmark);
        home.write(
            "manifests/suites/mine/a.wasm",
            wat::parse_str(needs_simd).unwrap(),
        );
        home.run("run -r stub@1.0.0 --suite mine --bench a --rounds 2")
            .exits(1);
        let failures = home.sql("SELECT DISTINCT status, message FROM failures");
        let [failure] = &failures[..] else {
            panic!("{failures:?}")
        };
        for part in [
            "cannot_start",
            need,
            "Correct manifests/runtimes/stub.toml",
            "no such thing",
        ] {
            assert!(failure.contains(part), "{failure}");
        }
        let refused = "SELECT count(*) FROM feature_support WHERE NOT supported";
        assert_eq!(home.sql(refused), ["0"]);
    }
}

#[test]
fn a_feature_that_is_refused_although_its_flag_is_taken_is_unsupported() {
    let home = home();
    home.replace(MANIFEST, r#""{args}""#, r#""{args}", "{flags}""#);
    home.extend("[[recipe]]\nfeatures = ['gc']\nflags = ['--gc']");
    // Only the probe that needs no feature bears the feature's name as a label.
    let program = stub::script(
        r#"[ "$2" = --gc ] && { grep -q wasmdiggc "$1"; exit; }; echo '@wasmdig batch 1 1000000'; echo '@wasmdig done'"#,
    );
    list_programs(&home, &[("1.0.0", &program)]);
    home.run("run -r stub@1.0.0 --suite mine --rounds 2")
        .exits(0);
    let refused = home.sql("SELECT feature FROM feature_support WHERE NOT supported");
    assert_eq!(refused, ["gc"]);
}

#[test]
fn a_flag_that_keeps_a_release_from_starting_names_the_manifest() {
    let home = home();
    let program = "#!/bin/sh\necho \"error: unexpected argument '--old' found\" >&2\nexit 2";
    list_programs(&home, &[("1.0.0", program)]);
    home.run(INSTALL)
        .exits(0)
        .tells(&["Correct manifests/runtimes/stub.toml for version 1.0.0"]);
}

#[test]
fn a_manifests_hint_comes_before_a_misleading_message() {
    let home = home();
    home.extend("hints.'no SSE' = 'It does not know this CPU'");
    let program = "#!/bin/sh\necho 'the host has no SSE' >&2\nexit 1";
    list_programs(&home, &[("1.0.0", program)]);
    home.run(INSTALL)
        .exits(0)
        .tells(&["It does not know this CPU (", "the host has no SSE"]);
}

#[test]
fn an_install_whose_program_was_changed_is_made_again_from_its_download() {
    let home = offering(archive("echo whole"));
    home.run(INSTALL).exits(0);
    let program = home.cached("installs")[0].join("files").join(PROGRAM);
    std::fs::write(program, stub::script("echo wrong")).unwrap();
    home.asked();
    let ran = home.run(EXEC).exits(0).tells(&["is damaged"]);
    assert_eq!((ran.stdout.as_str(), home.asked().len()), ("whole\n", 0));
}

#[test]
fn a_library_is_refused_as_a_local_build() {
    let home = home();
    home.write_program("libstub.so", "");
    home.run("exec stub@mine --local stub@mine=libstub.so a.wasm")
        .exits(1)
        .tells(&["is a library", "give the program `stub`"]);
}

#[test]
fn a_missing_launcher_stops_only_the_recipes_that_name_it() {
    let home = home();
    home.extend("[[recipe]]\nversions = '>=2'\nenv.SCRIPT = '{launcher:gone.py}'");
    let works = stub::script(&stub::reports("2000"));
    list_programs(&home, &[("1.0.0", &works), ("2.0.0", &works)]);
    let run = "run -r stub@1,stub@2 --suite mine --rounds 2";
    assert_eq!(
        fields(&home.json(run), "version status"),
        ["1.0.0 ok", "2.0.0 cannot_start"]
    );
    home.run(run)
        .exits(0)
        .prints(&["names the launcher gone.py"]);
}
