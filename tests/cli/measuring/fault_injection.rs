//! Seeded kills, pauses and damage, after which the same command must reach the exact figures.

use std::{path::PathBuf, time::Duration};

use fastrand::Rng;

use super::rig::*;
use crate::support::{home::Home, stub::reports};

const BACKFILL: &str = "backfill 2024..2026 -r stub --suite mine --rounds 3 --timeout 60";
const FIGURES: &str =
    "SELECT version, round(slowdown, 6), round(low, 6), benchmarks, flags FROM by_version";

/// Three releases whose processes each take a moment, and leave their ids to be aimed at.
fn victims() -> Home {
    let exposed = r#"echo $$ $PPID >> "$top/victims"; sleep 0.01"#;
    let is_whole = r#"grep -q compiled "$1" || exit 1"#;
    let body = |ns: &str| format!("{exposed}; {is_whole}\n{}", reports(ns));
    let home = yearly(&["a", "b"], &["4000", "3000", "1500"].map(body));
    compile_ahead(
        &home,
        &format!("{exposed}; {{ cat \"$1\"; echo compiled; }} > \"$2\""),
    );
    home
}

fn files_under(folder: PathBuf) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.into_path())
        .collect()
}

/// Empties, cuts short or removes one file of the cache.
fn damage_cache(home: &Home, random: &mut Rng) {
    let Some(file) = random.choice(files_under(home.path("cache"))) else {
        return;
    };
    let bytes = std::fs::read(&file).unwrap_or_default();
    match random.u8(..3) {
        0 => std::fs::remove_file(file),
        1 => std::fs::write(file, ""),
        _ => std::fs::write(file, &bytes[..bytes.len() / 2]),
    }
    .ok();
}

fn strike(home: &Home, running: &Running, random: &mut Rng) {
    let victims = home.text("victims");
    let (child, supervisor) = victims
        .lines()
        .last()
        .and_then(|ids| ids.split_once(' '))
        .unwrap_or_default();
    match random.u8(..6) {
        0 => _ = signal("KILL", child),
        1 => _ = signal("TERM", child),
        2 => _ = signal("KILL", supervisor),
        3 => {
            let pids = [&running.pid().to_string(), supervisor, child];
            pids.iter().for_each(|pid| _ = signal("STOP", pid));
            std::thread::sleep(Duration::from_millis(random.u64(..300)));
            pids.iter().for_each(|pid| _ = signal("CONT", pid));
        }
        _ => damage_cache(home, random),
    }
}

/// `WASMDIG_TEST_KILLS` lengthens it, as it does the other test of kills.
#[test]
fn whatever_befalls_a_backfill_the_same_command_reaches_the_exact_figures() {
    let seeds =
        std::env::var("WASMDIG_TEST_KILLS").map_or(3, |kills| kills.parse::<u64>().unwrap() / 10);
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let home = victims();
        for _ in 0..4 {
            home.write("victims", "");
            let mut running = Running::start(home.command(BACKFILL));
            for _ in 0..random.usize(1..5) {
                let target = home.text("victims").lines().count() + random.usize(1..12);
                wait_until("more processes have run", || {
                    running.has_ended() || home.text("victims").lines().count() >= target
                });
                if !running.has_ended() {
                    strike(&home, &running, &mut random);
                }
            }
            running.kill();
            damage_cache(&home, &mut random);
        }
        home.run(BACKFILL).exits(0);
        let without_run_marks =
            |row: String| row.replace("from an earlier run than the version beside it", "");
        assert_eq!(
            home.sql(FIGURES)
                .into_iter()
                .map(without_run_marks)
                .collect::<Vec<_>>(),
            ["1.0.0,4.0,4.0,2,", "2.0.0,3.0,3.0,2,", "3.0.0,1.5,1.5,2,"],
            "seed {seed}"
        );
        assert_eq!(
            home.sql("SELECT count(*) FROM failures"),
            ["0"],
            "seed {seed}"
        );
    }
}
