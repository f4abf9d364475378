//! A network that is slow, limited or unauthorised.

use std::{
    io::Write,
    net::TcpStream,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::*;
use crate::support::{
    forge::{RELEASES, sha256},
    server::{Request, respond},
};

const PART_BYTES: usize = 4000;

fn large_archive(salt: &str) -> Vec<u8> {
    let program = stub::script(&format!("# {salt}"));
    forge::tar_gz(&[(PROGRAM, program.as_bytes()), ("data", &noise(20_000))])
}

/// Answers with the part of `bytes` that was asked for, and hangs up after `limit` bytes of it.
fn send_part(request: &Request, stream: &mut TcpStream, bytes: &[u8], limit: usize) {
    let range = request.headers.get("range");
    let start = range.map(|range| range.trim_matches(|c: char| !c.is_ascii_digit()));
    let start: usize = start.map_or(0, |start| start.parse().unwrap());
    let total = bytes.len();
    let status = match range {
        Some(_) => format!(
            "206 X\r\ncontent-range: bytes {start}-{}/{total}",
            total - 1
        ),
        None => "200 OK".to_owned(),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\netag: \"{}\"\r\ncontent-length: {}\r\n\r\n",
        sha256(bytes),
        total - start
    );
    let body = &bytes[start..total.min(start + limit)];
    stream.write_all(&[head.as_bytes(), body].concat()).ok();
}

/// The `Range` header of each request for the download since the last call, with `-` for none.
fn ranges(home: &Home) -> Vec<String> {
    let requests = home.server.take_requests().into_iter();
    requests
        .filter(|request| request.path == DOWNLOAD)
        .map(|mut request| request.headers.remove("range").unwrap_or("-".into()))
        .collect()
}

#[test]
fn a_cut_download_goes_on_from_where_it_stopped() {
    let whole = large_archive("");
    let home = offering(whole.clone());
    let served = whole.clone();
    home.server.route(DOWNLOAD, move |request, stream| {
        send_part(request, stream, &served, PART_BYTES)
    });
    assert_eq!(fields(&home.json(INSTALL), "sha256"), [sha256(&whole)]);
    let starts = (PART_BYTES..whole.len()).step_by(PART_BYTES);
    let resumed: Vec<String> = starts.map(|start| format!("bytes={start}-")).collect();
    assert_eq!(ranges(&home), [vec!["-".to_owned()], resumed].concat());
}

#[test]
fn parts_of_two_different_files_are_never_joined() {
    let old = large_archive("old");
    let new = large_archive("new");
    let home = offering_unvouched(old.clone());
    let served = new.clone();
    let calls = AtomicUsize::new(0);
    // This server honours `Range` and ignores `If-Range`.
    home.server.route(DOWNLOAD, move |request, stream| {
        match calls.fetch_add(1, Ordering::Relaxed) {
            0 => send_part(request, stream, &old, PART_BYTES),
            _ => send_part(request, stream, &served, served.len()),
        }
    });
    assert_eq!(fields(&home.json(INSTALL), "sha256"), [sha256(&new)]);
    assert_eq!(ranges(&home), ["-", "bytes=4000-", "-"]);
}

#[test]
fn a_dropped_connection_is_tried_again() {
    let home = offering(archive(""));
    let answer = home.server.withdraw(RELEASES);
    let calls = AtomicUsize::new(0);
    home.server.route(RELEASES, move |request, stream| {
        if calls.fetch_add(1, Ordering::Relaxed) >= 2 {
            answer(request, stream);
        }
    });
    assert_eq!(fields(&home.json(INSTALL), "source"), ["github"]);
    assert_eq!(home.asked(), [RELEASES, RELEASES, RELEASES, DOWNLOAD]);
}

#[test]
fn one_request_that_is_never_answered_does_not_write_its_host_off() {
    let home = home();
    home.publish(&[("1.0.0", "2024-01-10", ""), ("2.0.0", "2025-01-10", "")]);
    home.server
        .route("/download/stub-2.0.0-linux.tar.gz", |_, _| ());
    let installed = home.json("install stub@2.0.0 --nearest");
    assert_eq!(fields(&installed, "version source"), ["1.0.0 github"]);
}

#[test]
fn a_refused_token_is_dropped_with_one_warning() {
    let home = offering(archive(""));
    let answer = home.server.withdraw(RELEASES);
    home.server.route(RELEASES, move |request, stream| {
        if request.headers.contains_key("authorization") {
            respond(stream, 401, &[], br#"{"message":"Bad credentials"}"#);
        } else {
            answer(request, stream);
        }
    });
    let ran = home.run_env(INSTALL, &[("GITHUB_TOKEN", "expired")]);
    let ran = ran.exits(0);
    assert_eq!(ran.stderr.matches("refused the token").count(), 1, "{ran}");
    assert_eq!(home.asked(), [RELEASES, RELEASES, DOWNLOAD]);
}

#[test]
fn the_cached_list_serves_with_a_warning_once_the_rate_limit_is_spent() {
    let home = offering(archive(""));
    home.run("releases stub").exits(0);
    home.age_lists();
    home.server.route(RELEASES, |_, stream| {
        respond(stream, 403, &[("x-ratelimit-remaining", "0")], b"{}")
    });
    let ran = home.run("install stub --format json").exits(0).tells(&[
        "warning",
        "rate limit",
        "releases from 2026-12-25 is used",
        "set GITHUB_TOKEN",
    ]);
    assert_eq!(fields(&ran.rows(), "version source"), ["1.0.0 github"]);
}

#[test]
fn a_list_that_is_too_heavy_is_asked_for_compressed_and_in_smaller_pages() {
    let home = Home::new();
    let list = [forge::release("v1.0.0", "2024-01-10", Vec::new())];
    let compressed = forge::gzip(&serde_json::to_vec(&list).unwrap());
    home.server.route(RELEASES, move |request, stream| {
        let accepted = request.headers.get("accept-encoding");
        if request.path.ends_with("per_page=20") && accepted.is_some_and(|one| one == "gzip") {
            respond(stream, 200, &[("content-encoding", "gzip")], &compressed);
        } else {
            respond(stream, 504, &[], b"{}");
        }
    });
    let releases = home.json("releases stub");
    assert_eq!(fields(&releases, "version basis"), ["1.0.0 upstream"]);
}

#[test]
fn repeating_a_command_within_the_hour_makes_no_request() {
    for (line, status) in [
        ("run -r stub --suite mine --rounds 2", 0),
        ("backfill 2025..2026 -r stub --suite mine --rounds 2", 0),
        ("pin -r stub --suite mine", 0),
        ("install stub@latest", 0),
        ("install stub@9.0.0", 1),
        ("releases stub", 0),
    ] {
        let home = home();
        home.extend("checksums = 'SUMS'");
        let bytes = archive(&stub::reports("2000"));
        let sums = format!("{}  {ASSET}\n", sha256(&bytes));
        let assets = [("SUMS", sums.into_bytes()), (ASSET, bytes)]
            .map(|(name, bytes)| forge::unvouched(&home.server, name, bytes));
        list_assets(&home, assets.into());
        home.run(line).exits(status);
        assert_eq!(home.asked()[0], RELEASES, "{line}");
        home.run(line).exits(status);
        assert_eq!(home.asked(), [""; 0], "{line}");
    }
}
