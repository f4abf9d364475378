//! SIGKILL at seeded random moments of every phase. `WASMDIG_TEST_KILLS` says how many.
//!
//! A kill waits for the sign of a phase and then for a random delay. It counts only if what it left
//! behind shows that it landed in that phase; one that came late is checked all the same.

use std::{
    io::Write,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use super::rig::*;
use crate::support::{
    forge,
    home::Home,
    stub::{
        reports, {self},
    },
};

const PHASES: usize = 7;
const FILES: usize = 300;
const JOB: &str = "run -r stub --suite mine --rounds 3";
const SAMPLES: &str = "SELECT sample_id, runtime, benchmark, round, slot, ns_per_op FROM all_results ORDER BY run_id, seq";

/// Calls `attempt` with random delays until this phase has had its share of the kills.
fn kill_during(phase: &str, length: Duration, mut attempt: impl FnMut(Duration) -> bool) {
    let wanted = std::env::var("WASMDIG_TEST_KILLS")
        .map_or(24, |count| count.parse::<usize>().unwrap())
        .div_ceil(PHASES);
    let mut random = fastrand::Rng::with_seed(phase.bytes().map(u64::from).sum());
    let (mut landed, mut late, mut late_in_a_row) = (0, 0, 0);
    while landed < wanted {
        assert!(late_in_a_row < 40, "no kill lands while {phase}");
        match attempt(length.mul_f64(random.f64() * 0.5f64.powi(late_in_a_row))) {
            true => (landed, late_in_a_row) = (landed + 1, 0),
            false => (late, late_in_a_row) = (late + 1, late_in_a_row + 1),
        }
    }
    println!("{landed} kills while {phase}, and {late} after it");
}

/// Kills `line` at `delay` after `has_begun`, and says whether it was still running.
fn kill(home: &Home, line: &str, delay: Duration, has_begun: impl Fn() -> bool) -> bool {
    let mut running = Running::start(home.command(line));
    wait_until("the phase begins", || has_begun() || running.has_ended());
    std::thread::sleep(delay);
    let killed = running.kill();
    all_end(home);
    killed
}

fn children(folder: &Path) -> Vec<PathBuf> {
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect()
}

/// Checks a copy of the database as it lies, so that wasmdig is the first to recover the original, and gives its format.
fn checked_format(home: &Home) -> u32 {
    let folder = tempfile::tempdir().unwrap();
    for file in children(&home.path("db"))
        .into_iter()
        .filter(|file| file.is_file())
    {
        std::fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
    }
    let copy = rusqlite::Connection::open(folder.path().join("results.sqlite")).unwrap();
    let facts = "SELECT integrity_check, user_version, (SELECT count(*) FROM sqlite_master) FROM pragma_integrity_check, pragma_user_version";
    let (integrity, format, objects): (String, u32, u32) =
        copy.query_one(facts, [], |row| row.try_into()).unwrap();
    assert_eq!((integrity.as_str(), format == 0), ("ok", objects == 0));
    format
}

/// A job with every phase, each of which leaves a sign while it lasts.
struct Job {
    home: Home,
    downloading: Arc<AtomicBool>,
}

/// Shell commands that copy `from` to `to` in two parts, with a sign in between.
fn slow_copy(sign: &str, from: &str, to: &str) -> String {
    let begin = format!(
        r#"sleep 600 & echo $! $$ >> "$top/pids"; head -c 20 "{from}" > "{to}"; : > "$top/{sign}""#
    );
    format!(r#"{begin}; sleep 0.03; cat "{from}" > "{to}"; rm "$top/{sign}""#)
}

impl Job {
    fn new() -> Self {
        let (home, downloading) = (Home::new(), Arc::new(AtomicBool::new(false)));
        home.suite(&["a", "b"]);
        build_suite(&home, &["a", "b"], &slow_copy("building", "a.wasm", "$3"));
        home.write("manifests/suites/mine/a.wasm", stub::module("the very end"));
        compile_ahead(
            &home,
            &format!(
                "grep -q probe \"$1\" && exec cp \"$1\" \"$2\"\n{}",
                slow_copy("compiling", "$1", "$2")
            ),
        );

        // The program comes first in its archive, so half an install would have it.
        let whole =
            format!(r#"[ -e "${{0%/*}}/{FILES}" ] && grep -q 'the very end' "$1" || exit 1"#);
        let body = format!(
            "{whole}\nsleep 600 & echo $! $$ >> \"$top/pids\"\n{COUNT}\n{}",
            reports("2000 + call")
        );
        let (script, names) = (
            stub::script(&rooted(&home, &body)),
            (1..=FILES).map(|index| format!("stub/bin/{index}")),
        );
        let names: Vec<String> = names.collect();
        let files = [("stub/bin/stub", script.as_bytes())]
            .into_iter()
            .chain(names.iter().map(|name| (&**name, name.as_bytes())));
        let (archive, name) = (
            forge::tar_gz(&files.collect::<Vec<_>>()),
            "stub-1.0.0-linux.tar.gz",
        );
        forge::list(
            &home.server,
            &[forge::release(
                "v1.0.0",
                "2024-01-10",
                vec![forge::asset(&home.server, name, archive.clone())],
            )],
        );
        let sign = downloading.clone();
        home.server
            .route(&format!("/download/{name}"), move |_, stream| {
                write!(
                    stream,
                    "HTTP/1.1 200 X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
                    archive.len()
                )
                .ok();
                for part in archive.chunks(archive.len() / 10) {
                    sign.store(true, Ordering::SeqCst);
                    std::thread::sleep(Duration::from_millis(4));
                    if stream.write_all(part).is_err() {
                        break;
                    }
                }
                sign.store(false, Ordering::SeqCst);
            });
        Self { home, downloading }
    }

    fn has(&self, name: &str) -> bool {
        self.home.path(name).exists()
    }

    fn is_unpacking(&self) -> bool {
        let stages = children(&self.home.path("cache/staging"))
            .into_iter()
            .flat_map(|process| children(&process));
        stages
            .into_iter()
            .any(|stage| stage.join("entry/files").exists())
    }

    /// Forgets all but the answers to probes, which take most of a job's time.
    fn reset(&self) {
        let cached = children(&self.home.path("cache"))
            .into_iter()
            .flat_map(|bucket| children(&bucket));
        let signs = ["db", "calls", "building", "compiling"].map(|name| self.home.path(name));
        for path in cached
            .filter(|path| !path.to_string_lossy().contains("-probe-"))
            .chain(signs)
        {
            std::fs::remove_dir_all(&path)
                .or_else(|_| std::fs::remove_file(&path))
                .ok();
        }
        wait_until("the server is idle", || {
            !self.downloading.load(Ordering::SeqCst)
        });
    }

    /// Checks what a kill left, and that the same command finishes the job.
    fn recovers(&self) {
        let home = &self.home;
        checked_format(home);
        let (before, started) = (home.sql(SAMPLES), home.text("calls").lines().count());
        let committed = before.iter().filter(|row| row.contains(",stub,")).count();
        // Only the visit that was under way is lost, and the stub runs twice in each.
        assert!(
            (committed..=committed + 2).contains(&started),
            "{committed} of {started} processes are stored"
        );
        home.run(JOB).exits(0).prints(&["all 2 benchmarks"]);
        assert_eq!(home.sql(SAMPLES)[..before.len()], before);
        let tally = "SELECT count(*), count(DISTINCT runtime || benchmark || round), sum(status = 'ok'), count(DISTINCT run_id),
            (SELECT count(*) - count(DISTINCT ns_per_op) FROM all_results WHERE runtime = 'stub'),
            (SELECT integrity_check FROM pragma_integrity_check) FROM results";
        assert_eq!(home.sql(tally), ["12,12,12,1,0,ok"]);
        assert_eq!(
            children(&home.path("cache/staging"))
                .iter()
                .filter(|path| path.is_dir())
                .count(),
            0
        );
        all_end(home);
    }
}

fn kill_job(
    phase: &str,
    length_ms: u64,
    has_begun: impl Fn(&Job) -> bool,
    landed: impl Fn(&Job) -> bool,
) {
    let job = Job::new();
    kill_during(phase, Duration::from_millis(length_ms), |delay| {
        job.reset();
        let hit = kill(&job.home, JOB, delay, || has_begun(&job)) && landed(&job);
        job.recovers();
        hit
    });
}

#[test]
fn killed_while_migrating() {
    kill_job(
        "migrating",
        30,
        |job| job.has(DB),
        |job| job.has(DB) && checked_format(&job.home) == 0,
    );
}

#[test]
fn killed_while_building() {
    kill_job(
        "building",
        30,
        |job| job.has("building"),
        |job| job.has("building"),
    );
}

#[test]
fn killed_while_downloading() {
    let unfinished =
        |job: &Job| !job.is_unpacking() && children(&job.home.path("cache/installs-v1")).is_empty();
    kill_job(
        "downloading",
        40,
        |job| job.downloading.load(Ordering::SeqCst),
        unfinished,
    );
}

#[test]
fn killed_while_unpacking() {
    kill_job("unpacking", 40, Job::is_unpacking, Job::is_unpacking);
}

#[test]
fn killed_while_compiling_ahead() {
    kill_job(
        "compiling ahead",
        30,
        |job| job.has("compiling"),
        |job| job.has("compiling"),
    );
}

#[test]
fn killed_while_measuring() {
    kill_job(
        "measuring",
        120,
        |job| job.has("calls"),
        |job| job.home.text("calls").lines().count() < 12,
    );
}

#[test]
fn killed_while_merging() {
    let home = yearly(&["a", "b", "c"], &[reports("2000")]);
    for host in ["here", "one", "two"] {
        home.run(&format!(
            "run -r stub --suite mine --rounds 8 --host {host} --db {host}.sqlite"
        ))
        .exits(0);
    }
    let (merge, tally) = (
        "merge one.sqlite two.sqlite",
        "SELECT count(*), (SELECT count(*) FROM by_version) FROM all_results",
    );
    kill_during("merging", Duration::from_millis(40), |delay| {
        std::fs::remove_dir_all(home.path("db")).ok();
        home.write(DB, bytes(&home, "here.sqlite"));
        let killed = kill(&home, merge, delay, || home.path("one.sqlite-shm").exists());
        assert!(checked_format(&home) > 0);
        let left = home.sql(tally);
        assert!(
            left == ["72,1"] || left == ["216,3"],
            "{left:?} is neither all nor nothing"
        );
        home.run(merge).exits(0);
        assert_eq!(home.sql(tally), ["216,3"]);
        killed && left == ["72,1"]
    });
}

#[test]
fn a_killed_supervisor_leaves_none_of_its_processes_behind() {
    let body =
        format!(r#"sleep 600 & echo $! >> "$top/pids"; echo $PPID > "$top/supervisor"; {HOLD}"#);
    let home = single(&body);
    let running = Running::held(&home, RUN);
    assert!(signal("KILL", home.text("supervisor").trim()));
    running.finish().exits(1).tells(&["supervisor was killed"]);
    all_end(&home);
}

#[cfg(target_os = "linux")]
#[test]
fn a_descendant_that_leaves_its_group_is_killed_too() {
    let escapes = r#"/usr/bin/setsid /bin/sh -c 'echo $$ >> "$0/pids"; : > "$0/gone$1"; exec sleep 600' "$top" $$ &
        until [ -e "$top/gone$$" ]; do sleep 0.01; done"#;
    let home = single(&format!(
        "{escapes}\n{}",
        crate::support::stub::reports("2000")
    ));
    home.run(RUN).exits(0);
    assert_eq!(home.text("pids").lines().count(), 4);
    all_end(&home);
}
