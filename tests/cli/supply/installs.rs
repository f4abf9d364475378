//! Installs that are interrupted, shared or short of room, and the recipe that fits a version and machine.

use std::{
    io::{BufRead, BufReader, Read, Write},
    sync::atomic::{AtomicBool, Ordering},
};

use super::*;
use crate::support::server::respond;

/// The limit is in blocks of 512 bytes, or of 1024 in some shells.
const SMALL_DISK: &str = "trap '' XFSZ; ulimit -f";

#[test]
fn a_kill_during_unpacking_leaves_no_half_install() {
    let empty_files: Vec<u8> = (0..3000)
        .flat_map(|number| forge::tar_file(&format!("stub/share/{number}"), b""))
        .collect();
    let home = offering(forge::gzip(
        &[
            forge::tar_file(PROGRAM, stub::script("echo hello").as_bytes()),
            empty_files,
        ]
        .concat(),
    ));
    let unpacking = || {
        let stages = inside(home.path("cache/staging"))
            .into_iter()
            .flat_map(inside);
        stages
            .into_iter()
            .any(|stage| stage.join("entry/files").join(PROGRAM).exists())
    };
    let mut child = home.start(INSTALL);
    wait_until("it unpacks", || {
        unpacking() || !home.cached("installs").is_empty()
    });
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(home.run(EXEC).exits(0).stdout, "hello\n");
    assert!(!unpacking());
    assert_eq!(
        inside(home.cached("installs")[0].join("files/stub/share")).len(),
        3000
    );
}

#[test]
fn an_install_that_lost_its_program_is_made_again() {
    let home = offering(archive("echo hello"));
    home.run(INSTALL).exits(0);
    for (download_too, requests) in [(false, 0), (true, 1)] {
        std::fs::remove_dir_all(home.cached("installs")[0].join("files/stub/bin")).unwrap();
        if download_too {
            std::fs::write(&home.cached("downloads")[0], "damaged").unwrap();
        }
        home.asked();
        assert_eq!(
            (home.run(EXEC).exits(0).stdout.as_str(), home.asked().len()),
            ("hello\n", requests)
        );
    }
}

#[test]
fn those_waiting_take_over_from_a_killed_download() {
    let bytes = archive("");
    let (home, stalled) = (offering(bytes.clone()), AtomicBool::new(false));
    home.server.route(DOWNLOAD, move |_, stream| {
        match stalled.swap(true, Ordering::Relaxed) {
            true => respond(stream, 200, &[], &bytes),
            false => drop(
                stream
                    .write_all(b"HTTP/1.1 200 OK\r\n\r\n\x1f")
                    .and_then(|()| stream.read(&mut [0])),
            ),
        }
    });
    let await_line = |child: &mut Child, phrase: &str| {
        assert!(
            BufReader::new(child.stderr.as_mut().unwrap())
                .lines()
                .any(|line| line.unwrap().contains(phrase))
        );
    };
    let mut first = home.start(INSTALL);
    await_line(&mut first, "downloading");
    let mut others = [(); 3].map(|()| home.start(INSTALL));
    others
        .iter_mut()
        .for_each(|other| await_line(other, "waiting for another wasmdig"));
    home.asked();
    first.kill().and_then(|()| first.wait()).unwrap();
    for other in others {
        Ran::from(other.wait_with_output().unwrap())
            .exits(0)
            .prints(&["publisher"]);
    }
    assert_eq!(home.asked(), [DOWNLOAD]);
    assert_eq!(
        fields(&home.json("cache verify"), "kind state"),
        ["downloads ok", "installs ok"]
    );
    // A dying process drops its locks one by one, so its successor may have taken it for alive.
    home.run("cache prune --all").exits(0);
    assert_eq!(inside(home.path("cache/staging")).len(), 0);
}

#[test]
fn temporary_files_are_made_beside_their_destination() {
    let home = offering_unvouched(archive(&stub::reports("2000")));
    // Whatever used a folder that is not there would fail, on any file system.
    let nowhere = home.path("nowhere");
    for line in [
        INSTALL,
        &format!("{PIN} -o new/folder/a.lock --bundle b.tar.gz"),
        "run --locked b.tar.gz",
    ] {
        home.run_env(line, &[("TMPDIR", nowhere.to_str().unwrap())])
            .exits(0);
    }
    assert_eq!(
        (inside(home.path("new/folder")).len(), nowhere.exists()),
        (1, false)
    );
}

#[test]
fn a_snapshot_that_cannot_be_written_leaves_the_old_one() {
    let home = offering(archive(""));
    let line = format!("{PIN} -o out/a.lock");
    home.run(&line).exits(0);
    let before = home.text("out/a.lock");
    // The first is still in the buffer at the final flush.
    for padding in [3000, 30_000] {
        home.extend(&"#".repeat(padding));
        home.run_under(&format!("{SMALL_DISK} 2"), &line)
            .exits(1)
            .tells(&["cannot write out/a.lock", "File too large"]);
        assert_eq!(
            (&home.text("out/a.lock"), inside(home.path("out")).len()),
            (&before, 1)
        );
    }
}

#[test]
fn a_full_disk_while_downloading_or_unpacking_keeps_nothing() {
    for (data, place) in [
        (noise(100_000), "download-0"),
        (vec![0; 100_000], "files/data"),
    ] {
        let home = offering(forge::tar_gz(&[(PROGRAM, b"#!/bin/sh\n"), ("data", &data)]));
        let ran = home
            .run_under(&format!("{SMALL_DISK} 20"), INSTALL)
            .exits(1)
            .tells(&[place, "File too large"]);
        assert!(!ran.stderr.contains("damaged"), "{}", ran.stderr);
        home.assert_nothing_kept();
        home.run(INSTALL).exits(0);
    }
}

#[test]
fn a_cpu_without_the_instructions_gets_the_baseline_build_or_an_explanation() {
    let home = home();
    let normal = forge::tar_gz(&[(
        PROGRAM,
        b"#!/bin/sh\n[ \"$1\" = --version ] && echo 1.0.0 || kill -ILL $$\n",
    )]);
    let works = stub::script(&stub::reports("2000")).replacen(
        '\n',
        "\n[ \"$1\" = --version ] && echo 1.0.0 && exit\n",
        1,
    );
    let baseline = forge::tar_gz(&[(PROGRAM, works.as_bytes())]);
    let assets = [(ASSET, &normal), ("stub-1.0.0-baseline.tar.gz", &baseline)];
    list_assets(
        &home,
        assets
            .map(|(name, bytes)| forge::asset(&home.server, name, bytes.clone()))
            .into(),
    );
    home.extend("version = ['{program:stub}', '--version']\n[[recipe]]\ncpu_lacks = ['avx2']\nassets = ['*-baseline.tar.gz']");
    let run = |lacking| {
        home.run_env(
            "run -r stub --suite mine --rounds 2",
            &[("WASMDIG_CPU_LACKS", lacking)],
        )
    };
    run("sse4.2")
        .exits(1)
        .prints(&["cannot start", "SIGILL", "this CPU lacks"]);
    run("sse4.2,avx2").exits(0).prints(&["2.00×"]);
    let stored =
        home.sql("SELECT DISTINCT sha256 FROM results WHERE runtime = 'stub' AND status = 'ok'");
    assert_eq!(stored, [forge::sha256(&baseline)]);
}

#[test]
fn each_version_gets_its_own_command_line_and_it_is_stored() {
    let home = home();
    let accepting = |flag: &str| {
        stub::script(&stub::reports("2000")).replacen(
            '\n',
            &format!("\n[ \"$1\" = {flag} ] || exit 2; shift\n"),
            1,
        )
    };
    let releases = [("13.0.1", "--wasm-features"), ("14.0.0", "-W")];
    forge::list(
        &home.server,
        &releases.map(|(version, flag)| {
            forge::stub_release(&home.server, version, "2024-01-10", &accepting(flag))
        }),
    );
    home.replace(MANIFEST, "\"{module}\"", "'{flags}', '{module}'");
    home.extend("[[recipe]]\nversions = '<14.0.0'\nflags = ['--wasm-features']\n[[recipe]]\nversions = '>=14.0.0'\nflags = ['-W']");
    home.run("run -r stub@13,stub@14 --suite mine --rounds 1")
        .exits(0);
    let stored = "SELECT version, status, instr(command, '--wasm-features') > 0, command GLOB '*[ \"]-W[ \"]*.wasm*' FROM results";
    assert_eq!(
        home.sql(&format!("{stored} WHERE runtime = 'stub' ORDER BY 1")),
        ["13.0.1,ok,1,0", "14.0.0,ok,0,1"]
    );
}
