//! The supply side: from a date to a verified install, and from a snapshot back to one.

mod archives;
mod built_in;
mod crates;
mod downloads;
mod installs;
mod limits;
mod lists;
mod manifests;
mod network;
mod newest;
mod packages;
mod recipes;
mod snapshots;
mod starts;
mod tls;
mod trust;
mod verbs;

use std::{
    path::PathBuf,
    process::{Child, Stdio},
    time::{Duration, SystemTime},
};

use serde_json::Value;

use crate::support::{
    forge,
    home::{Home, MANIFEST, Ran, wait_until},
    stub,
};

const ASSET: &str = "stub-1.0.0-linux.tar.gz";
const DOWNLOAD: &str = "/download/stub-1.0.0-linux.tar.gz";
const PROGRAM: &str = "stub/bin/stub";
const INSTALL: &str = "install stub@1.0.0";
const EXEC: &str = "exec stub@1.0.0 a.wasm";
const PIN: &str = "pin -r stub@1.0.0 --suite mine --rounds 2";
const LOCK: &str = "wasmdig.lock";

/// A home with the suite `mine` and a module to `exec`.
fn home() -> Home {
    let home = Home::new();
    home.suite(&["a"]);
    home.write("a.wasm", stub::module(""));
    home
}

/// An archive of `stub` that runs `body`.
fn archive(body: &str) -> Vec<u8> {
    forge::tar_gz(&[(PROGRAM, stub::script(body).as_bytes())])
}

/// Bytes that do not compress.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// Lists 1.0.0 as the only release.
fn list_assets(home: &Home, assets: Vec<Value>) {
    forge::list(
        &home.server,
        &[forge::release("v1.0.0", "2024-01-10", assets)],
    );
}

/// A home whose only release is this archive, with its digest.
fn offering(archive: Vec<u8>) -> Home {
    let home = home();
    list_assets(&home, vec![forge::asset(&home.server, ASSET, archive)]);
    home
}

/// The same with no digest.
fn offering_unvouched(archive: Vec<u8>) -> Home {
    let home = home();
    list_assets(&home, vec![forge::unvouched(&home.server, ASSET, archive)]);
    home
}

/// These fields of each row, parted by spaces, with `-` for a null.
fn fields(rows: &[Value], names: &str) -> Vec<String> {
    let text = |value: &Value| {
        if value.is_null() {
            "-".to_owned()
        } else {
            value.as_str().map_or(value.to_string(), str::to_owned)
        }
    };
    rows.iter()
        .map(|row| {
            names
                .split(' ')
                .map(|name| text(&row[name]))
                .collect::<Vec<_>>()
                .join(" ")
        })
        .collect()
}

/// What is in a folder, sorted.
fn inside(folder: PathBuf) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

trait Supply {
    fn run_env(&self, line: &str, variables: &[(&str, &str)]) -> Ran;

    fn start(&self, line: &str) -> Child;
    /// The paths asked of the server since the last call.
    fn asked(&self) -> Vec<String>;
    fn cached(&self, bucket: &str) -> Vec<PathBuf>;
    fn delete_cache(&self);
    /// Makes every cached list more than an hour old.
    fn age_lists(&self);
    fn assert_nothing_kept(&self);
}

impl Supply for Home {
    fn run_env(&self, line: &str, variables: &[(&str, &str)]) -> Ran {
        self.command(line)
            .envs(variables.iter().copied())
            .output()
            .unwrap()
            .into()
    }

    fn start(&self, line: &str) -> Child {
        self.command(line)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    fn asked(&self) -> Vec<String> {
        self.server
            .take_requests()
            .into_iter()
            .map(|request| request.path.replace("?per_page=100", ""))
            .collect()
    }

    fn cached(&self, bucket: &str) -> Vec<PathBuf> {
        inside(self.path(&format!("cache/{bucket}-v1")))
    }

    fn delete_cache(&self) {
        std::fs::remove_dir_all(self.path("cache")).unwrap();
    }

    fn age_lists(&self) {
        let earlier = SystemTime::now() - Duration::from_secs(61 * 60);
        for list in self.cached("lists") {
            let list = std::fs::File::open(list).unwrap();
            list.set_modified(earlier).unwrap();
        }
    }

    #[track_caller]
    fn assert_nothing_kept(&self) {
        let kept = [
            self.cached("downloads"),
            self.cached("installs"),
            inside(self.path("cache/staging")),
        ]
        .concat();
        assert!(kept.is_empty(), "{kept:?}");
    }
}
