//! Each stated limit refuses what is past it, without reading or holding it.

use std::io::Write;

use tar::EntryType::{Directory, GNULongName, Regular, XGlobalHeader};

use super::*;
use crate::support::{
    forge::{RELEASES, gzip, tar_entry},
    server::respond,
};

#[track_caller]
fn refuses(home: &Home, line: &str, limit: &str) {
    home.run_under("ulimit -d 262144", line)
        .exits(1)
        .tells(&[limit]);
    home.assert_nothing_kept();
}

#[test]
fn a_download_has_a_limit() {
    let home = offering(archive(""));
    home.server.route(DOWNLOAD, |_, stream| {
        drop(stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 5000000000\r\n\r\n"))
    });
    refuses(&home, INSTALL, "download limit of 4 GiB");
    let (home, mut asset) = (
        super::home(),
        forge::asset(&home.server, ASSET, archive("")),
    );
    asset["size"] = 5_000_000_000u64.into();
    list_assets(&home, vec![asset]);
    refuses(&home, INSTALL, "download limit of 4 GiB");
}

#[test]
fn unpacked_size_and_headers_have_limits() {
    refuses(
        &offering(gzip(&tar_entry(Regular, "big", "", 9 << 30, b""))),
        INSTALL,
        "limit of 8 GiB",
    );
    // Gzip members may follow one another, which makes a gigabyte cheap to write.
    let endless = gzip(&[b'a'; 1 << 20]).repeat(1024);
    let long_name = [
        gzip(&tar_entry(GNULongName, "././@LongLink", "", 1 << 30, b"")),
        endless,
    ]
    .concat();
    refuses(&offering(long_name), INSTALL, "limit of 1 MiB");
}

#[test]
fn the_number_of_entries_has_a_limit() {
    for kind in [Directory, XGlobalHeader] {
        refuses(
            &offering(gzip(&tar_entry(kind, "a", "", 0, b"").repeat(1000)).repeat(201)),
            INSTALL,
            "limit of 200000 entries",
        );
    }
    let count = 50_000_000u64.to_le_bytes();
    let zip64_end = [
        &b"PK\x06\x06"[..],
        &[0; 20],
        &count,
        &count,
        &[0; 16],
        b"PK\x06\x07",
        &[0; 16],
        b"PK\x05\x06",
        &[0; 18],
    ];
    refuses(
        &offering(zip64_end.concat()),
        INSTALL,
        "limit of 200000 entries",
    );
}

#[test]
fn a_release_list_has_limits() {
    let home = home();
    home.server.route(RELEASES, |_, stream| {
        respond(stream, 200, &[("link", "<releases>; rel=\"next\"")], b"[]")
    });
    refuses(&home, INSTALL, "limit of 100 pages");
    assert_eq!(home.asked().len(), 100);
    home.server.route(RELEASES, |_, stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n[").ok();
        while stream.write_all(&[b' '; 1 << 16]).is_ok() {}
    });
    refuses(&home, INSTALL, "limit of 64 MiB");
}

#[test]
fn manifests_and_snapshots_have_limits() {
    let home = home();
    let cases = [
        (LOCK, "run --locked wasmdig.lock", 16),
        ("big.toml", "run -r stub --suite big.toml", 4),
        (MANIFEST, "runtimes", 4),
    ];
    for (name, line, mib) in cases {
        std::fs::File::create(home.path(name))
            .unwrap()
            .set_len(2 << 30)
            .unwrap();
        refuses(
            &home,
            line,
            &format!("{name} is larger than the limit of {mib} MiB"),
        );
    }
}
