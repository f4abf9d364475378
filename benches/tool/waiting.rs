//! What users wait for, beside an earlier release: the build, the README's backfill and a comparison.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{in_turn, median, seconds, show, support::home::Ran, trust::margin};

const EARLIER: &str = "73d1c5b";
const BACKFILL: &str = "backfill 2024..2026 --quick --nearest";
const COMPARE: &str = "compare wasmtime@34.0.0 wasmtime@46.0.1 --quick";
const YEARS: &str =
    "SELECT low, high FROM year_over_year WHERE from_version <> to_version AND low > 0";

/// A commit's files, in a folder that is kept so that its build serves several parts.
fn checkout(commit: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(commit);
    fs::create_dir_all(&folder).unwrap();
    let unpack = r#"git archive "$0" | tar -x -C "$1""#;
    seconds(Command::new("sh").args(["-c", unpack, commit]).arg(&folder));
    seconds(Command::new("cargo").arg("fetch").current_dir(&folder));
    folder
}

/// Builds a checkout, and gives the processor time that this took, by GNU time.
fn build_cpu_s(folder: &Path) -> f64 {
    let mut build = Command::new("/usr/bin/time");
    build.args(["-f", "%U %S", "cargo", "build", "--release"]);
    build.args(["--target-dir", "target"]).current_dir(folder);
    let built = Ran::from(build.output().unwrap()).exits(0);
    let times = built.stderr.lines().last().unwrap().split(' ');
    times.map(|time| time.parse::<f64>().unwrap()).sum()
}

/// A wasmdig with a home that is empty at first.
struct Newcomer {
    program: PathBuf,
    home: tempfile::TempDir,
}

impl Newcomer {
    /// The earlier release, and this one.
    fn both() -> [Self; 2] {
        let earlier = checkout(EARLIER);
        build_cpu_s(&earlier);
        let programs = [
            earlier.join("target/release/wasmdig"),
            env!("CARGO_BIN_EXE_wasmdig").into(),
        ];
        programs.map(|program| Self {
            program,
            home: tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(),
        })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.env("WASMDIG_SOURCES", "package");
        command.args(["--format", "json", "--home"]);
        command.arg(self.home.path()).env_remove("WASMDIG_DB");
        command
    }

    fn seconds(&self, line: &str) -> f64 {
        seconds(self.command().args(line.split(' ')))
    }

    /// The median margin of its year-on-year changes, in percent.
    fn year_margin(&self) -> f64 {
        let ran = Ran::from(self.command().args(["sql", YEARS]).output().unwrap());
        median(ran.exits(0).rows().iter().map(margin)) * 100.0
    }
}

fn show_share(what: &str, [then, now]: [f64; 2], most: f64) {
    let found = format!(
        "{:.2} of {EARLIER}'s, {now:.1} s against {then:.1}",
        now / then
    );
    show(what, found, &format!("at most {most}"), now <= most * then);
}

pub fn build() {
    let cold_build = |commit| {
        fs::remove_dir_all(checkout(commit)).unwrap();
        build_cpu_s(&checkout(commit))
    };
    let what = "a cold release build's processor time";
    show_share(what, [EARLIER, "HEAD"].map(cold_build), 1.0);
}

pub fn first_run() {
    let both @ [then, now] = &Newcomer::both();
    let times = both.each_ref().map(|one| one.seconds(BACKFILL));
    show_share("the README's backfill from an empty home", times, 0.55);
    let margin = now.year_margin();
    show(
        "its median year-on-year interval",
        format!("±{margin:.1}%, against ±{:.1}%", then.year_margin()),
        "within ±2.5%",
        margin <= 2.5,
    );
    let first = both.each_ref().map(|one| one.seconds(COMPARE));
    show_share("the first comparison after it", first, 1.5);
    let later = in_turn(3, || then.seconds(COMPARE), || now.seconds(COMPARE));
    show_share("later comparisons, with placements cached", later, 1.5);
}
