//! Releases, as GitHub's API lists them and as archives.

use serde_json::{Value, json};
use sha2::Digest;

use super::server::Server;

/// Where the releases of the runtime `stub` are listed.
pub const RELEASES: &str = "/repos/maker/stub/releases";

pub fn sha256(bytes: &[u8]) -> String {
    sha2::Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A tar.gz of executable files.
pub fn tar_gz(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o755);
        builder.append_data(&mut header, name, *bytes).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

/// Serves an asset at `/download/NAME`, and gives its entry in a release.
pub fn asset(server: &Server, name: &str, bytes: Vec<u8>) -> Value {
    let (size, digest) = (bytes.len(), format!("sha256:{}", sha256(&bytes)));
    json!({ "name": name, "size": size, "digest": digest, "browser_download_url": server.file(&format!("/download/{name}"), bytes) })
}

pub fn release(tag: &str, day: &str, assets: Vec<Value>) -> Value {
    json!({ "tag_name": tag, "published_at": format!("{day}T12:00:00Z"), "draft": false, "prerelease": false, "assets": assets })
}

/// A release of `stub` whose program is `script`.
pub fn stub_release(server: &Server, version: &str, day: &str, script: &str) -> Value {
    let archive = tar_gz(&[("stub/bin/stub", script.as_bytes())]);
    release(&format!("v{version}"), day, vec![asset(server, &format!("stub-{version}-linux.tar.gz"), archive)])
}

pub fn list(server: &Server, releases: &[Value]) {
    server.file(RELEASES, serde_json::to_vec(releases).unwrap());
}
