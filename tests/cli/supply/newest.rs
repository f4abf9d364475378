//! `doctor --releases`.

use super::{packages::with_npm, *};
use crate::support::home::MANIFEST;

const CHECK: &str = "doctor --releases -r stub --format json";

/// Lists 1.0.0, which works, and a 2.0.0 that first runs `newest`.
fn list_newest(home: &Home, newest: &str) -> Vec<Value> {
    let works = stub::script("while echo '@wasmdig ready'; read -r line; do :; done");
    let changed = works.replacen('\n', &format!("\n{newest}\n"), 1);
    let releases = vec![
        forge::stub_release(&home.server, "1.0.0", "2025-01-10", &works),
        forge::stub_release(&home.server, "2.0.0", "2026-01-10", &changed),
    ];
    forge::list(&home.server, &releases);
    releases
}

fn errors(ran: &Ran) -> Vec<String> {
    let mut rows = ran.rows();
    rows.retain(|row| row["status"] == "error");
    fields(&rows, "check name detail")
}

#[test]
fn a_newest_release_that_fits_its_manifest_passes() {
    let home = home();
    list_newest(&home, "");
    assert_eq!(
        fields(&home.run(CHECK).exits(0).rows(), "check name status"),
        ["start", "turns", "flags"].map(|check| format!("{check} stub@2.0.0:default ok"))
    );
}

#[test]
fn each_kind_of_mismatch_is_an_error() {
    let is_gc_probe = r#"[ "$2" = --gc ] && grep -q 'wasmdig probe' "$1""#;
    for (newest, check, detail) in [
        ("exit 1".to_owned(), "start", "exit status 1"),
        (
            r#"grep -q '@wasmdig ready' "$1" && exit"#.to_owned(),
            "turns",
            "cannot take turns",
        ),
        (
            r#"[ "$2" = --gc ] && exit 2"#.to_owned(),
            "flags",
            "rejects the flags for gc",
        ),
        (
            format!("{is_gc_probe} && exit 1"),
            "flags",
            "gc in spite of the flags",
        ),
    ] {
        let home = home();
        home.replace(MANIFEST, r#""{args}""#, r#""{args}", "{flags}""#);
        home.extend("[[recipe]]\nfeatures = ['gc']\nflags = ['--gc']");
        let takes_flag = format!("{newest}\n[ \"$2\" = --gc ] && set -- \"$1\"");
        list_newest(&home, &takes_flag);
        let found = errors(&home.run(CHECK).exits(1));
        assert!(
            matches!(&found[..], [one] if one.starts_with(check) && one.contains(detail)),
            "{found:?}"
        );
    }
}

#[test]
fn a_package_does_not_hide_an_archive_that_was_renamed() {
    let home = with_npm();
    let mut releases = list_newest(&home, "");
    releases[1]["assets"][0]["name"] = "stub-renamed.tar.gz".into();
    forge::list(&home.server, &releases);
    let found = errors(&home.run(CHECK).exits(1));
    assert!(found[0].contains("stub-renamed.tar.gz"), "{found:?}");
}

#[test]
fn an_upstream_that_gives_no_list_is_not_passed() {
    let home = home();
    home.server.file(forge::RELEASES, b"<html>".into());
    home.run(CHECK).exits(1);
}
