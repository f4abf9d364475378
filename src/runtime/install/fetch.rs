//! Getting an install's archives, and checking them against whatever vouches for them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::{
    model::{
        digest::Sha256,
        pin::{Artifact, Origin, Unobtainable, Verified},
    },
    runtime::{
        sources::{answers, packages},
        supplier::Supplier,
    },
    sys::{
        files,
        http::{is_page, shown},
        parallel,
    },
};

const PARALLEL_DOWNLOADS: usize = 4;

/// A verified archive, in staging or already among the downloads.
pub struct Fetched {
    /// The artifact, now with its digest.
    pub artifact: Artifact,
    pub path: PathBuf,
    pub verified: Verified,
    sha256: Sha256,
}

impl Fetched {
    pub fn keep(&self, supplier: &Supplier, release: &str) -> Result<()> {
        if self.verified == Verified::FirstUse {
            let name = self.artifact.name();
            supplier.first_use.remember(release, &name, &self.sha256)?;
        }
        let cache = &supplier.workspace.cache;
        cache.keep_download(&self.path, &self.sha256).map(drop)
    }
}

fn download_checksums(supplier: &Supplier, url: &str) -> Result<String> {
    let reply = supplier.upstream.http.get(url, &[])?;
    let url = shown(url);
    if reply.status != 200 {
        let reason = format!("its checksum file {url} answered {}", reply.status);
        bail!(Unobtainable(reason));
    }
    if is_page(&reply.body) {
        let reason = format!("a web page arrived from {url} instead of a checksum file");
        bail!(Unobtainable(reason));
    }
    Ok(String::from_utf8_lossy(&reply.body).into_owned())
}

/// The digest that the artifact came with, or that its release's checksum file gives.
pub fn publisher_digest(supplier: &Supplier, artifact: &Artifact) -> Result<Option<Sha256>> {
    let (
        None,
        Origin::Url {
            name,
            checksums: Some(url),
            ..
        },
    ) = (&artifact.sha256, &artifact.origin)
    else {
        return Ok(artifact.sha256.clone());
    };
    let file = format!("checksums-{}.json", Sha256::of(url.as_bytes()).short());
    let download = || Ok(vec![download_checksums(supplier, url)?]);
    let list = answers::cached(supplier, &file, download)?.concat();
    Ok(Sha256::listed(&list, name))
}

/// A digest that an archive must have, and what says so.
struct Expectation {
    by: Verified,
    sha256: Sha256,
}

/// What is expected of an archive, strongest first.
fn expectations(
    supplier: &Supplier,
    release: &str,
    artifact: &Artifact,
    locked: bool,
) -> Result<Vec<Expectation>> {
    let known = match (&artifact.origin, artifact.sha256.clone()) {
        (_, digest @ Some(_)) if locked => vec![(Verified::Lock, digest)],
        (Origin::Package(_), digest) => vec![(Verified::Package, digest)],
        (Origin::Url { name, .. }, _) => vec![
            (Verified::Publisher, publisher_digest(supplier, artifact)?),
            (
                Verified::FirstUse,
                supplier.first_use.recall(release, name)?,
            ),
        ],
    };
    let expectation =
        |(by, digest): (Verified, Option<Sha256>)| digest.map(|sha256| Expectation { by, sha256 });
    Ok(known.into_iter().filter_map(expectation).collect())
}

/// A file that has not been verified yet.
struct Download {
    path: PathBuf,
    sha256: Sha256,
}

fn mismatch(release: &str, name: &str, expected: &Expectation, actual: &Sha256) -> anyhow::Error {
    let runtime = release.split('@').next().unwrap_or(release);
    let (source, advice) = match expected.by {
        Verified::Lock => (
            "the snapshot",
            "If the change is legitimate, write a new snapshot with `wasmdig pin`".to_owned(),
        ),
        Verified::FirstUse => (
            "its first use",
            format!("If the change is legitimate, accept it with `wasmdig cache forget {release}`"),
        ),
        _ => (
            "its publisher",
            format!(
                "Run `wasmdig releases {runtime} --refresh` and try again; if it persists, a proxy \
                 or mirror is changing the file"
            ),
        ),
    };
    anyhow::anyhow!(
        "{release}: SHA-256 mismatch for {name}\n  expected {} (from {source})\n  actual   {actual}\n\
         Nothing was cached. {advice}",
        expected.sha256
    )
}

fn verify(
    release: &str,
    artifact: &Artifact,
    expected: &[Expectation],
    Download { path, sha256 }: Download,
) -> Result<Fetched> {
    if let Some(unmet) = expected.iter().find(|one| one.sha256 != sha256) {
        return Err(mismatch(release, &artifact.name(), unmet, &sha256));
    }
    let verified = match (expected.first(), &artifact.origin) {
        (Some(strongest), _) => strongest.by,
        (None, Origin::Package(_)) => Verified::Package,
        (None, Origin::Url { .. }) => Verified::FirstUse,
    };
    let artifact = Artifact {
        sha256: Some(sha256.clone()),
        ..artifact.clone()
    };
    Ok(Fetched {
        artifact,
        path,
        verified,
        sha256,
    })
}

/// The archive from the cache, or else downloaded to `path`. None if only its client can fetch it.
fn fetch_without_client(
    supplier: &Supplier,
    artifact: &Artifact,
    expected: &[Expectation],
    path: PathBuf,
) -> Result<Option<Download>> {
    if let Some(Expectation { sha256, .. }) = expected.first()
        && let Some(path) = supplier.workspace.cache.download(sha256)?
    {
        let sha256 = sha256.clone();
        return Ok(Some(Download { path, sha256 }));
    }
    let Origin::Url {
        name,
        url,
        size_bytes,
        ..
    } = &artifact.origin
    else {
        return Ok(None);
    };
    let http = &supplier.upstream.http;
    let sha256 = http.download(url, *size_bytes, &path, name, &*supplier.workspace.progress)?;
    Ok(Some(Download { path, sha256 }))
}

/// Every artifact, from the cache or else downloaded into `stage`.
pub fn fetch(
    supplier: &Supplier,
    release: &str,
    artifacts: &[Artifact],
    locked: bool,
    stage: &Path,
) -> Result<Vec<Fetched>> {
    let numbered: Vec<_> = artifacts.iter().enumerate().collect();
    let attempts = parallel::map(&numbered, PARALLEL_DOWNLOADS, |&(index, artifact)| {
        let expected = expectations(supplier, release, artifact, locked)?;
        let path = stage.join(format!("download-{index}"));
        let download = fetch_without_client(supplier, artifact, &expected, path)?;
        Ok((artifact, expected, download))
    });
    let attempts: Vec<_> = attempts.into_iter().collect::<Result<_>>()?;

    let missing: Vec<_> = attempts
        .iter()
        .filter(|(_, _, download)| download.is_none())
        .filter_map(|(artifact, ..)| artifact.package())
        .collect();
    let mut from_client = packages::fetch(supplier, &missing, stage)?.into_iter();
    let mut fetched = Vec::new();
    for (artifact, expected, download) in attempts {
        let download = match download {
            Some(download) => download,
            None => {
                let path = from_client.next().expect("there is an archive per package");
                let sha256 = files::digest(&path)?;
                Download { path, sha256 }
            }
        };
        fetched.push(verify(release, artifact, &expected, download)?);
    }
    Ok(fetched)
}
