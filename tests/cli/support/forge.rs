//! Releases, as GitHub's API lists them and as archives.

use std::io::Write;

use serde_json::{Value, json};
use sha2::Digest;

use super::server::Server;

/// Where the releases of the runtime `stub` are listed.
pub const RELEASES: &str = "/repos/maker/stub/releases";

pub fn sha256(bytes: &[u8]) -> String {
    sha2::Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// One entry of a tar file. Nothing is checked, so that an archive can be wrong.
pub fn tar_entry(kind: tar::EntryType, name: &str, link: &str, size: u64, bytes: &[u8]) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_link_name_literal(link).unwrap();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(0o755);
    header.set_cksum();
    let mut entry = [header.as_bytes(), bytes].concat();
    entry.resize(entry.len().next_multiple_of(512), 0);
    entry
}

pub fn tar_file(name: &str, bytes: &[u8]) -> Vec<u8> {
    tar_entry(tar::EntryType::Regular, name, "", bytes.len() as u64, bytes)
}

/// A tar file of executable files.
pub fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    files
        .iter()
        .flat_map(|(name, bytes)| tar_file(name, bytes))
        .chain([0; 1024])
        .collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn tar_gz(files: &[(&str, &[u8])]) -> Vec<u8> {
    gzip(&tar(files))
}

pub fn tar_xz(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut encoder =
        lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    encoder.write_all(&tar(files)).unwrap();
    encoder.finish().unwrap()
}

/// A zip as Windows makes them, with no Unix modes.
pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        writer
            .start_file(
                name,
                zip::write::SimpleFileOptions::default().system(zip::System::Dos),
            )
            .unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// Serves an asset at `/download/NAME`, and gives its entry in a release.
pub fn asset(server: &Server, name: &str, bytes: Vec<u8>) -> Value {
    let (size, digest) = (bytes.len(), format!("sha256:{}", sha256(&bytes)));
    json!({ "name": name, "size": size, "digest": digest, "browser_download_url": server.file(&format!("/download/{name}"), bytes) })
}

/// The same with no digest, as GitHub lists what was uploaded before June 2025.
pub fn unvouched(server: &Server, name: &str, bytes: Vec<u8>) -> Value {
    let mut asset = asset(server, name, bytes);
    asset["digest"] = Value::Null;
    asset
}

pub fn release(tag: &str, day: &str, assets: Vec<Value>) -> Value {
    json!({ "tag_name": tag, "published_at": format!("{day}T12:00:00Z"), "draft": false, "prerelease": false, "assets": assets })
}

/// A release of `stub` whose program is `script`.
pub fn stub_release(server: &Server, version: &str, day: &str, script: &str) -> Value {
    // Releases with the same bytes would share one download.
    let archive = tar_gz(&[(
        "stub/bin/stub",
        format!("{script}\n# {version}\n").as_bytes(),
    )]);
    release(
        &format!("v{version}"),
        day,
        vec![asset(
            server,
            &format!("stub-{version}-linux.tar.gz"),
            archive,
        )],
    )
}

pub fn list(server: &Server, releases: &[Value]) {
    server.file(RELEASES, serde_json::to_vec(releases).unwrap());
}
