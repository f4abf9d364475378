//! Release lists, and the release and asset that are chosen from them.

use serde_json::json;

use super::*;
use crate::support::{
    forge::{RELEASES, release},
    server::{Server, respond},
};

fn bare(releases: &[(&str, &str)]) -> Vec<Value> {
    releases
        .iter()
        .map(|(tag, day)| release(tag, day, Vec::new()))
        .collect()
}

fn resolved(home: &Home, date: &str) -> String {
    fields(
        &home.json(&format!("resolve -r stub --as-of {date}")),
        "version published basis",
    )
    .concat()
}

/// Serves `pages` at `path`, with links and ETags. The page `refused` gets this status in their place.
fn paged(server: &Server, path: &str, pages: Vec<Vec<Value>>, refused: Option<(usize, u16)>) {
    let url = format!("{}{path}", server.url);
    server.route(path, move |request, stream| {
        let number = request
            .path
            .split_once("&page=")
            .map_or(1, |(_, number)| number.parse().unwrap());
        if let Some((_, status)) = refused.filter(|(page, _)| *page == number) {
            let headers = [
                ("x-ratelimit-remaining", "0"),
                ("x-ratelimit-reset", "1798200000"),
            ];
            return respond(
                stream,
                status,
                &headers,
                br#"{"message":"API rate limit exceeded"}"#,
            );
        }
        let body = serde_json::to_vec(&pages[number - 1]).unwrap();
        let etag = format!("W/\"{}\"", forge::sha256(&body));
        let link = |page, relation| format!("<{url}?per_page=100&page={page}>; rel=\"{relation}\"");
        let links = [link(1, "first")]
            .into_iter()
            .chain((number < pages.len()).then(|| link(number + 1, "next")));
        match request.headers.get("if-none-match") == Some(&etag) {
            true => respond(stream, 304, &[], b""),
            false => respond(
                stream,
                200,
                &[
                    ("etag", &etag),
                    ("link", &links.collect::<Vec<_>>().join(", ")),
                ],
                &body,
            ),
        }
    });
}

#[test]
fn the_highest_version_wins_in_any_order() {
    let mut releases = bare(&[
        ("v24.0.3", "2025-06-10"),
        ("v34.0.0", "2025-06-01"),
        ("v9.0.0", "2023-05-01"),
        ("v10.0.0", "2023-06-01"),
    ]);
    for _ in 0..3 {
        let home = Home::new();
        forge::list(&home.server, &releases);
        home.server.file(
            &format!("{RELEASES}/latest"),
            bare(&[("v24.0.3", "2025-06-10")])[0].to_string().into(),
        );
        assert_eq!(resolved(&home, "2025-06-15"), "34.0.0 2025-06-01 upstream");
        assert_eq!(
            fields(&home.json("releases stub"), "version"),
            ["9.0.0", "10.0.0", "24.0.3", "34.0.0"]
        );
        releases.rotate_left(1);
    }
}

#[test]
fn only_stable_tags_count() {
    let home = Home::new();
    let newer = [
        "0.15.0-rc.1",
        "rust/0.20.0",
        "dev",
        "0.16.0",
        "0.17.0",
        "0.18.0",
    ]
    .map(|tag| (tag, "2025-02-01"));
    let mut releases = bare(&[&newer[..], &[("0.14.1", "2025-01-01")]].concat());
    (
        releases[3]["prerelease"],
        releases[4]["draft"],
        releases[5]["published_at"],
    ) = (true.into(), true.into(), Value::Null);
    forge::list(&home.server, &releases);
    assert_eq!(resolved(&home, "2025"), "0.14.1 2025-01-01 upstream");
    home.replace(
        MANIFEST,
        "[releases]",
        "[releases]\ntag = '(\\d+\\.\\d+\\.\\d+)'",
    );
    assert_eq!(resolved(&home, "2025"), "0.14.1 2025-01-01 upstream");
    assert!(
        !home
            .run("releases stub")
            .exits(0)
            .stderr
            .contains("skipped")
    );
    home.run("releases stub -v").tells(&[
        "skipped rust/0.20.0, as it does not match",
        "skipped 0.16.0, as it is marked as a prerelease",
    ]);
}

#[test]
fn every_page_is_read() {
    let home = Home::new();
    let page = |count, tag: fn(u32) -> String| {
        (0..count)
            .map(|n| release(&tag(n), "2025-01-01", Vec::new()))
            .collect()
    };
    let pages = vec![
        page(100, |n| format!("v9.0.0-rc.{n}")),
        page(100, |n| format!("v1.0.{n}")),
        page(50, |n| format!("v2.{n}.0")),
    ];
    paged(&home.server, RELEASES, pages, None);
    assert_eq!(resolved(&home, "2025"), "2.49.0 2025-01-01 upstream");
    assert_eq!(home.asked().len(), 3);
}

#[test]
fn a_rate_limit_is_neither_data_nor_cached() {
    let home = home();
    let pages = vec![
        bare(&[("v0.9.0", "2023-01-10")]),
        vec![forge::stub_release(
            &home.server,
            "1.0.0",
            "2024-01-10",
            &stub::script(""),
        )],
    ];
    for status in [403, 429] {
        paged(&home.server, RELEASES, pages.clone(), Some((2, status)));
        let ran = home.run("resolve -r stub --as-of 2025").exits(1).tells(&[
            "rate limit",
            "at 2026-12-25T12:00:00Z",
            "set GITHUB_TOKEN",
        ]);
        assert_eq!((ran.stdout.as_str(), home.cached("lists").len()), ("", 0));
    }
    paged(&home.server, RELEASES, pages.clone(), None);
    assert_eq!(resolved(&home, "2025"), "1.0.0 2024-01-10 upstream");
    home.run(PIN).exits(0);
    paged(&home.server, RELEASES, pages, Some((1, 403)));
    home.delete_cache();
    home.asked();
    assert_eq!(
        fields(
            &home.json("install --locked wasmdig.lock"),
            "version verified"
        ),
        ["1.0.0 lock"]
    );
    assert_eq!(home.asked(), [DOWNLOAD]);
}

#[test]
fn each_refusal_of_the_api_names_its_cure() {
    let home = Home::new();
    let cases = [
        (401, ("x", "y"), "needs a valid token; set GITHUB_TOKEN", 1),
        (404, ("x", "y"), "check `github` in the manifest", 1),
        (403, ("retry-after", "600"), "resets in 600 s", 1),
        (429, ("retry-after", "0"), "asks for a pause of 0 s", 2),
    ];
    for (status, header, advice, requests) in cases {
        home.server.route(RELEASES, move |_, stream| {
            respond(stream, status, &[header], b"{}")
        });
        home.run("releases stub").exits(1).tells(&[advice]);
        assert_eq!(home.asked().len(), requests);
    }
    home.run_env("releases stub", &[("WASMDIG_GITHUB_API", "localhost:8")])
        .exits(1)
        .tells(&["begin it with https://"]);
}

#[test]
fn a_block_page_in_place_of_the_list_counts_as_unreachable() {
    let home = Home::new();
    home.replace(
        MANIFEST,
        "[releases]",
        "[releases]\ndates = { '1.0.0' = '2024-01-10' }",
    );
    for status in [200, 403] {
        home.server.route(RELEASES, move |_, stream| {
            respond(stream, status, &[], b"<html>Blocked</html>")
        });
        let ran = home
            .run("resolve -r stub --as-of 2025 --format json")
            .exits(0)
            .tells(&["is unreachable", "dates end on 2024-01-10"]);
        assert_eq!(
            (
                fields(&ran.rows(), "version basis").concat().as_str(),
                home.cached("lists").len()
            ),
            ("1.0.0 built-in", 0)
        );
    }
}

#[test]
fn a_renamed_repository_keeps_its_history() {
    let home = offering(archive(&stub::reports("2000")));
    home.run("backfill 2024 -r stub --suite mine --rounds 2")
        .exits(0);
    home.delete_cache();
    let mut moved = forge::stub_release(&home.server, "2.0.0", "2025-01-10", "");
    let bytes = archive(&stub::reports("1000"));
    moved["assets"][0] = json!({ "name": "stub-2.0.0-linux.tar.gz", "browser_download_url": home.server.file("/new-owner/2", bytes) });
    paged(
        &home.server,
        "/repositories/7/releases",
        vec![bare(&[("v1.0.0", "2024-01-10")]), vec![moved]],
        None,
    );
    home.server.route(RELEASES, |_, stream| {
        respond(
            stream,
            301,
            &[("location", "/repositories/7/releases")],
            b"",
        )
    });
    home.asked();
    home.run_env(
        "backfill 2024..2025 -r stub --suite mine --rounds 2",
        &[("GH_TOKEN", "t")],
    )
    .exits(0);
    let tokens: Vec<_> = home
        .server
        .take_requests()
        .iter()
        .map(|request| request.headers.contains_key("authorization"))
        .collect();
    assert_eq!(tokens, [true, true, true, false]);
    assert_eq!(
        home.sql("SELECT runtime, from_version, to_version FROM year_over_year"),
        ["stub,1.0.0,2.0.0"]
    );
}

#[test]
fn a_release_with_no_usable_asset_is_named_and_never_replaced_in_silence() {
    for (name, listed) in [
        (None, "the release has no assets"),
        (
            Some("stub-1.1.0-macos.tar.gz"),
            "has stub-1.1.0-macos.tar.gz",
        ),
    ] {
        let home = home();
        let newest = release(
            "v1.1.0",
            "2025-01-10",
            name.iter()
                .map(|name| forge::asset(&home.server, name, archive("")))
                .collect(),
        );
        forge::list(
            &home.server,
            &[
                newest,
                forge::stub_release(&home.server, "1.0.0", "2024-01-10", &stub::script("")),
            ],
        );
        let platform = [("WASMDIG_PLATFORM", "linux-aarch64")];
        home.run_env("install stub", &platform).exits(1).tells(&[
            "stub@1.1.0 is unavailable",
            "linux-aarch64",
            listed,
            "--nearest",
        ]);
        home.assert_nothing_kept();
        assert_eq!(
            fields(&home.json("install stub stub@1.0.0"), "version stand_in"),
            ["1.0.0 false"]
        );
        home.run("pin -r stub --as-of 2025 --suite mine --nearest")
            .exits(0)
            .tells(&["stub 1.0.0 stands in for 1.1.0"]);
        assert!(
            home.text(LOCK).contains("2025-12-31 = \"1.1.0\""),
            "{}",
            home.text(LOCK)
        );
    }
}

#[test]
fn assets_are_matched_whole_by_version_range() {
    let home = Home::new();
    let recipe = |range, end| {
        format!("[[recipe]]\nversions = '{range}'\nassets = ['stub-{{version}}-{end}.tar.gz']\n")
    };
    home.extend(
        &[
            recipe("1", "ubuntu"),
            recipe("2", "ubuntu-20.04"),
            recipe(">=3", "linux-x64"),
            recipe("5", "*"),
        ]
        .concat(),
    );
    let ends = [
        "ubuntu",
        "ubuntu-20.04",
        "linux-x64",
        "linux-amd64",
        "linux-x64",
    ];
    let releases = (1..).zip(ends).map(|(major, end)| {
        let names = ["-c-api.tar.gz", ".tar.gz.sha256", ".tar.gz"]
            .map(|rest| format!("stub-{major}.0.0-{end}{rest}"));
        release(
            &format!("v{major}.0.0"),
            "2024-01-10",
            names
                .map(|name| forge::asset(&home.server, &name, Vec::new()))
                .into(),
        )
    });
    forge::list(&home.server, &releases.collect::<Vec<_>>());
    let chosen = fields(
        &home.json("install --dry-run stub@1,stub@2,stub@3"),
        "download",
    );
    assert_eq!(
        chosen,
        [
            "stub-1.0.0-ubuntu.tar.gz",
            "stub-2.0.0-ubuntu-20.04.tar.gz",
            "stub-3.0.0-linux-x64.tar.gz"
        ]
    );
    home.run("install stub@4").exits(1).tells(&[
        "matches `stub-4.0.0-linux-x64.tar.gz`",
        "stub-4.0.0-linux-amd64.tar.gz",
    ]);
    home.run("install stub@5").exits(1).tells(&[
        "several assets (stub-5.0.0-linux-x64-c-api.tar.gz, stub-5.0.0-linux-x64.tar.gz)",
    ]);
}

#[test]
fn publication_decides_and_not_the_commit() {
    let home = Home::new();
    let mut releases = bare(&[("v2.0.0", "2025-06-25"), ("v1.0.0", "2025-05-20")]);
    releases
        .iter_mut()
        .for_each(|release| release["created_at"] = "2025-05-01T00:00:00Z".into());
    forge::list(&home.server, &releases);
    assert_eq!(resolved(&home, "2025-06-23"), "1.0.0 2025-05-20 upstream");
    assert_eq!(resolved(&home, "2025-05-19"), "- - -");
}

#[test]
fn a_date_ends_at_midnight_utc_in_every_zone() {
    let home = home();
    let mut releases = ["1.0.0", "2.0.0"]
        .map(|version| forge::stub_release(&home.server, version, "", &stub::script("")));
    (releases[0]["published_at"], releases[1]["published_at"]) = (
        "2026-06-23T23:30:00Z".into(),
        "2026-06-23T17:30:00-07:00".into(),
    );
    forge::list(&home.server, &releases);
    let snapshots = ["Pacific/Auckland", "America/Los_Angeles"].map(|zone| {
        home.run_env("resolve -r stub --as-of 2026-06-23", &[("TZ", zone)])
            .exits(0)
            .prints(&["1.0.0"])
            .tells(&["2026-06-23T23:59:59Z"]);
        home.run_env(
            "pin -r stub --as-of 2026-06-23 --suite mine",
            &[("TZ", zone)],
        )
        .exits(0)
        .prints(&["1.0.0"]);
        home.delete_cache();
        home.text(LOCK)
    });
    assert_eq!(snapshots[0], snapshots[1]);
}

#[test]
fn a_list_is_asked_for_again_only_when_it_could_have_changed() {
    let home = Home::new();
    let mut pages = vec![
        bare(&[("v2.0.0", "2025-01-10")]),
        bare(&[("v1.0.0", "2024-01-10")]),
    ];
    paged(&home.server, RELEASES, pages.clone(), None);
    let etags = || {
        home.server
            .take_requests()
            .iter()
            .map(|request| request.headers.contains_key("if-none-match"))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (resolved(&home, "2024").as_str(), etags()),
        ("1.0.0 2024-01-10 upstream", vec![false, false])
    );
    assert_eq!(
        (resolved(&home, "2026-12-24").as_str(), etags()),
        ("2.0.0 2025-01-10 upstream", vec![])
    );
    assert_eq!(
        (resolved(&home, "today").as_str(), etags()),
        ("2.0.0 2025-01-10 upstream", vec![])
    );
    home.age_lists();
    assert_eq!(
        (resolved(&home, "today").as_str(), etags()),
        ("2.0.0 2025-01-10 upstream", vec![true, true])
    );
    home.age_lists();
    pages[1].extend(bare(&[("v3.0.0", "2026-12-25")]));
    paged(&home.server, RELEASES, pages, None);
    assert_eq!(resolved(&home, "today"), "3.0.0 2026-12-25 upstream");
}

#[test]
fn assets_uploaded_after_their_release_appeared_are_found() {
    let home = Home::new();
    forge::list(&home.server, &bare(&[("v1.0.0", "2026-12-25")]));
    home.run(INSTALL)
        .exits(1)
        .tells(&["no assets", "releases stub --refresh"]);
    home.publish(&[("1.0.0", "2026-12-25", "")]);
    home.age_lists();
    home.run(INSTALL).exits(0);
}

#[test]
fn a_damaged_cached_list_is_fetched_again() {
    let home = offering(archive(""));
    home.run(INSTALL).exits(0);
    for list in home.cached("lists") {
        std::fs::write(list, "[{\"url").unwrap();
        home.asked();
        home.run(INSTALL).exits(0);
        assert_eq!(home.asked(), [RELEASES]);
    }
}
