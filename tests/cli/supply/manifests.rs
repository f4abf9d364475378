//! Manifests as people save and mistype them.

use super::*;

const SUITE: &str = "manifests/suites/mine/suite.toml";
const PLAN: &str = "run -r stub@1.0.0 --suite mine --dry-run";

#[test]
fn a_manifest_saved_by_windows_tools_loads_or_names_its_encoding() {
    let home = offering(archive(""));
    let clean = home.json(PLAN);
    for name in [MANIFEST, SUITE] {
        let text = home.text(name);
        let marked = format!("\u{feff}# Büro\n{text}").replace('\n', "\r\n");
        let utf16 =
            |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
        let little = utf16(u16::to_le_bytes);
        for bytes in [marked.as_bytes(), &little, &utf16(u16::to_be_bytes)] {
            home.write(name, bytes);
            assert_eq!(home.json(PLAN), clean);
        }
        home.write(name, [b"\n# B\xfcro\n", text.as_bytes()].concat());
        home.run(PLAN).exits(1).tells(&[&format!(
            "{name}:2: this is not UTF-8; save the file again as UTF-8"
        )]);
        home.write(name, text);
    }
}

/// Checks that the file, with `old` replaced by `new`, is refused at the last line of `new`, before any request.
#[track_caller]
fn refused(home: &Home, name: &str, (old, new, cause): (&str, &str, &str)) {
    let text = home.text(name);
    let line = text[..text.find(old).unwrap()].matches('\n').count() + new.lines().count();
    home.replace(name, old, new);
    home.run("run -r stub --suite mine")
        .exits(1)
        .tells(&[&format!("{name}:{line}: "), cause]);
    assert_eq!((home.asked().len(), home.path("db").exists()), (0, false));
    home.write(name, text);
}

#[test]
fn a_misspelt_or_misplaced_key_is_refused_before_any_work() {
    let home = offering(archive(""));
    let runtime = [
        ("programs =", "porgrams =", "Did you mean `programs`?"),
        ("[releases]", "[release]", "Did you mean `releases`?"),
        (
            "[releases]",
            "[releases]\nwarmup_ms = 5",
            "unknown key `warmup_ms`",
        ),
        ("\"upstream\"", "'upsteam'", "Did you mean `upstream`?"),
    ];
    runtime
        .into_iter()
        .for_each(|case| refused(&home, MANIFEST, case));
    let suite = [
        (
            "format = 1",
            "format = 1\nruonds = 50",
            "Did you mean `rounds`?",
        ),
        (
            "[defaults]",
            "[defaults]\nrounds = 50",
            "unknown key `rounds`",
        ),
    ];
    suite
        .into_iter()
        .for_each(|case| refused(&home, SUITE, case));
}

#[test]
fn a_wrong_value_is_refused_at_its_own_line() {
    let home = offering(archive(""));
    home.extend("\n[[recipe]]\n# here");
    let cases = [
        (
            "# here",
            "platforms = ['linux-x64']",
            "Did you mean `linux-x86_64`?",
        ),
        ("# here", "modes=['stub']", "unknown mode `stub`"),
        ("# here", "flags = ['{modul}']", "Did you mean `module`?"),
        (
            "# here",
            "assets = ['stub-[.tar.gz']",
            "unclosed character class",
        ),
        ("# here", "versions = '14 to 22'", "version"),
        ("# here", "flags = [“-O”]", "curly quote"),
        ("# here", "warmup_ms = '300'", "invalid type"),
        (
            "# here",
            "[[recipe]] # second\nsources = ['gitlab']",
            "unknown source `gitlab`",
        ),
        (
            "github = \"maker/stub\"",
            "github='https://example.org/maker/stub'",
            "OWNER/REPO",
        ),
        ("\"stub\"", "'other'", "must match the file's"),
    ];
    cases
        .into_iter()
        .for_each(|case| refused(&home, MANIFEST, case));
    home.replace(MANIFEST, "run =", "# run =");
    home.run("runtimes")
        .exits(1)
        .tells(&["no recipe has a `run`"]);
    home.replace(MANIFEST, "format = 1", "format = 2\nfuture = true");
    home.run("runtimes")
        .exits(1)
        .tells(&["from a newer wasmdig"]);
}

#[test]
fn the_home_overrides_a_built_in_manifest_and_editors_files_are_ignored() {
    let home = home();
    home.write(
        "manifests/runtimes/bun.toml",
        stub::MANIFEST.replace("name = \"stub\"", "name = 'bun'\ndescription = 'Ours'"),
    );
    ["._stub.toml", ".#stub.toml", "stub.toml~"]
        .iter()
        .for_each(|name| home.write(&format!("manifests/runtimes/{name}"), b"\xff"));
    assert_eq!(fields(&home.json("runtimes bun"), "description"), ["Ours"]);
}

#[test]
fn a_date_may_be_written_without_quotes() {
    let home = Home::new();
    let dates = "[releases]\ndates_through = 2026-12-31\ndates = { '1.0.0' = 2024-01-10, '2.0.0' = 2025-01-10T09:30:00Z }";
    home.replace(MANIFEST, "[releases]", dates);
    let rows = home.json("releases stub --offline");
    let published: Vec<_> = rows
        .iter()
        .map(|row| row["published"].as_str().unwrap())
        .collect();
    assert_eq!(published, ["2024-01-10", "2025-01-10"]);
}
