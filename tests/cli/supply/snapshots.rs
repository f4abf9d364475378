//! Pinning a selection, and replaying it elsewhere.

use super::*;
use crate::support::stub::reports;

const REPLAY: &str = "run --locked wasmdig.lock --trust";
const SUITE: &str = "manifests/suites/mine/suite.toml";
const NATIVE: &str = "manifests/suites/mine/native";
const MODULE: &str = "manifests/suites/mine/a.wasm";

/// A home that has pinned two versions, in a snapshot and a bundle. The second takes as long as
/// the file `ns` says.
fn pinned() -> Home {
    let home = home();
    home.write("ns", "2000");
    let variable = reports(&format!("$(cat '{}')", home.path("ns").display()));
    home.publish(&[
        ("1.0.0", "2024-01-10", &reports("4000")),
        ("2.0.0", "2025-01-10", &variable),
    ]);
    home.run("pin -r stub --as-of 2024,2025 --suite mine --rounds 3 --bundle all.tar.gz")
        .exits(0);
    home.asked();
    home
}

/// A home with no manifests, and these files of `from`.
fn elsewhere(from: &Home, files: &[&str]) -> Home {
    let home = Home::new();
    std::fs::remove_dir_all(home.path("manifests")).unwrap();
    for file in files {
        home.write(file, "");
        std::fs::copy(from.path(file), home.path(file)).unwrap();
    }
    home
}

#[test]
fn a_snapshot_replays_in_an_empty_home_with_no_api_call_whatever_its_manifests_say() {
    let origin = pinned();
    for manifest in [
        None,
        Some(stub::MANIFEST.replace("{args}", "--changed")),
        Some("not TOML".to_owned()),
    ] {
        let home = elsewhere(&origin, &[LOCK, NATIVE, MODULE]);
        manifest.iter().for_each(|text| home.write(MANIFEST, text));
        home.run(REPLAY).exits(0);
        let trend = home.sql("SELECT as_of, version, round(slowdown), rounds FROM trend");
        assert_eq!(trend, ["2024-12-31,1.0.0,4.0,3", "2025-12-31,2.0.0,2.0,3"]);
        assert_eq!(
            home.sql("SELECT count(*) FROM results WHERE command LIKE '%--changed%'"),
            ["0"]
        );
        let downloads: Vec<bool> = origin
            .asked()
            .iter()
            .map(|path| path.starts_with("/download/"))
            .collect();
        assert_eq!((downloads, home.asked().len()), (vec![true, true], 0));
    }
}

#[test]
fn a_changed_or_missing_module_stops_a_replay() {
    let home = elsewhere(&pinned(), &[LOCK, NATIVE]);
    home.run(REPLAY)
        .exits(1)
        .tells(&["needs a.wasm; put it back, or get it from its author"]);
    home.write(MODULE, stub::module("rebuilt"));
    home.run(REPLAY).exits(1).tells(&[
        &forge::sha256(&stub::module("")),
        &forge::sha256(&stub::module("rebuilt")),
    ]);
}

#[test]
fn a_bundle_replays_offline_and_a_damaged_one_is_refused() {
    let origin = pinned();
    let home = elsewhere(&origin, &["all.tar.gz"]);
    let bundle = std::fs::read(home.path("all.tar.gz")).unwrap();
    let forged = format!("downloads/{}", forge::sha256(b"one"));
    let damaged = [
        (bundle[..bundle.len() - 30].to_vec(), "cut short"),
        (archive(""), "it is not a bundle"),
        (
            forge::tar_gz(&[(LOCK, origin.text(LOCK).as_bytes()), (&forged, b"another")]),
            "Copy the bundle again",
        ),
    ];
    for (bytes, cause) in damaged {
        home.write("bad.tar.gz", bytes);
        home.run("run --locked bad.tar.gz --offline")
            .exits(1)
            .tells(&["cannot read the bundle bad.tar.gz", cause]);
        home.assert_nothing_kept();
    }
    // Some browsers decompress what they download.
    let mut plain = Vec::new();
    std::io::copy(&mut flate2::read::GzDecoder::new(&bundle[..]), &mut plain).unwrap();
    home.write("all.tar", plain);
    for name in ["all.tar", "all.tar.gz"] {
        home.delete_cache();
        home.run(&format!("run --locked {name} --trust --offline --again"))
            .exits(0)
            .prints(&["4.00×", "2.00×"]);
    }
    assert_eq!(origin.asked().len() + home.asked().len(), 0);
}

#[test]
fn a_replay_says_per_runtime_whether_it_reproduced() {
    let origin = pinned();
    origin
        .run("run -r stub --as-of 2024,2025 --suite mine --rounds 3")
        .exits(0);
    origin.write("ns", "3000");
    let home = elsewhere(&origin, &["all.tar.gz"]);
    home.run("run --locked all.tar.gz --against none.sqlite")
        .exits(1)
        .tells(&["there is no database none.sqlite"]);
    let against = format!(
        "run --locked all.tar.gz --trust --against \"{}\"",
        origin.path("db/results.sqlite").display()
    );
    assert_eq!(
        fields(&home.json(&against), "version reproduced"),
        ["1.0.0 yes", "2.0.0 no"]
    );
    origin
        .run(REPLAY)
        .exits(0)
        .prints(&["against the run that it repeats", "+50.0%"]);
}

#[test]
fn a_newer_damaged_or_cut_snapshot_is_refused_untouched() {
    let home = pinned();
    let text = home.text(LOCK);
    let refused = |bad: &str, cause: &str| {
        home.write(LOCK, bad);
        home.run(REPLAY).exits(1).tells(&[LOCK, cause]);
        assert_eq!(
            (
                home.text(LOCK).as_str(),
                home.path("db/results.sqlite").exists()
            ),
            (bad, false)
        );
    };
    for newer in ["format = 2", "format = 2\nfuture = true"] {
        refused(
            &text.replacen("format = 1", newer, 1),
            "from a newer wasmdig; this one reads format 1, so upgrade it",
        );
    }
    refused(
        &text.replacen("rounds = 3", "rounds = 4", 1),
        "wasmdig.lock:3: the snapshot was cut short or changed",
    );
    refused(
        &text.replacen("[settings]", "<<<<<<< HEAD\n[settings]", 1),
        "wasmdig.lock:5:",
    );
    for end in [
        text.rfind("[[runtime]]"),
        text.find("[files]"),
        text.find("[suite]"),
        Some(text.len() - 40),
    ] {
        refused(&text[..end.unwrap()], "cut short");
    }
    refused("", "the file is empty");
    home.run("run --locked none.lock")
        .exits(1)
        .tells(&["there is no snapshot none.lock; `wasmdig pin` writes one"]);
}

#[test]
fn a_snapshot_may_be_saved_by_other_tools_edited_on_purpose_and_narrowed() {
    let home = offering(archive(&format!(
        "printf 'one \\r\\ntwo'; echo >&2; ({}) >&2",
        reports("2000")
    )));
    home.write("manifests/suites/mine/input", "one \r\ntwo");
    home.replace(SUITE, "[defaults]", "[defaults]\nstdin = 'input'");
    home.run(PIN).exits(0);
    let text = home.text(LOCK);
    let processes = |line: &str| {
        fields(
            &home.json(&format!("{line} --dry-run")),
            "version processes",
        )
        .remove(0)
    };
    for saved in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        format!("# Ours.\n{}\n\n", text.replacen(" = ", "=", 4)),
    ] {
        home.write(LOCK, saved);
        assert_eq!(processes(REPLAY), "1.0.0 2");
    }
    home.write(
        LOCK,
        text.replacen("checksum", "# checksum", 1)
            .replacen("rounds = 2", "rounds = 5", 1),
    );
    assert_eq!(
        [
            processes(REPLAY),
            processes(&format!("{REPLAY} -r stub@1 --rounds 7"))
        ],
        ["1.0.0 5", "1.0.0 7"]
    );
    home.run(&format!("{REPLAY} -r stub@2"))
        .exits(1)
        .tells(&["Choose from stub@1.0.0"]);
}

#[test]
fn a_snapshot_depends_on_neither_its_writer_nor_the_day() {
    let home = home();
    home.replace(MANIFEST, "linux.tar.gz", "{target}.tar.gz");
    home.extend(
        "checksums = 'SUMS-{version}'\n\
         targets = { linux-x86_64 = 'linux', macos-aarch64 = 'macos' }",
    );
    let release = |version: &str, systems: &[&str]| {
        let built = |system| {
            (
                format!("stub-{version}-{system}.tar.gz"),
                archive(&format!("# {system}\n{}", reports("2000"))),
            )
        };
        let mut files: Vec<_> = systems.iter().map(built).collect();
        let sums: String = files
            .iter()
            .map(|(name, bytes)| format!("{}  {name}\n", forge::sha256(bytes)))
            .collect();
        files.push((format!("SUMS-{version}"), sums.into()));
        let assets = files
            .into_iter()
            .map(|(name, bytes)| forge::unvouched(&home.server, &name, bytes));
        forge::release(&format!("v{version}"), "2024-01-10", assets.collect())
    };
    forge::list(
        &home.server,
        &[
            release("1.0.0", &["linux", "macos"]),
            release("2.0.0", &["linux"]),
        ],
    );
    let linux = ("WASMDIG_PLATFORM", "linux-x86_64");
    let macos = ("WASMDIG_PLATFORM", "macos-aarch64");
    let pin = |line: &str, variables: &[(&str, &str)]| {
        home.run_env(&format!("{line} -o {LOCK} --bundle all.tar.gz"), variables)
            .exits(0);
        (
            home.text(LOCK),
            std::fs::read(home.path("all.tar.gz")).unwrap(),
        )
    };
    let first = pin(PIN, &[linux]);
    home.asked();
    home.run_env(REPLAY, &[macos]).exits(0);
    assert_eq!(
        (home.asked().concat().as_str(), &home.text(LOCK)),
        ("/download/stub-1.0.0-macos.tar.gz", &first.0)
    );
    assert_eq!(pin(PIN, &[linux, ("WASMDIG_TODAY", "2026-12-26")]), first);
    assert_eq!(pin(&format!("{PIN} --offline"), &[linux]), first);
    home.delete_cache();
    assert_eq!(pin(PIN, &[macos]).0, first.0);

    let (moved, _) = pin(&PIN.replace("1.0.0", "2.0.0"), &[linux]);
    assert!(
        !moved.contains("1.0.0") && !moved.contains("macos.tar.gz"),
        "{moved}"
    );
    home.run_env(REPLAY, &[macos])
        .exits(1)
        .prints(&["the snapshot has no build of it for macos-aarch64"]);
}

#[test]
fn a_pin_of_nothing_leaves_the_old_snapshot() {
    let home = pinned();
    let before = home.text(LOCK);
    home.run(&format!("{PIN} --sources package"))
        .exits(1)
        .tells(&["nothing was written", "--sources leaves out `upstream`"]);
    home.run("pin -r stub --as-of 2020 --suite mine")
        .exits(1)
        .tells(&["nothing was written"]);
    home.run(&format!("{PIN} --local stub@mine={NATIVE}"))
        .exits(1)
        .tells(&["a local build cannot be pinned"]);
    assert_eq!(home.text(LOCK), before);
}

#[test]
fn no_output_is_written_over_a_database_or_another_output() {
    let home = offering(archive(&stub::reports("2000")));
    home.run("run -r stub --suite mine --rounds 2 --db other.sqlite")
        .exits(0);
    for flags in [
        "-o other.sqlite",
        "--bundle other.sqlite",
        "-o db/results.sqlite",
        "-o same --bundle ./same",
    ] {
        home.run(&format!("{PIN} {flags}")).exits(2);
    }
    home.run("report --db other.sqlite --format csv -o other.sqlite")
        .exits(2)
        .tells(&["would be lost"]);
    home.run("report --db other.sqlite -o report.pdf")
        .exits(2)
        .tells(&["choose html"]);
    assert_eq!(home.json("report --db other.sqlite").len(), 1);
}

#[test]
fn a_snapshot_keeps_its_checksum_when_its_dates_lose_their_quotes() {
    let home = offering(archive(&stub::reports("2000")));
    home.run(PIN).exits(0);
    home.replace(LOCK, "\"2024-01-10\"", "2024-01-10T12:00:00Z");
    home.run("run --locked wasmdig.lock")
        .exits(0)
        .prints(&["2.00×"]);
}

#[test]
fn a_mistake_in_a_snapshot_without_a_checksum_is_not_called_damage() {
    let home = offering(archive(""));
    home.run(PIN).exits(0);
    home.replace(LOCK, "\nchecksum =", "\n# checksum =");
    // A runtime's manifest, which the snapshot holds, may have a key that starts alike.
    home.replace(LOCK, "\nassets =", "\nchecksums = 'SUMS'\nassets =");
    home.replace(LOCK, "copies = 1", "copies = '1'");
    let ran = home
        .run(REPLAY)
        .exits(1)
        .tells(&["Write it without quotes"]);
    assert!(!ran.stderr.contains("cut short"), "{ran}");
}
