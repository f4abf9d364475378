//! What wasmdig's own work costs, beside the plainest tool for the same job.

use std::{collections::BTreeMap, fs, io, process::Command};

use serde_json::{Value, json};

use crate::{
    in_turn, peak_mib, seconds, show,
    support::{forge, home::Home, server::respond, stub},
};

/// Does nothing, but for answering a probe, which passes it the module alone.
const NO_OP: &str = r#"#include <unistd.h>
int main(int argc, char **argv) { return argc == 2 && argv[1][0] == '/' && write(1, "wasmdig probe", 13) < 0; }"#;

pub fn process() {
    let home = Home::new();
    home.write("no-op.c", NO_OP);
    seconds(
        Command::new("cc")
            .args(["-O2", "no-op.c", "-o", "no-op"])
            .current_dir(home.path("")),
    );
    home.write("empty.wasm", stub::module(""));
    // The runtime, the native twin and the control make three processes a round.
    let ours = "run -r stub@local --local stub@local=no-op --module empty.wasm --native no-op --rounds 2000 --again";
    let mut hyperfine = Command::new("hyperfine");
    hyperfine
        .args(["-N", "--runs", "6000", "--style", "none", "./no-op x"])
        .current_dir(home.path(""))
        .env_clear()
        .env("PATH", std::env::var("PATH").unwrap());
    let mut run = 0..;
    let fresh =
        || seconds(&mut home.command(&format!("{ours} --db {}.sqlite -- x", run.next().unwrap())));
    let [ours, theirs] = in_turn(5, fresh, || seconds(&mut hyperfine));
    let found = format!(
        "{:.2}× hyperfine -N, {:.0} µs against {:.0}",
        ours / theirs,
        ours / 6e-3,
        theirs / 6e-3
    );
    show(
        "cost per process, storing included",
        found,
        "at most 1.5×",
        ours <= 1.5 * theirs,
    );
}

/// Serves a list for every runtime, with the built-in dates and as many assets as real releases have.
fn serve_lists(home: &Home) {
    let mut lists: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for runtime in home
        .json("runtimes")
        .iter()
        .filter(|row| row["default"] == true)
    {
        let name = runtime["runtime"].as_str().unwrap();
        let manifest: toml::Table = fs::read_to_string(format!("manifests/runtimes/{name}.toml"))
            .unwrap()
            .parse()
            .unwrap();
        let github = manifest["releases"]
            .get("github")
            .and_then(toml::Value::as_str);
        let entry = |row: &Value| {
            let (tag, day) = (
                row["tag"].as_str().unwrap(),
                row["published"].as_str().unwrap(),
            );
            let asset = |n| json!({ "name": format!("{tag}-{n}.tar.gz"), "browser_download_url": format!("{}/{tag}/{n}", home.server.url) });
            github.map_or(
                json!({ "version": tag, "date": day, "files": ["linux-x64"] }),
                |_| forge::release(tag, day, (0..30).map(asset).collect()),
            )
        };
        let path = github.map_or("/node/index.json".to_owned(), |repository| {
            format!("/repos/{repository}/releases")
        });
        lists.insert(
            path,
            home.json(&format!("releases {name} --offline"))
                .iter()
                .map(entry)
                .collect(),
        );
    }
    for (path, list) in lists {
        home.server.route(&path, move |_, stream| {
            respond(stream, 200, &[], &serde_json::to_vec(&list).unwrap())
        });
    }
}

pub fn resolve() {
    let home = Home::new();
    fs::remove_dir_all(home.path("manifests")).unwrap();
    serve_lists(&home);
    let years: Vec<String> = (2019..=2026).map(|year| format!("{year}-06-23")).collect();
    let line = format!("resolve --as-of {}", years.join(","));
    assert_eq!(home.json(&line).len(), 80);
    home.server.take_requests();
    let [warm, bare] = in_turn(
        101,
        || seconds(&mut home.command(&line)),
        || seconds(&mut home.command("--version")),
    );
    let requests = home.server.take_requests().len();
    let found = format!(
        "{requests} requests, {:.1}× --version, {:.1} ms",
        warm / bare,
        warm * 1e3
    );
    show(
        "resolve, ten runtimes × eight years, warm",
        found,
        "no request, at most 10×",
        requests == 0 && warm <= 10.0 * bare,
    );
}

/// Publishes an archive of about this size, which compresses as programs do: copies of wasmdig itself.
fn publish_archive(home: &Home, megabytes: usize) -> String {
    let one = forge::tar_gz(&[(
        "stub/bin/stub",
        &fs::read(env!("CARGO_BIN_EXE_wasmdig")).unwrap(),
    )]);
    let program = fs::read(env!("CARGO_BIN_EXE_wasmdig")).unwrap();
    let names: Vec<String> = (1..(megabytes * 1_000_000).div_ceil(one.len()))
        .map(|n| format!("stub/lib/{n}"))
        .chain(["stub/bin/stub".into()])
        .collect();
    let archive = forge::tar_gz(
        &names
            .iter()
            .map(|name| (name.as_str(), program.as_slice()))
            .collect::<Vec<_>>(),
    );
    let asset = forge::asset(&home.server, "stub-1.0.0-linux.tar.gz", archive);
    let url = asset["browser_download_url"].as_str().unwrap().to_owned();
    forge::list(
        &home.server,
        &[forge::release("v1.0.0", "2025-01-01", vec![asset])],
    );
    url
}

fn clear(home: &Home, folder: &str) {
    fs::remove_dir_all(home.path(folder))
        .or_else(|error| {
            if error.kind() == io::ErrorKind::NotFound {
                Ok(())
            } else {
                Err(error)
            }
        })
        .unwrap();
}

pub fn install() {
    let home = Home::new();
    let by_hand = format!(
        "mkdir plain && cd plain && curl -s --noproxy '*' -o a {} && sha256sum a && tar xzf a",
        publish_archive(&home, 100)
    );
    let ours = || {
        clear(&home, "cache");
        seconds(&mut home.command("install stub@1.0.0"))
    };
    let theirs = || {
        clear(&home, "plain");
        seconds(
            Command::new("sh")
                .args(["-c", &by_hand])
                .current_dir(home.path("")),
        )
    };
    let [ours, theirs] = in_turn(5, ours, theirs);
    show(
        "installing 100 MB",
        format!("{:.2}× curl, sha256sum and tar", ours / theirs),
        "at most 1.2×",
        ours <= 1.2 * theirs,
    );
    for megabytes in [100, 1000] {
        publish_archive(&home, megabytes);
        clear(&home, "cache");
        let peak = peak_mib(&home.command("install stub@1.0.0"));
        show(
            &format!("memory when installing {megabytes} MB"),
            format!("{peak:.0} MiB"),
            "under 64 MiB",
            peak < 64.0,
        );
    }
}
