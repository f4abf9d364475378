//! `update`: which lines it continues, with what, and when it does nothing.

use super::{figures::with_feature_sets, rig::*};
use crate::support::{
    forge,
    home::{Home, MANIFEST, Ran},
    stub::{self, reports},
};

const MINE: &str = "-r stub --suite mine --rounds 2";
const TREND: &str = "SELECT as_of, version, round(slowdown, 6) FROM trend ORDER BY as_of";
const RUNS: &str = "SELECT count(*) FROM runs";
const THIRD: &str = "/download/stub-3.0.0-linux.tar.gz";

pub fn on(home: &Home, day: &str, line: &str) -> Ran {
    home.command(line)
        .env("WASMDIG_TODAY", day)
        .output()
        .unwrap()
        .into()
}

/// Releases in January 2024, 2025 and 2026, of which the first two have been measured.
fn two_years(third: &str, flags: &str) -> Home {
    let home = yearly(&["a", "b"], &[&*reports("4000"), &reports("2000"), third]);
    on(
        &home,
        "2025-07-01",
        &format!("backfill 2024..2025 {MINE} {flags}"),
    )
    .exits(0);
    home
}

#[test]
fn a_new_release_joins_its_line_beside_its_neighbour_and_then_nothing_is_done() {
    let home = two_years(&reports("1000"), "--measure time,memory");
    let series = home.sql("SELECT series FROM series");
    on(&home, "2026-07-01", "update")
        .exits(0)
        .prints(&["2.0.0", "3.0.0", "−50.0%", "faster"]);
    assert_eq!(
        home.sql(TREND),
        [
            "2024-06-23,1.0.0,4.0",
            "2025-06-23,2.0.0,2.0",
            "2026-06-23,3.0.0,1.0"
        ]
    );
    assert_eq!(home.sql("SELECT series FROM series"), series);
    assert_eq!(home.sql("SELECT DISTINCT rounds FROM runs"), ["2"]);
    let last =
        "SELECT count(DISTINCT run_id) FROM measures WHERE measure = 'memory' AND version > '2'";
    assert_eq!(home.sql(last), ["1"]);

    let before = (home.sql(RUNS), home.sql(TREND));
    std::fs::remove_dir_all(home.path("cache")).unwrap();
    let ran = on(&home, "2026-08-01", "update --format json").exits(0);
    assert!(ran.tells(&["no new release"]).rows().is_empty());
    assert_eq!((home.sql(RUNS), home.sql(TREND)), before);
    assert!(
        home.json("cache list")
            .iter()
            .all(|row| row["runtime"].is_null())
    );
}

#[test]
fn a_line_keeps_its_cadence_and_takes_today_s_release() {
    let months = ["01", "02", "03", "04", "05", "06", "07", "08"];
    let bodies = months.map(|_| reports("2000"));
    for (flags, expected) in [
        ("2026-01..2026-03 --every release", "1 2 3 4 5 6 7 8"),
        ("2026-01..2026-03 --every month", "1 2 3 4 5 6 7 8"),
        ("2026-01..2026-04 --every quarter --on 01-15", "1 4 7 8"),
        ("2026-01..2026-03 --on 02-15", "2 8"),
    ] {
        let home = dated(&["a"], &bodies, |index| {
            format!("2026-{}-10", months[index])
        });
        on(&home, "2026-05-01", &format!("backfill {flags} {MINE}")).exits(0);
        on(&home, "2026-08-15", "update").exits(0);
        let versions = home.sql("SELECT substr(version, 1, 1) FROM by_version ORDER BY position");
        assert_eq!(versions.join(" "), expected, "{flags}");
    }
}

#[test]
fn feature_sets_and_variants_go_on_but_a_database_alone_cannot_give_flags() {
    let home = with_feature_sets(&[(4000, 2000), (3000, 1000)]);
    let variant = "--variant stub:tuned=LEVEL=2";
    let flags = "-r stub,stub:tuned --suite mine --rounds 2 --features mvp,lime1+simd128";
    on(&home, "2024-07-01", &format!("run {flags} {variant}")).exits(0);
    std::fs::copy(home.path(DB), home.path("copy.sqlite")).unwrap();
    let new =
        "SELECT mode, round(slowdown, 6) FROM by_version WHERE version = '2.0.0' ORDER BY 1, 2";
    home.run("update").exits(0);
    assert_eq!(
        home.sql(new),
        ["default,1.0", "default,3.0", "tuned,1.0", "tuned,3.0"]
    );

    std::fs::remove_dir_all(home.path("db/workloads")).unwrap();
    let ran = home.run("update --db copy.sqlite --format json").exits(0);
    let rows = ran
        .tells(&["if you trust them", "stub:tuned=LEVEL=2"])
        .rows();
    assert!(rows.iter().all(|row| row["mode"] == "default"));
    let rows = home.json(&format!("update --db copy.sqlite {variant}"));
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["mode"])),
        ["tuned"; 2]
    );
}

/// Gives the stub a source that compiles. Each build adds its package to the file `built`.
fn add_compiler(home: &Home) {
    let dates = "[releases]\ndates = { '1.0.0' = '2024-01-10' }";
    home.replace(MANIFEST, "[releases]", dates);
    home.extend("[[recipe]]\nsources = ['go']\nprograms.stub = 'bin/stub'");
    home.extend("[[source]]\nname = 'go'\nclass = 'compile'\nclient = 'go'\npackage = 'stub'");
    home.write_program("stub", &stub::script(&reports("3000")));
    let go = r#"echo $3 >> "$top/built"; mkdir -p "$GOBIN" && cp "$top/stub" "$GOBIN""#;
    home.write_program("tools/go", &format!("#!/bin/sh\n{}\n", rooted(home, go)));
}

#[test]
fn a_line_compiles_only_if_its_newest_build_did_and_the_user_allows_it() {
    let home = yearly(&["a"], &[reports("4000"), reports("2000"), reports("1000")]);
    add_compiler(&home);
    on(
        &home,
        "2024-07-01",
        &format!("run {MINE} --sources compile"),
    )
    .exits(0);
    for limited in [
        home.run("update --sources upstream"),
        home.run_under("export WASMDIG_SOURCES=upstream", "update"),
    ] {
        limited.exits(1).tells(&["--sources leaves out"]);
    }
    on(
        &home,
        "2025-07-01",
        &format!("run {MINE} --sources upstream"),
    )
    .exits(0);
    let _gone = home.server.withdraw(THIRD);
    home.run("update").exits(0).prints(&["unavailable"]);
    assert_eq!(home.text("built"), "stub@v1.0.0\n");
}

#[test]
fn a_runtime_that_is_compiled_again_on_a_fresh_machine_is_still_a_neighbour() {
    let home = yearly(&["a"], &[reports("4000"), reports("2000")]);
    add_compiler(&home);
    on(
        &home,
        "2024-07-01",
        &format!("run {MINE} --sources compile"),
    )
    .exits(0);
    std::fs::remove_dir_all(home.path("cache")).unwrap();
    home.run("update --fail-if-slower 5% --strict").exits(0);
    assert_eq!(home.text("built").lines().count(), 3);
}

#[test]
fn a_runtime_is_not_compiled_because_another_was() {
    let home = yearly(&["a"], &[reports("4000"), reports("2000")]);
    add_compiler(&home);
    let other = home
        .text(MANIFEST)
        .replace("name = \"stub\"", "name = 'other'");
    home.write("manifests/runtimes/other.toml", other);
    on(&home, "2024-07-01", &format!("run {MINE}")).exits(0);
    on(
        &home,
        "2024-07-01",
        "run -r other --suite mine --rounds 3 --sources compile",
    )
    .exits(0);
    let _gone = home.server.withdraw("/download/stub-2.0.0-linux.tar.gz");
    home.run("update --sources upstream,compile").exits(0);
    assert_eq!(
        home.sql(
            "SELECT runtime, source, rounds FROM by_version WHERE version = '2.0.0' ORDER BY 1"
        ),
        ["other,go,3", "stub,none,2"]
    );
    let paired = "SELECT count(DISTINCT run_id) FROM by_version WHERE runtime = 'other'";
    assert_eq!(home.sql(paired), ["1"]);
}

#[test]
fn a_watch_fails_on_a_release_that_is_slower_or_broken() {
    let fails_b = format!("[ $2 = b ] && exit 1\n{}", reports("2000"));
    for (third, status, phrase) in [
        (reports("2010"), 0, ""),
        (reports("3000"), 3, "is slower: +50.0%"),
        (fails_b, 3, "fails b"),
        ("exit 1".to_owned(), 3, "fails a"),
    ] {
        let home = two_years(&third, "");
        home.run("update --fail-if-slower 5%")
            .exits(status)
            .tells(&[phrase]);
        home.run("update --fail-if-slower 5% --strict").exits(0);
    }
}

#[test]
fn a_watch_fails_on_a_release_that_does_not_start_even_if_another_stands_in() {
    for flags in ["", "--nearest"] {
        let home = plain();
        on(&home, "2024-07-01", RUN).exits(0);
        let first = stub::script(&reports("2000"));
        let releases = [
            forge::stub_release(&home.server, "1.0.0", "2024-01-10", &first),
            forge::stub_release(&home.server, "2.0.0", "2025-01-10", "#!/bin/sh\nexit 1"),
        ];
        forge::list(&home.server, &releases);
        home.run(&format!("update --fail-if-slower 5% {flags}"))
            .exits(3)
            .tells(&["does not start, and 1.0.0 did"]);
    }
}

#[test]
fn a_watch_judges_a_release_on_a_feature_set_that_lagged_behind() {
    let home = with_feature_sets(&[(4000, 2000), (4000, 3000)]);
    let both = format!("{RUN} --features mvp,lime1+simd128");
    on(&home, "2024-07-01", &both).exits(0);
    home.run(&format!("{RUN} --features mvp")).exits(0);
    home.run("update --fail-if-slower 5%")
        .exits(3)
        .tells(&["lime1+simd128 features is slower: +50.0%"]);
}

#[test]
fn a_line_of_named_versions_takes_a_stand_in_when_told_to() {
    let home = yearly(&["a"], &[reports("4000"), reports("2000"), reports("1000")]);
    home.run("run -r stub@1.0.0 --suite mine --rounds 2")
        .exits(0);
    let _gone = home.server.withdraw(THIRD);
    home.run("update --nearest")
        .exits(0)
        .prints(&["−50.0%", "2.0.0 stands in"]);
    home.run("update").exits(0).tells(&["no new release"]);
}

#[test]
fn two_workloads_of_one_module_never_share_a_process() {
    let home = yearly(&["a"], &[reports("$2"), reports("$2 / 2")]);
    home.write("app.wasm", stub::module(""));
    for size in ["1000", "8000"] {
        let flags = "--module app.wasm --timing protocol --rounds 2 --measure time,memory";
        on(
            &home,
            "2024-07-01",
            &format!("run -r stub {flags} -- {size}"),
        )
        .exits(0);
    }
    home.run("update").exits(0);
    let given = "SELECT DISTINCT s.arguments, a.command ->> '$[#-1]'
        FROM all_results a JOIN raw_series s USING (series) ORDER BY 1";
    assert_eq!(home.sql(given), ["1000,1000", "8000,8000"]);
}

#[test]
fn an_edit_is_named_even_with_no_new_release() {
    let home = measured();
    home.write("manifests/suites/mine/a.wasm", stub::module("edited"));
    for line in ["update", "update --dry-run"] {
        home.run(line)
            .exits(1)
            .tells(&["mine is skipped", "no longer those"]);
    }
}

#[test]
fn a_watch_fails_on_a_crash_even_if_the_release_before_cannot_be_had() {
    let fails_b = format!("[ $2 = b ] && exit 1\n{}", reports("2000"));
    for (third, status, phrase) in [
        (reports("2000"), 0, "2.0.0 did not run beside it"),
        (fails_b, 3, "fails b, which 2.0.0 ran"),
    ] {
        let home = two_years(&third, "");
        std::fs::remove_dir_all(home.path("cache")).unwrap();
        let _gone = home.server.withdraw("/download/stub-2.0.0-linux.tar.gz");
        home.run("update --fail-if-slower 5%")
            .exits(status)
            .tells(&[phrase]);
    }
}

#[test]
fn a_strict_watch_fails_if_it_cannot_tell_what_has_been_released() {
    let home = plain();
    on(&home, "2024-07-01", RUN).exits(0);
    let watch = "update --fail-if-slower 5%";
    home.run(&format!("{watch} --offline")).exits(0);
    home.run(&format!("{watch} --offline --strict"))
        .exits(3)
        .tells(&["a new release of stub is not ruled out"]);
    home.run(&format!("{watch} --strict")).exits(0);
}

#[test]
fn a_watch_affords_the_placements_that_its_verdict_needs() {
    let body = |ns| format!("[ $# = 1 ] && exit; {}", reports(ns));
    let home = yearly(&["a"], &[body("2000"), body("2200")]);
    // Only the module as it is takes long, which is all that the budget goes by.
    let length = bytes(&home, "manifests/suites/mine/a.wasm").len();
    let compile = format!(r#"[ $(wc -c < "$1") = {length} ] && sleep 3.5; cp "$1" "$2""#);
    compile_ahead(&home, &compile);
    on(&home, "2024-07-01", "run -r stub --suite mine --rounds 4").exits(0);
    assert_eq!(home.sql("SELECT placements ISNULL FROM runs"), ["1"]);
    home.run("update --fail-if-slower 5%")
        .exits(3)
        .tells(&["is slower: +10.0%"]);
}

#[test]
fn a_watch_passes_a_failure_that_is_not_new() {
    let body = format!("[ $2 = c ] && exit 1\n{}", reports("2000"));
    let home = yearly(&["a", "b", "c", "d", "e"], &[&body, &body]);
    on(&home, "2024-07-01", &format!("run {MINE}")).exits(0);
    home.run("update --fail-if-slower 5% --precision 1%")
        .exits(0)
        .prints(&["2.0.0"]);
    assert_eq!(
        home.sql("SELECT precision FROM runs ORDER BY run_id DESC LIMIT 1"),
        ["0.01"]
    );
}

#[test]
fn a_release_that_cannot_be_had_is_asked_for_again_only_while_it_is_young() {
    for (flags, status) in [("", "unavailable"), ("--nearest", "2.0.0 stands in")] {
        let home = two_years(&reports("1000"), "");
        let served = home.server.withdraw(THIRD);
        on(
            &home,
            "2026-01-11",
            &format!("update {flags} --fail-if-slower 5% --strict"),
        )
        .exits(3)
        .prints(&[status]);
        home.server
            .route(THIRD, move |request, stream| served(request, stream));
        on(&home, "2026-01-12", "update")
            .exits(0)
            .tells(&["no new release"]);
        on(&home, "2026-01-18", "update")
            .exits(0)
            .prints(&["−50.0%"]);
    }
    let home = two_years(&reports("1000"), "");
    let served = home.server.withdraw(THIRD);
    on(&home, "2026-07-01", "update --fail-if-slower 5%")
        .exits(0)
        .tells(&["not judged"]);
    home.server
        .route(THIRD, move |request, stream| served(request, stream));
    home.run("update").exits(0).tells(&["no new release"]);
    home.run("update --retry").exits(0).prints(&["−50.0%"]);
}

#[test]
fn a_module_is_found_again_and_skipped_once_it_has_gone_or_changed_or_lacks_a_secret() {
    let home = yearly(&["a"], &[reports("4000"), reports("2000")]);
    allow_guest_settings(&home);
    for name in ["kept", "gone", "changed", "secret"] {
        home.write(&format!("{name}.wasm"), stub::module(name));
        let secret = if name == "secret" {
            "--env TOKEN=hunter2hunter2"
        } else {
            ""
        };
        let line =
            format!("run -r stub --module {name}.wasm --timing protocol --rounds 2 {secret} -- x");
        on(&home, "2024-07-01", &line).exits(0);
    }
    let series = home.sql("SELECT series FROM series");
    for file in std::fs::read_dir(home.path("db/workloads")).unwrap() {
        assert!(
            !std::fs::read_to_string(file.unwrap().path())
                .unwrap()
                .contains("hunter2")
        );
    }
    remove(&home, "gone.wasm");
    home.write("changed.wasm", stub::module("other"));
    let told = [
        "gone.wasm",
        "changed (x) is skipped",
        "set WASMDIG_SECRET_TOKEN",
    ];
    home.run("update --dry-run")
        .exits(0)
        .tells(&told)
        .prints(&["2.0.0"]);
    let mut elsewhere = home.command("update");
    Ran::from(elsewhere.current_dir(home.path("tools")).output().unwrap())
        .exits(0)
        .tells(&told);
    let updated =
        "SELECT suite, round(slowdown, 6) FROM by_version WHERE version = '2.0.0' ORDER BY 1";
    assert_eq!(home.sql(updated), ["kept,0.5"]);
    for (value, status) in [("another-value", 1), ("hunter2hunter2", 0)] {
        let mut command = home.command("update --suite secret");
        Ran::from(command.env("WASMDIG_SECRET_TOKEN", value).output().unwrap()).exits(status);
    }
    assert_eq!(home.sql(updated), ["kept,0.5", "secret,0.5"]);
    assert_eq!(home.sql("SELECT series FROM series"), series);
}

#[test]
fn other_hosts_comparisons_and_local_builds_are_left_alone() {
    let home = two_years(&reports("1000"), "--host far");
    home.run("compare stub@1 stub@2 --suite mine --rounds 2")
        .exits(0);
    home.run("update").exits(1).tells(&["has no lines", "far"]);
    home.write_program("branch", &stub::script(&reports("2000")));
    home.run("run -r stub@pr --local stub@pr=branch --suite mine --rounds 2")
        .exits(0);
    let runs = home.sql(RUNS);
    home.run("update").exits(1).tells(&["released versions"]);
    home.run("update --host far --dry-run")
        .exits(0)
        .prints(&["3.0.0"]);
    assert_eq!(home.sql(RUNS), runs);
}

#[test]
fn an_interrupted_update_resumes_and_is_still_judged() {
    let home = two_years(&format!("{HOLD}; {}", reports("3000")), "");
    assert!(Running::held(&home, "update").kill());
    remove(&home, "hold");
    home.run("update --fail-if-slower 5%")
        .exits(3)
        .tells(&["resuming"]);
}

#[test]
fn a_suite_of_the_home_goes_on_with_what_was_made_public() {
    let home = yearly(&["a"], &[reports("4000"), reports("2000")]);
    allow_guest_settings(&home);
    extend_suite(&home, "env = { SIZE = 'large' }");
    on(&home, "2024-07-01", &format!("{RUN} --public SIZE")).exits(0);
    home.run("update").exits(0);
    let hidden = "SELECT count(*) FROM raw_samples WHERE command LIKE '%<SIZE>%'";
    assert_eq!(home.sql(hidden), ["0"]);
}
