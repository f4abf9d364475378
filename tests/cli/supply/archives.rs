//! What archives hold, and what they may not do.

use std::os::unix::fs::PermissionsExt;

use tar::EntryType::{self, Fifo, Link, Symlink};

use super::*;
use crate::support::forge::{gzip, tar_entry, tar_file};

fn link(kind: EntryType, name: &str, target: &str) -> Vec<u8> {
    tar_entry(kind, name, target, 0, b"")
}

#[test]
fn the_format_is_told_from_the_bytes_and_read_to_its_end() {
    let script = stub::script("echo hello");
    let files = [(PROGRAM, script.as_bytes())];
    for whole in [
        forge::tar_gz(&files),
        forge::tar_xz(&files),
        forge::zip(&files),
    ] {
        let home = offering_unvouched(whole[..whole.len() - 12].to_vec());
        home.run(INSTALL).exits(1).tells(&["damaged or cut short"]);
        home.assert_nothing_kept();
        home.server.file(DOWNLOAD, whole);
        assert_eq!(home.run(EXEC).exits(0).stdout, "hello\n");
    }
    offering(script.into())
        .run(INSTALL)
        .exits(1)
        .tells(&["it is not a tar.gz, tar.xz, tar.bz2 or zip archive"]);
}

#[test]
fn links_survive_the_move_into_the_cache() {
    let script = stub::script("cat \"${0%/*}/../lib/libx.so.0\"");
    let home = offering(gzip(
        &[
            link(Symlink, "./stub/lib/libx.so.0", "libx.so.0.1.0"),
            link(Symlink, "./stub/bin/lib", "../lib"),
            tar_file("./stub/lib/libx.so.0.1.0", b"library"),
            tar_file("./stub/bin/tool", script.as_bytes()),
            link(Link, "./stub/bin/stub", "./stub/bin/tool"),
        ]
        .concat(),
    ));
    assert_eq!(home.run(EXEC).exits(0).stdout, "library");
    assert_eq!(
        home.cached("installs")[0]
            .join("files/stub/bin/lib")
            .read_link()
            .unwrap(),
        PathBuf::from("../lib")
    );
}

#[test]
fn declared_programs_become_executable_and_nothing_else_does() {
    let script = stub::script("echo hello");
    let home = offering(forge::zip(&[
        (PROGRAM, script.as_bytes()),
        ("stubc", b"#!/bin/sh\ncp \"$1\" \"$2\""),
        ("README", b""),
    ]));
    home.extend(
        "prepare = [['{program:stubc}', '{module}', '{compiled}']]\ncompiled = 'out'\n\
         [[recipe]]\nprograms.stubc = 'stubc'",
    );
    assert_eq!(home.run(EXEC).exits(0).stdout, "hello\n");
    assert_eq!(
        home.cached("installs")[0]
            .join("files/README")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o111,
        0
    );
}

#[test]
fn an_archive_without_its_program_is_not_an_install() {
    for entry in [
        tar_file("stub/bin/other", b""),
        link(Symlink, PROGRAM, "stub-1.0.0"),
    ] {
        let home = offering(gzip(&entry));
        home.run(INSTALL)
            .exits(1)
            .tells(&["holds no program at `stub/bin/stub`"]);
        home.assert_nothing_kept();
    }
}

#[test]
fn an_archive_cannot_write_or_link_outside_its_folder() {
    let outside = tempfile::tempdir_in("/tmp").unwrap();
    let folder = outside.path().to_str().unwrap();
    let victim = format!("{}/victim", outside.path().display());
    std::fs::write(&victim, "untouched").unwrap();
    // From `cache/staging/PROCESS/TEMPORARY/entry/files` this is the home.
    let climb = "../../../../../../escaped";
    let tars = [
        (tar_file(climb, b"x"), "points outside"),
        (tar_file(&victim, b"x"), "points outside"),
        (
            [link(Symlink, "out", folder), tar_file("out/victim", b"x")].concat(),
            "points outside",
        ),
        (link(Symlink, "a/up", "../.."), "points outside"),
        (
            [
                link(Symlink, "a/root", ".."),
                link(Symlink, "up", "a/root/.."),
            ]
            .concat(),
            "points outside",
        ),
        (
            [
                link(Symlink, "a/root", ".."),
                link(Symlink, "a/root/up", ".."),
            ]
            .concat(),
            "writes through the link",
        ),
        (
            [tar_file("a/file", b""), link(Symlink, "a", ".")].concat(),
            "replaces the folder",
        ),
        (link(Link, "hard", &victim), "points outside"),
        (
            [link(Symlink, "a/root", ".."), link(Link, "up", "a/root")].concat(),
            "not one of its files",
        ),
        (link(Fifo, "pipe", ""), "device or pipe"),
    ];
    let mut zip_link = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip_link
        .add_symlink("out", folder, zip::write::SimpleFileOptions::default())
        .unwrap();
    let zips = [
        forge::zip(&[(climb, b"x")]),
        forge::zip(&[(&victim, b"x")]),
        zip_link.finish().unwrap().into_inner(),
    ];
    let home = offering_unvouched(Vec::new());
    for (bytes, cause) in tars
        .map(|(tar, cause)| (gzip(&tar), cause))
        .into_iter()
        .chain(zips.map(|zip| (zip, "points outside")))
    {
        home.server.file(DOWNLOAD, bytes);
        home.run(INSTALL).exits(1).tells(&[ASSET, cause]);
        home.assert_nothing_kept();
    }
    assert!(!home.path("escaped").exists());
    assert_eq!(
        (
            std::fs::read_to_string(&victim).unwrap().as_str(),
            inside(folder.into()).len()
        ),
        ("untouched", 1)
    );
}

/// An archive with a pax sparse member, whose `records` are without their `GNU.sparse.`.
fn pax_sparse(records: &str, name: &str, data: &[u8]) -> Vec<u8> {
    let mut lines = String::new();
    for record in records.split_whitespace() {
        let line = format!(" GNU.sparse.{record}\n");
        // A record starts with its own length, which here has two digits.
        lines += &format!("{}{line}", line.len() + 2);
    }
    let size = lines.len() as u64;
    let header = tar_entry(EntryType::XHeader, "pax", "", size, lines.as_bytes());
    let program = tar_file(PROGRAM, stub::script("").as_bytes());
    gzip(&[header, tar_file(name, data), program].concat())
}

/// A member's data in version 1.0 of the format, which is what macOS's `tar` writes.
fn after_map(map: &str, data: &str) -> Vec<u8> {
    let mut bytes = map.as_bytes().to_vec();
    bytes.resize(map.len().next_multiple_of(512), 0);
    [&bytes, data.as_bytes()].concat()
}

const MADE_UP: &str = "stub/GNUSparseFile.0/holes";

#[test]
fn a_sparse_member_of_a_pax_archive_gets_its_holes_and_its_name() {
    let long_map = format!("302\n{}2\n2\n7\n3\n", "0\n0\n".repeat(300));
    let one_point_zero = "major=1 minor=0 name=stub/holes realsize=12";
    let cases = [
        (
            "size=12 numblocks=2 offset=2 numbytes=2 offset=7 numbytes=3",
            "stub/holes",
            b"abcde".to_vec(),
        ),
        (
            "size=12 numblocks=3 name=stub/holes map=2,2,7,3,12,0",
            MADE_UP,
            b"abcde".to_vec(),
        ),
        (
            one_point_zero,
            MADE_UP,
            after_map("2\n2\n2\n7\n3\n", "abcde"),
        ),
        (one_point_zero, MADE_UP, after_map(&long_map, "abcde")),
    ];
    for (records, name, data) in cases {
        let home = offering(pax_sparse(records, name, &data));
        home.run(INSTALL).exits(0);
        let files = home.cached("installs")[0].join("files");
        let unpacked = std::fs::read(files.join("stub/holes")).unwrap();
        assert_eq!(unpacked, b"\0\0ab\0\0\0cde\0\0", "{records}");
        assert!(!files.join(MADE_UP).exists());
    }
}

#[test]
fn a_sparse_member_is_held_to_its_map_its_folder_and_the_limits() {
    let endless = format!("9999999\n{}", "0\n".repeat(600_000));
    let cases = [
        ("realsize=9000000000", "0\n", "", "limit of 8 GiB"),
        ("realsize=4 name=../holes", "0\n", "", "outside its folder"),
        ("realsize=4", &endless, "", "limit of 1 MiB"),
        ("realsize=4", "1\n0\n5\n", "abcde", "past its end"),
        ("realsize=4", "2\n0\n2\n1\n2\n", "abcd", "overlap"),
        ("realsize=4", "1\n0\n2\n", "a", "not of its stated size"),
        ("realsize=4", "1\n0\n2\n", "abc", "not of its stated size"),
        ("realsize=4", "1\nx\n2\n", "ab", "other than a number"),
        ("realsize=4", "1\n0\n", "", "cut short"),
        ("realsize=4 minor=1", "0\n", "", "unknown version 1.1"),
        ("", "0\n", "", "does not state its size"),
    ];
    for (records, map, data, cause) in cases {
        let records = format!("major=1 {records}");
        let home = offering(pax_sparse(&records, MADE_UP, &after_map(map, data)));
        home.run(INSTALL).exits(1).tells(&[cause]);
        home.assert_nothing_kept();
    }
}

#[test]
fn a_sparse_member_of_a_gnu_archive_gets_its_holes() {
    let mut header = tar::Header::new_gnu();
    header.set_path("stub/holes").unwrap();
    header.set_entry_type(EntryType::GNUSparse);
    header.set_mode(0o644);
    header.set_size(512);
    let gnu = header.as_gnu_mut().unwrap();
    gnu.set_real_size(4096 + 512);
    gnu.sparse[0].set_offset(4096);
    gnu.sparse[0].set_length(512);
    header.set_cksum();
    let data = [b'x'; 512];
    let program = tar_file(PROGRAM, stub::script("").as_bytes());
    let home = offering(gzip(&[&header.as_bytes()[..], &data, &program].concat()));
    home.run(INSTALL).exits(0);
    let unpacked = std::fs::read(home.cached("installs")[0].join("files/stub/holes")).unwrap();
    assert_eq!(unpacked, [&[0; 4096][..], &data].concat());
}
