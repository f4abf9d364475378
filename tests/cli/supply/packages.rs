//! Package sources, through scripts in place of the clients, and falling back to them.

use serde_json::json;

use super::*;
use crate::support::forge::sha256;

/// Puts a client on the PATH that logs its calls to `calls`, and works from the home's `store`.
fn client(home: &Home, name: &str, cases: &str) {
    let script = format!(
        "#!/bin/sh\nS=\"${{0%/*}}/../store\"\necho \"$*\" >> \"$S/../calls\"\ncase \"$*\" in\n{cases}\nesac\n"
    );
    home.write_program(&format!("tools/{name}"), &script);
}

/// A home whose `stub` has built-in dates and a second source.
fn with_source(class: &str, client: &str) -> Home {
    let home = home();
    let dates = "{ '1.0.0' = '2023-01-10', '2.0.0' = '2024-01-10', '2.1.0' = '2025-01-10', '3.0.0' = '2026-01-10' }";
    home.replace(
        MANIFEST,
        "[releases]",
        &format!("[releases]\ndates = {dates}\ndates_through = '2026-12-25'"),
    );
    home.extend(&format!("[[source]]\nname = '{client}'\nclass = '{class}'\nclient = '{client}'\npackage = 'stub-bin'"));
    home.write("store/.keep", "");
    home
}

/// npm has 1.0.0 and 2.0.0, the second twice as fast.
pub(super) fn with_npm() -> Home {
    let home = with_source("package", "npm");
    home.write("store/stub-bin@1.0.0", archive(&stub::reports("4000")));
    home.write("store/stub-bin@2.0.0", archive(&stub::reports("2000")));
    client(
        &home,
        "npm",
        "view*) echo '[\"1.0.0\", \"2.0.0\"]';;\n'pack --ignore-scripts '*) cp \"$S/$3\" stub.tgz;;",
    );
    home
}

#[test]
fn an_unreachable_upstream_is_noted_once_and_packages_take_over() {
    let home = with_npm();
    let (closed, _held) = home.server.closed_port();
    let variables =
        ["WASMDIG_GITHUB_API", "WASMDIG_NODE_MIRROR"].map(|name| (name, closed.as_str()));
    let ran = home
        .run_env(
            "backfill 2023..2024 -r stub,node,wazero --suite mine --rounds 2",
            &variables,
        )
        .exits(0);
    assert_eq!(
        ran.stderr.matches("unreachable").count(),
        1,
        "{}",
        ran.stderr
    );
    ran.prints(&["github: upstream is unreachable"])
        .tells(&["going on without upstream"]);
    let measured =
        home.sql("SELECT version, source, round(slowdown) FROM trend WHERE status = 'ok'");
    assert_eq!(measured, ["1.0.0,npm,4.0", "2.0.0,npm,2.0"]);
    assert_eq!(home.text("calls").matches("view").count(), 1);
}

#[test]
fn a_download_that_fails_is_noted_when_a_package_takes_its_place() {
    let home = with_npm();
    let ((closed, _held), mut asset) = (
        home.server.closed_port(),
        forge::asset(&home.server, ASSET, archive("")),
    );
    asset["browser_download_url"] = format!("{closed}{DOWNLOAD}").into();
    list_assets(&home, vec![asset]);
    let ran = home
        .run("install stub --format json")
        .exits(0)
        .tells(&["passed over stub 1.0.0 from github", "is unreachable"]);
    assert_eq!(fields(&ran.rows(), "source verified"), ["npm package"]);
}

#[test]
fn a_digest_mismatch_never_falls_through_to_another_source_or_version() {
    let (home, listed, served) = (with_npm(), archive("echo listed"), archive("echo served"));
    let newest = forge::release(
        "v2.0.0",
        "2025-01-10",
        vec![forge::asset(
            &home.server,
            "stub-2.0.0-linux.tar.gz",
            listed.clone(),
        )],
    );
    forge::list(
        &home.server,
        &[
            newest,
            forge::stub_release(
                &home.server,
                "1.0.0",
                "2024-01-10",
                &stub::script(&stub::reports("9000")),
            ),
        ],
    );
    home.server
        .file("/download/stub-2.0.0-linux.tar.gz", served.clone());
    home.run("install stub --nearest").exits(1).tells(&[
        &sha256(&listed),
        &sha256(&served),
        "Nothing was cached",
    ]);
    home.assert_nothing_kept();
    home.run("backfill 2024..2025 -r stub --suite mine --rounds 2 --nearest")
        .exits(1)
        .tells(&["the rest was measured"]);
    assert_eq!(
        home.sql("SELECT version, status FROM trend"),
        ["1.0.0,ok", "2.0.0,unavailable"]
    );
    assert!(!home.path("calls").exists());
}

#[test]
fn a_missing_or_failing_client_is_named() {
    let home = with_source("package", "npm");
    let install = || home.run("install stub@1.0.0 --sources package").exits(1);
    install().tells(&[
        "npm is not on the PATH, so sources that need it are skipped",
        "--sources leaves out `upstream`",
    ]);
    client(&home, "npm", "*) echo 'E407 proxy' >&2; exit 1;;");
    install().tells(&["`npm view` failed with exit status 1: E407 proxy"]);
    client(&home, "npm", "*) echo 'Please sign in';;");
    install().tells(&["npm printed something other than JSON"]);
    client(&home, "npm", "view*) echo '\"1.0.0\"';;");
    install().tells(&["npm did not download stub-bin"]);
    assert_eq!(home.asked().len(), 0);
}

#[test]
fn offline_calls_no_client_and_uses_what_is_installed() {
    let home = with_npm();
    home.run("install stub@1.0.0 --offline")
        .exits(1)
        .tells(&["npm: it is not in the cache, and --offline is set"]);
    home.run("install stub@1.0.0 --sources package").exits(0);
    let calls = home.text("calls");
    assert_eq!(
        fields(
            &home.json("install stub@2.0.0 --offline --nearest"),
            "version stand_in wanted_version"
        ),
        ["1.0.0 true 2.0.0"]
    );
    assert_eq!((home.text("calls"), home.asked().len()), (calls, 0));
}

#[test]
fn stand_ins_are_marked_and_a_change_between_two_versions_gets_its_verdict() {
    let home = with_npm();
    let backfill = "backfill 2023..2026 -r stub --suite mine --rounds 3 --sources package";
    home.run(backfill)
        .exits(0)
        .prints(&["npm has no stub-bin 2.1.0"]);
    home.write("store/stub-bin@2.1.0", archive(&stub::reports("1000")));
    client(
        &home,
        "npm",
        "view*) echo '[\"1.0.0\", \"2.1.0\"]';;\npack*) cp \"$S/$3\" stub.tgz;;",
    );
    home.delete_cache();
    home.run(&format!("{backfill} --nearest --db other.sqlite"))
        .exits(0)
        .prints(&["1.0.0*", "2.1.0*", "stub 2.1.0 for 3.0.0"]);
    let query = |query: &str, names| {
        fields(
            &home.json(&format!("--db other.sqlite sql '{query}'")),
            names,
        )
    };
    let trend = query(
        "SELECT * FROM trend",
        "year version stand_in wanted_version",
    );
    assert_eq!(
        trend,
        [
            "2023 1.0.0 0 1.0.0",
            "2024 1.0.0 1 2.0.0",
            "2025 2.1.0 0 2.1.0",
            "2026 2.1.0 1 3.0.0"
        ]
    );
    assert_eq!(
        query("SELECT * FROM year_over_year", "year verdict note"),
        [
            "2024 - no verdict, as 1.0.0 stands in for 2.0.0",
            "2025 faster 1.0.0 stands in for 2.0.0",
            "2026 - no verdict, as 2.1.0 stands in for 3.0.0"
        ]
    );

    // Once the wanted version has been measured, it takes its stand-in's place in every view.
    home.write("store/stub-bin@2.0.0", archive(&stub::reports("1500")));
    client(
        &home,
        "npm",
        "view*) echo '[\"2.0.0\"]';;\npack*) cp \"$S/$3\" stub.tgz;;",
    );
    home.delete_cache();
    home.run("run -r stub@2.0.0 --suite mine --rounds 3 --sources package --db other.sqlite")
        .exits(0);
    for view in ["trend", "results"] {
        let sql = format!(r#"SELECT DISTINCT version FROM {view} WHERE as_of LIKE "2024%""#);
        assert_eq!(query(&sql, "version"), ["2.0.0"]);
    }
}

#[test]
fn pip_fetches_the_wheel_that_holds_the_version() {
    let home = with_source("package", "pip");
    home.extend("package_versions = { '1.0.0' = '1.0.1' }");
    home.write(
        "store/stub-bin==1.0.1",
        forge::zip(&[(PROGRAM, stub::script("echo wheel").as_bytes())]),
    );
    let download = "'download --no-deps --only-binary :all: -d . '*) cp \"$S/$7\" stub.whl;;";
    client(
        &home,
        "pip",
        &format!("index*) echo 'Available versions: 2.0.0, 1.0.1';;\n{download}"),
    );
    assert_eq!(
        home.run(&format!("{EXEC} --sources package"))
            .exits(0)
            .stdout,
        "wheel\n"
    );
    home.run("install stub@2.0.0 --sources package")
        .exits(1)
        .tells(&["no package is known to hold this version"]);
}

#[test]
fn a_conda_package_is_pinned_with_its_dependencies_and_no_address() {
    let home = with_source("package", "conda");
    let conda = |name, bytes: &[u8]| {
        let level = ruzstd::encoding::CompressionLevel::Uncompressed;
        forge::zip(&[(
            "pkg-x.tar.zst",
            &ruzstd::encoding::compress_to_vec(&forge::tar(&[(name, bytes)])[..], level),
        )])
    };
    let script = stub::script("cat \"${0%/*}/../lib/libz\"");
    let records = [("libz", conda("stub/lib/libz", b"library")), ("stub-bin", conda(PROGRAM, script.as_bytes()))].map(|(name, bytes)| {
        home.write(&format!("store/{name}-1.0.0-h0.conda"), &bytes);
        json!({ "name": name, "version": "1.0.0", "build_string": "h0", "sha256": sha256(&bytes), "url": home.server.url })
    });
    home.write(
        "store/answer",
        json!({ "result": { "pkgs": records }, "actions": { "LINK": records } }).to_string(),
    );
    let download = "*--download-only*) mkdir -p \"$CONDA_PKGS_DIRS\"; cp \"$S\"/*.conda \"$CONDA_PKGS_DIRS\"; echo '{}';;";
    client(
        &home,
        "micromamba",
        &format!("{download}\n*) cat \"$S/answer\";;"),
    );
    assert_eq!(
        home.run(&format!("{EXEC} --sources package"))
            .exits(0)
            .stdout,
        "library"
    );
    home.run(&format!("{PIN} --sources package")).exits(0);
    assert!(
        home.text(LOCK).contains("name = \"libz\"") && !home.text(LOCK).contains("://"),
        "{}",
        home.text(LOCK)
    );
    home.delete_cache();
    home.write("calls", "");
    home.run("install --locked wasmdig.lock").exits(0);
    assert!(
        home.text("calls")
            .ends_with("stub-bin==1.0.0=h0 libz==1.0.0=h0\n")
            && home.text("calls").lines().count() == 1
    );
    home.delete_cache();
    home.write(
        "store/libz-1.0.0-h0.conda",
        conda("stub/lib/libz", b"rebuilt"),
    );
    home.run("install --locked wasmdig.lock")
        .exits(1)
        .tells(&["SHA-256 mismatch for libz 1.0.0"]);

    // In someone else's snapshot, only a package that the channel says is needed goes unseen.
    std::fs::remove_dir_all(home.path("db/snapshots")).unwrap();
    let look = "install --locked wasmdig.lock --dry-run";
    let ran = home.run(look).exits(0);
    assert!(!ran.stderr.contains("sandbox"), "{ran}");
    home.run(&format!("{look} --offline"))
        .tells(&["from conda's libz 1.0.0"]);
    home.replace(LOCK, "checksum", "# checksum");
    home.replace(LOCK, "name = \"libz\"", "name = \"other\"");
    home.run("install --locked wasmdig.lock")
        .exits(1)
        .tells(&["from conda's other 1.0.0", "add --trust"]);
}

#[test]
fn cargo_compiles_only_when_asked_and_gives_up_after_two_failures() {
    let home = with_source("compile", "cargo");
    home.extend("[[recipe]]\nsources = ['cargo']\nprograms.stub = 'bin/stub'");
    home.write_program("store/stub", &stub::script("echo compiled"));
    client(
        &home,
        "cargo",
        "*=1.0.0*) mkdir -p \"$4/bin\"; cp \"$S/stub\" \"$4/bin\";;\n*) echo 'E0658' >&2; exit 101;;",
    );
    home.run("install stub@1.0.0 --sources package")
        .exits(1)
        .tells(&["--sources leaves out `compile`"]);
    home.run("install stub --nearest --sources compile")
        .exits(1)
        .tells(&["`cargo install` failed with exit status 101: E0658"]);
    assert_eq!(home.text("calls").lines().count(), 2);
    assert_eq!(
        home.run(&format!("{EXEC} --sources compile"))
            .exits(0)
            .stdout,
        "compiled\n"
    );
}

#[test]
fn a_stand_in_for_a_named_version_is_marked_in_the_table_and_the_snapshot() {
    let home = with_npm();
    home.write("store/stub-bin@2.1.0", archive(&stub::reports("1000")));
    client(
        &home,
        "npm",
        "view*) echo '[\"2.1.0\"]';;\npack*) cp \"$S/$3\" stub.tgz;;",
    );
    let selection = "-r stub@3.0.0 --suite mine --rounds 2 --sources package --nearest";
    for verb in ["pin --dry-run", "pin"] {
        assert_eq!(
            fields(
                &home.json(&format!("{verb} {selection}")),
                "version as_of stand_in wanted_version"
            )[0],
            "2.1.0 - true 3.0.0"
        );
    }
    for line in [
        format!("run {selection}"),
        format!("run --locked {LOCK} --sources package"),
    ] {
        assert!(
            home.run(&line)
                .exits(0)
                .stdout
                .contains("stub 2.1.0 for 3.0.0")
        );
        assert_eq!(
            fields(&home.json(&line), "version stand_in wanted_version"),
            ["2.1.0 true 3.0.0"]
        );
    }
}

#[test]
fn a_later_patch_stands_in_before_an_earlier_major() {
    let home = with_npm();
    home.replace(MANIFEST, "'3.0.0' =", "'3.0.1' = '2026-01-12', '3.0.0' =");
    home.write("store/stub-bin@3.0.1", archive("echo patch"));
    client(
        &home,
        "npm",
        "view*) echo '[\"2.0.0\", \"3.0.1\"]';;\npack*) cp \"$S/$3\" stub.tgz;;",
    );
    for selection in ["stub --as-of 2026-01-11", "stub@3.0.0"] {
        let installed = home.json(&format!("install {selection} --sources package --nearest"));
        assert_eq!(
            fields(&installed, "version stand_in wanted_version"),
            ["3.0.1 true 3.0.0"]
        );
    }
}

#[test]
fn an_unlisted_wheel_is_taken_for_the_version_that_it_holds() {
    let home = with_source("package", "pip");
    home.extend("package_versions = { '1.0.0' = '1.0.0' }\nunlisted_versions = '>1.0.0'");
    let program = stub::script("echo holds 2.1.0");
    let wheel = forge::zip(&[(PROGRAM, program.as_bytes())]);
    home.write("store/stub-bin==2.0.0", wheel);
    client(
        &home,
        "pip",
        "index*) echo 'Available versions: 2.0.0, 1.0.0';;\ndownload*) cp \"$S/$7\" stub.whl;;",
    );
    for _ in 0..2 {
        home.run("install stub@2.0.0 --sources package")
            .exits(1)
            .tells(&["stub-bin 2.0.0 holds 2.1.0"]);
        assert_eq!(home.text("calls").matches("download").count(), 1);
    }
    home.run("exec stub@2.1.0 a.wasm --sources package")
        .exits(0)
        .prints(&["holds 2.1.0"]);
}

#[test]
fn go_compiles_the_tagged_module_without_cgo() {
    let home = with_source("compile", "go");
    home.extend("[[recipe]]\nsources = ['go']\nprograms.stub = 'bin/stub'");
    home.write_program("store/stub", &stub::script("echo compiled"));
    let install = "[ $CGO_ENABLED = 0 ] && mkdir -p \"$GOBIN\" && cp \"$S/stub\" \"$GOBIN\"";
    client(&home, "go", &format!("install*) {install};;"));
    for _ in 0..2 {
        home.run(&format!("{EXEC} --sources compile"))
            .exits(0)
            .prints(&["compiled"]);
    }
    assert_eq!(home.text("calls"), "install -trimpath stub-bin@v1.0.0\n");
}

#[test]
fn cargo_is_given_the_features_of_the_source() {
    let home = with_source("compile", "cargo");
    home.extend("features = ['fast', 'small']");
    home.extend("[[recipe]]\nsources = ['cargo']\nprograms.stub = 'bin/stub'");
    home.write_program("store/stub", &stub::script("echo compiled"));
    let install = "mkdir -p \"$4/bin\" && cp \"$S/stub\" \"$4/bin\"";
    client(&home, "cargo", &format!("install*) {install};;"));
    home.run(&format!("{EXEC} --sources compile"))
        .exits(0)
        .prints(&["compiled"]);
    let calls = home.text("calls");
    assert!(
        calls.ends_with("=1.0.0 --features fast,small stub-bin\n"),
        "{calls}"
    );
}
