//! The exit status is decided by the work, whether or not anybody reads the output.

use super::rig::*;
use crate::support::{home::Home, stub::reports};

/// The exit status with standard output closed, with standard error closed, and with both.
fn statuses(home: &Home, line: &str) -> [i32; 3] {
    let closed_pipe = || std::io::pipe().unwrap().1;
    [(true, false), (false, true), (true, true)].map(|(closes_stdout, closes_stderr)| {
        let mut command = home.command(line);
        if closes_stdout {
            command.stdout(closed_pipe());
        }
        if closes_stderr {
            command.stderr(closed_pipe());
        }
        command.output().unwrap().status.code().unwrap()
    })
}

#[test]
fn a_download_with_the_wrong_digest_fails_a_backfill() {
    let home = yearly(&["a"], &[reports("2000"), reports("3000")]);
    let download = "/download/stub-2.0.0-linux.tar.gz";
    home.server.file(download, b"other bytes".to_vec());
    let backfill = "backfill 2024..2025 -r stub --suite mine --rounds 2";
    assert_eq!(statuses(&home, backfill), [1; 3]);
    run_unread(&home, backfill).tells(&["1 install failed"]);
    assert_eq!(statuses(&home, "install stub@1 stub@2"), [1; 3]);
}

#[test]
fn damage_fails_a_verification() {
    let home = measured();
    let mut downloads = home.path("cache/downloads-v1").read_dir().unwrap();
    std::fs::write(downloads.next().unwrap().unwrap().path(), "damaged").unwrap();
    assert_eq!(statuses(&home, "cache verify"), [1; 3]);
}

#[test]
fn work_that_succeeds_exits_0() {
    let home = plain();
    for line in [
        RUN,
        "report --format html",
        "report -o /dev/stdout",
        "man",
        "completions bash",
        "sql 'WITH RECURSIVE endless(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM endless) \
         SELECT n FROM endless'",
    ] {
        let ran = run_unread(&home, line).exits(0);
        assert!(!ran.stderr.contains("error"), "{line}{ran}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_an_error() {
    let home = measured();
    for line in [RUN, "report", "runs", "sql 'SELECT 1'", "cache list", "man"] {
        let full = std::fs::File::options()
            .write(true)
            .open("/dev/full")
            .unwrap();
        let output = home.command(line).stdout(full).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{line}");
    }
}

#[test]
fn a_database_that_is_removed_during_a_run_fails_it() {
    let home = single(&format!("{HOLD}\n{}", reports("2000")));
    let running = Running::held(&home, RUN);
    std::fs::remove_dir_all(home.path("db")).unwrap();
    remove(&home, "hold");
    running.finish().exits(1).tells(&["removed or replaced"]);
    home.run(RUN).exits(0).prints(&["2.00×"]);
}
