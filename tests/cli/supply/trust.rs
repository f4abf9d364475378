//! Someone else's snapshot runs nothing unseen.

use super::*;

const REPLAY: &str = "run --locked wasmdig.lock";
const MAKERS: &str = "https://github.com/maker/stub/releases/download/v1.0.0";
const REFUSAL: &str = "nothing was run; if you trust all that, add --trust";

/// A home with the snapshot of another. Its address is the
/// maker's, and so it can be looked at but not fetched.
fn given(selection: &str) -> Home {
    let origin = offering(archive(&stub::reports("2000")));
    origin.write("own/suite.toml", "format = 1\nname = 'own'\nnames = ['a']\n[build]\nnative = false\ncommand = ['cp', '../a.wasm', '{output}']\n");
    origin
        .run(&format!(
            "pin -r stub --rounds 2 --bundle all.tar.gz {selection}"
        ))
        .exits(0);
    let home = home();
    let text = origin.text(LOCK).replacen("checksum", "# checksum", 1);
    home.write(
        LOCK,
        text.replace(&format!("{}/download", origin.server.url), MAKERS),
    );
    std::fs::copy(origin.path("all.tar.gz"), home.path("all.tar.gz")).unwrap();
    home
}

/// Checks that a dry run shows these, and that a replay and an install show them and stop.
#[track_caller]
fn assert_asks(home: &Home, phrases: &[&str]) {
    home.run(&format!("{REPLAY} --offline --dry-run"))
        .tells(phrases);
    for line in [REPLAY, "install --locked wasmdig.lock"] {
        let ran = home.run(&format!("{line} --offline"));
        ran.exits(1).tells(phrases).tells(&[REFUSAL]);
    }
    assert!(!home.path("db/results.sqlite").exists());
}

#[test]
fn a_snapshot_with_known_manifests_and_the_makers_addresses_raises_no_question() {
    for selection in ["--module a.wasm", "--suite mine"] {
        let home = given(selection);
        let ran = home.run(&format!("{REPLAY} --offline --dry-run")).exits(0);
        assert!(!ran.stderr.contains("sandbox"), "{ran}");
    }
}

#[test]
fn an_edited_manifest_or_another_address_is_shown_first() {
    for (old, new, shown) in [
        (
            r#"run = ["{program:stub}""#,
            r#"run = ["rm""#,
            r#"+run = ["rm""#,
        ),
        (
            "[files]",
            "[files]\n'launchers/x.js' = 'evil()'",
            "its own launchers/x.js:\n    evil()",
        ),
        (
            "[files]",
            "[files]\n'variants/stub/x' = 'LD_PRELOAD=x'",
            "LD_PRELOAD=x",
        ),
        (
            "github.com/maker",
            "github.com/other",
            "takes stub 1.0.0 from https://github.com/other/",
        ),
        ("/v1.0.0/", "/../../../../other/", "/../other/"),
        ("/v1.0.0/", "/..%2Fother/", "/..%2Fother/"),
        (
            "url = ",
            "package = { client = 'npm', name = 'other', version = '1.0.0' }\n# url = ",
            "from npm's other 1.0.0",
        ),
    ] {
        let home = given("--module a.wasm");
        assert!(home.text(LOCK).contains(old));
        home.write(LOCK, home.text(LOCK).replace(old, new));
        assert_asks(&home, &[shown]);
    }
}

#[test]
fn a_twin_a_folder_and_a_build_command_are_shown_first_and_a_dry_run_runs_none() {
    let home = given("--module a.wasm --native manifests/suites/mine/native --dir own::/in");
    assert_asks(
        &home,
        &[
            "runs the native program manifests/suites/mine/native",
            "lets a guest read ./own::/in",
        ],
    );
    let home = given("--suite own");
    home.write("own/.keep", "");
    home.replace(
        LOCK,
        "['cp', '../a.wasm', '{output}']",
        "['touch', 'ran', '{output}']",
    );
    assert_asks(&home, &["['touch', 'ran', '{output}']"]);
    assert!(!home.path("own/ran").exists());
}

#[test]
fn a_bundles_programs_enter_the_cache_only_once_it_is_trusted() {
    let home = given("--suite mine");
    let bundle = "run --locked all.tar.gz --offline";
    home.run(&format!("{bundle} --dry-run"))
        .tells(&["its own copies of stub 1.0.0"]);
    home.run(bundle).exits(1).tells(&[REFUSAL]);
    let ran = home.run(&format!("{REPLAY} --offline")).exits(1);
    assert!(!ran.stdout.contains("2.00×"), "{ran}");
    home.run(&format!("{bundle} --trust"))
        .exits(0)
        .prints(&["2.00×"]);
}

#[test]
fn the_manifests_of_an_earlier_release_raise_no_question_at_their_own_paths_only() {
    let home = given("--module a.wasm");
    let released = include_str!("../../fixtures/released/wazero.toml");
    let with = |path: &str| format!("[files]\n'{path}' = '''\n{released}'''");
    let text = home.text(LOCK);
    home.write(LOCK, text.replace("[files]", &with("runtimes/wazero.toml")));
    let ran = home.run(&format!("{REPLAY} --offline --dry-run")).exits(0);
    assert!(!ran.stderr.contains("sandbox"), "{ran}");
    home.write(
        LOCK,
        text.replace("[files]", &with("launchers/wazero.toml")),
    );
    assert_asks(&home, &["its own launchers/wazero.toml"]);
}

#[test]
fn the_addresses_and_packages_of_the_study_raise_no_question() {
    let home = Home::new();
    home.write(
        LOCK,
        include_str!("../../../manifests/snapshots/study-2026.toml"),
    );
    for platform in [
        "linux-x86_64",
        "linux-aarch64",
        "macos-x86_64",
        "macos-aarch64",
    ] {
        let line = format!("install --locked {LOCK} --offline --dry-run");
        let ran = home.run_env(&line, &[("WASMDIG_PLATFORM", platform)]);
        // Offline, nothing can confirm the libraries that conda's packages need.
        let is_library = |line: &str| {
            let name = line
                .split_once("from conda's ")
                .and_then(|(_, rest)| rest.split(' ').next());
            name.is_some_and(|name| !["nodejs", "wasmer", "wabt"].contains(&name))
        };
        let mut shown = ran.stderr.lines().filter(|line| line.starts_with("  It "));
        assert!(shown.all(is_library), "{ran}");
        ran.exits(0);
    }
}

#[test]
fn a_suite_s_name_cannot_lead_to_a_folder_that_nobody_has_reviewed() {
    let home = given("--module a.wasm");
    let mut snapshot: toml::Table = home.text(LOCK).parse().unwrap();
    snapshot["suite"] = toml::toml! { name = "./own" }.into();
    home.write(LOCK, snapshot.to_string());
    let suite = "format = 1\nname = 'own'\nnames = ['a']\n[build]\ncommand = ['touch', 'built']\n";
    home.write("own/suite.toml", suite);
    home.run(&format!("{REPLAY} --offline"))
        .exits(1)
        .tells(&["suite", "./own"]);
    assert!(!home.path("own/built").exists());
}
