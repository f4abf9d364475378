//! What a newcomer waits for, the build and the README's backfill, beside the first release.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use crate::{median, seconds, show, support::home::Ran, trust::margin};

const FIRST_RELEASE: &str = "3a587df";
const BACKFILL: &str = "backfill 2024..2026 --quick --nearest";
const YEARS: &str =
    "SELECT low, high FROM year_over_year WHERE from_version <> to_version AND low > 0";

/// One commit, unpacked into a folder of its own.
struct Checkout(PathBuf);

impl Checkout {
    fn of(commit: &str, within: &Path) -> Self {
        let folder = within.join(commit);
        std::fs::create_dir(&folder).unwrap();
        let unpack = r#"git archive "$0" | tar -x -C "$1""#;
        seconds(Command::new("sh").args(["-c", unpack, commit]).arg(&folder));
        seconds(Command::new("cargo").arg("fetch").current_dir(&folder));
        Self(folder)
    }

    /// The processor time of a build from nothing, by GNU time.
    fn build_cpu_s(&self) -> f64 {
        let mut build = Command::new("/usr/bin/time");
        build.args([
            "-f",
            "%U %S",
            "cargo",
            "build",
            "--release",
            "--target-dir",
            "target",
        ]);
        let built = Ran::from(build.current_dir(&self.0).output().unwrap()).exits(0);
        let times = built.stderr.lines().last().unwrap().split(' ');
        times.map(|time| time.parse::<f64>().unwrap()).sum()
    }

    /// Its own binary, with a home that is empty at first.
    fn wasmdig(&self) -> Command {
        let mut command = Command::new(self.0.join("target/release/wasmdig"));
        command
            .args(["--sources", "package", "--format", "json", "--home"])
            .arg(self.0.join("home"));
        command
    }

    fn backfill_s(&self) -> f64 {
        seconds(self.wasmdig().args(BACKFILL.split(' ')))
    }

    /// The median margin of its year-on-year changes, in percent.
    fn year_margin(&self) -> f64 {
        let rows = Ran::from(self.wasmdig().args(["sql", YEARS]).output().unwrap())
            .exits(0)
            .rows();
        median(rows.iter().map(margin)) * 100.0
    }
}

pub fn against_first_release() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let checkouts = [FIRST_RELEASE, "HEAD"].map(|commit| Checkout::of(commit, folder.path()));
    let [then, now] = checkouts.each_ref().map(Checkout::build_cpu_s);
    show(
        "a cold release build's processor time",
        format!(
            "{:.2} of the first release's, {now:.0} s against {then:.0}",
            now / then
        ),
        "at most 0.7",
        now <= 0.7 * then,
    );
    let [then, now] = checkouts.each_ref().map(Checkout::backfill_s);
    show(
        "the README's backfill from an empty home",
        format!(
            "{:.2} of the first release's time, {now:.0} s against {then:.0}",
            now / then
        ),
        "at most 0.6",
        now <= 0.6 * then,
    );
    let [then, now] = checkouts.each_ref().map(Checkout::year_margin);
    show(
        "its median year-on-year interval",
        format!("±{now:.1}%, against ±{then:.1}%"),
        "within ±3%",
        now <= 3.0,
    );
}
