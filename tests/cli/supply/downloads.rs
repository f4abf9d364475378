//! Transfers that go wrong, and what vouches for the bytes.

use std::{
    io::Write,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::*;
use crate::support::{
    forge::{RELEASES, sha256},
    server::{Server, respond},
};

fn installed(home: &Home) -> String {
    fields(&home.json(INSTALL), "verified sha256").concat()
}

#[test]
fn a_replaced_or_vanished_asset_stops_a_locked_install() {
    let (old, new) = (archive("echo old"), archive("echo new"));
    let home = offering(old.clone());
    home.run(PIN).exits(0);
    let snapshot = home.text(LOCK);
    home.delete_cache();
    list_assets(&home, vec![forge::asset(&home.server, ASSET, new.clone())]);
    for verb in ["install", "run"] {
        let digests = [
            format!("expected {} (from the snapshot)", sha256(&old)),
            format!("actual   {}", sha256(&new)),
        ];
        home.run(&format!("{verb} --locked {LOCK}"))
            .exits(1)
            .tells(&[&digests[0], &digests[1], "`wasmdig pin`"]);
        home.assert_nothing_kept();
    }
    // The new bytes, once installed, are no more the pinned ones than before.
    home.run(INSTALL).exits(0);
    home.run("run --locked wasmdig.lock")
        .exits(1)
        .tells(&["SHA-256 mismatch"]);
    home.server
        .route(DOWNLOAD, |_, stream| respond(stream, 404, &[], b""));
    home.run("install --locked wasmdig.lock").exits(1).tells(&[
        DOWNLOAD,
        "404",
        "Replay from a bundle",
        "`wasmdig pin`",
    ]);
    assert_eq!(
        (
            home.text(LOCK),
            home.sql("SELECT count(*) FROM results").concat()
        ),
        (snapshot, "0".to_owned())
    );
}

#[test]
fn the_token_goes_only_to_the_api_and_into_no_file() {
    const TOKEN: &str = "dummy-token-5f1c";
    let bytes = archive(&stub::reports("2000"));
    let (home, storage) = (home(), Server::start());
    let asset = forge::asset(&home.server, ASSET, bytes.clone());
    let second_page = storage.file(
        "/second",
        serde_json::to_vec(&[forge::release("v1.0.0", "2024-01-10", vec![asset])]).unwrap(),
    );
    let link = format!("<{}/redirect>; rel=\"next\"", home.server.url);
    home.server.route(RELEASES, move |_, stream| {
        respond(stream, 200, &[("link", &link)], b"[]")
    });
    for (path, target) in [
        ("/redirect", second_page),
        (DOWNLOAD, storage.file("/signed", bytes)),
    ] {
        home.server.route(path, move |_, stream| {
            respond(stream, 302, &[("location", &target)], b"")
        });
    }
    let said = [PIN, "run -v --locked wasmdig.lock"]
        .map(|line| home.run_env(line, &[("GITHUB_TOKEN", TOKEN)]).exits(0));
    assert_eq!(
        home.server.take_requests()[0].headers["authorization"],
        format!("Bearer {TOKEN}")
    );
    assert_eq!(
        storage
            .take_requests()
            .iter()
            .map(|one| one.headers.get("authorization"))
            .collect::<Vec<_>>(),
        [None, None]
    );
    assert!(!format!("{said:?}").contains(TOKEN));
    for file in [
        vec![home.path(LOCK)],
        inside(home.path("db")),
        inside(home.path("db/snapshots")),
        home.cached("lists"),
    ]
    .concat()
    .into_iter()
    .filter(|file| file.is_file())
    {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains(TOKEN),
            "{file:?}"
        );
    }
}

#[test]
fn a_password_in_an_address_is_neither_shown_nor_pinned() {
    let home = home();
    let mut asset = forge::asset(&home.server, ASSET, archive(""));
    let secret = home.server.url.replace("://", "://user:hunter2@");
    asset["browser_download_url"] = format!("{secret}{DOWNLOAD}").into();
    let refused = home
        .run_env(PIN, &[("WASMDIG_GITHUB_API", &secret)])
        .exits(1)
        .tells(&["was not found"]);
    list_assets(&home, vec![asset]);
    let pinned = home.run(PIN).exits(0);
    assert!(!format!("{refused:?} {pinned:?} {}", home.text(LOCK)).contains("hunter2"));
}

#[test]
fn server_errors_are_retried_a_few_times() {
    let bytes = archive("");
    let (home, calls) = (offering_unvouched(bytes.clone()), AtomicUsize::new(0));
    home.server.route(DOWNLOAD, move |_, stream| {
        match calls.fetch_add(1, Ordering::Relaxed) {
            ..5 => respond(stream, 522, &[], b"<html>Connection timed out</html>"),
            _ => respond(stream, 200, &[], &bytes),
        }
    });
    home.run(INSTALL)
        .exits(1)
        .tells(&[DOWNLOAD, "answered 522"]);
    home.assert_nothing_kept();
    home.run(INSTALL).exits(0);
    assert_eq!(
        home.asked().iter().filter(|path| *path == DOWNLOAD).count(),
        6
    );
}

#[test]
fn a_sign_in_page_is_not_taken_for_an_archive() {
    let pages = [
        ("text/html", "<!doctype html>"),
        ("text/html", "\u{feff}<html>"),
        ("application/octet-stream", "\r\n <html>"),
    ];
    for home in [offering(archive("")), offering_unvouched(archive(""))] {
        for (kind, page) in pages {
            home.server.route(DOWNLOAD, move |_, stream| {
                respond(stream, 200, &[("content-type", kind)], page.as_bytes())
            });
            home.run(INSTALL).exits(1).tells(&[&format!(
                "a web page arrived from {}{DOWNLOAD}",
                home.server.url
            )]);
            home.assert_nothing_kept();
        }
    }
}

#[test]
fn a_short_body_is_never_kept_or_remembered() {
    let whole = forge::tar_gz(&[(PROGRAM, b"#!/bin/sh\n"), ("data", &noise(20_000))]);
    let home = offering_unvouched(whole.clone());
    let most = whole[..whole.len() * 6 / 10].to_vec();
    home.server.route(DOWNLOAD, move |_, stream| {
        drop(stream.write_all(&[b"HTTP/1.1 200 OK\r\n\r\n", &most[..]].concat()))
    });
    home.run(PIN)
        .exits(1)
        .tells(&["cut short", &format!("of {} bytes arrived", whole.len())]);
    for length in [whole.len() - 8, 0] {
        home.server.file(DOWNLOAD, whole[..length].to_vec());
        home.run(PIN).exits(1).tells(&[ASSET, "cut short"]);
    }
    home.assert_nothing_kept();
    assert!(!home.path(LOCK).exists() && !home.path("db/first-use.tsv").exists());
    home.server.file(DOWNLOAD, whole.clone());
    assert_eq!(installed(&home), format!("first-use {}", sha256(&whole)));
}

#[test]
fn a_broken_download_starts_again_from_nothing() {
    let whole = forge::tar_gz(&[(PROGRAM, b"#!/bin/sh\n"), ("data", &noise(20_000))]);
    let (home, calls, bytes) = (offering(whole.clone()), AtomicUsize::new(0), whole.clone());
    home.server.route(DOWNLOAD, move |request, stream| {
        match calls.fetch_add(1, Ordering::Relaxed) {
            _ if request.headers.contains_key("range") => respond(stream, 416, &[], b""),
            ..4 => {
                let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", bytes.len());
                stream
                    .write_all(&[head.as_bytes(), &bytes[..9000]].concat())
                    .ok();
            }
            _ => respond(stream, 200, &[], &bytes),
        }
    });
    home.run(INSTALL).exits(1).tells(&["cut short"]);
    assert_eq!(installed(&home), format!("publisher {}", sha256(&whole)));
}

#[test]
fn an_asset_replaced_since_the_list_was_cached_is_accepted_after_a_refresh() {
    let home = offering(archive("echo old"));
    home.run("releases stub").exits(0);
    list_assets(
        &home,
        vec![forge::asset(&home.server, ASSET, archive("echo new"))],
    );
    home.run(INSTALL)
        .exits(1)
        .tells(&["(from its publisher)", "`wasmdig releases stub --refresh`"]);
    home.run("releases stub --refresh").exits(0);
    assert_eq!(home.run(EXEC).exits(0).stdout, "new\n");
}

#[test]
fn a_checksum_file_vouches_for_its_asset() {
    let (bytes, other) = (archive(""), sha256(b"other"));
    let digest = sha256(&bytes);
    let listing = |list: String| {
        let home = home();
        home.extend("checksums = '{asset}.sha256'");
        let sums = forge::unvouched(&home.server, &format!("{ASSET}.sha256"), list.into());
        list_assets(
            &home,
            vec![sums, forge::unvouched(&home.server, ASSET, bytes.clone())],
        );
        home
    };
    for list in [
        format!("{other}  win/{ASSET}\r\n{digest} *{ASSET}"),
        format!("{digest}\n"),
    ] {
        let home = listing(list);
        assert_eq!(installed(&home), format!("publisher {digest}"));
        std::fs::remove_dir_all(&home.cached("installs")[0]).unwrap();
        home.run("install stub@1.0.0 --offline")
            .exits(0)
            .prints(&["publisher"]);
    }
    assert_eq!(
        installed(&listing(format!("{other}  another.zip\n"))),
        format!("first-use {digest}")
    );
    for (list, cause) in [
        (format!("{other}  {ASSET}\n"), other.as_str()),
        ("<html>".into(), "instead of a checksum file"),
    ] {
        let home = listing(list);
        home.run(INSTALL).exits(1).tells(&[cause]);
        home.assert_nothing_kept();
    }
}

#[test]
fn a_first_use_digest_outlives_the_cache_until_it_is_forgotten() {
    let (old, new) = (archive("echo old"), archive("echo new"));
    let home = offering_unvouched(old.clone());
    assert_eq!(installed(&home), format!("first-use {}", sha256(&old)));
    home.delete_cache();
    home.server.file(DOWNLOAD, new.clone());
    home.run(INSTALL).exits(1).tells(&[
        &sha256(&old),
        &sha256(&new),
        "`wasmdig cache forget stub@1.0.0`",
    ]);
    home.assert_nothing_kept();
    home.run("cache forget stub")
        .exits(2)
        .tells(&["NAME@VERSION"]);
    home.run("cache forget stub@2.0.0")
        .exits(1)
        .tells(&["db/first-use.tsv"]);
    home.run("cache forget stub@1.0.0")
        .exits(0)
        .tells(&["forgot 1 digest"]);
    assert_eq!(installed(&home), format!("first-use {}", sha256(&new)));
}

#[test]
fn a_warm_or_offline_home_makes_no_request() {
    let home = offering(archive("echo hello"));
    home.run("install stub --offline")
        .exits(1)
        .tells(&["no releases of stub are known"]);
    home.run("resolve -r stub --as-of 2025").exits(0);
    assert_eq!(home.asked(), [RELEASES]);
    home.run("install stub@1.0.0 --offline")
        .exits(1)
        .tells(&["is not in the cache, and --offline is set"]);
    home.run(INSTALL).exits(0);
    assert_eq!(home.asked(), [DOWNLOAD]);
    for line in [
        EXEC,
        "exec stub@v1.0.0 a.wasm",
        "exec stub --as-of 2025 a.wasm",
        "exec stub --offline a.wasm",
    ] {
        assert_eq!(
            (home.run(line).exits(0).stdout.as_str(), home.asked().len()),
            ("hello\n", 0),
            "{line}"
        );
    }
}
