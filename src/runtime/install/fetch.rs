//! Getting an install's archives, and checking them against whatever vouches for them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::{
    model::{
        digest::Sha256,
        pin::{Artifact, Origin, Unobtainable, Verified, obtainable},
    },
    runtime::{sources::packages, supplier::Supplier},
    sys::{
        cache::{Bucket, Cache},
        files,
        http::{is_page, shown},
        parallel,
    },
};

/// A verified archive, in staging or already among the downloads.
pub struct Fetched {
    /// With its digest.
    pub artifact: Artifact,
    pub path: PathBuf,
    pub verified: Verified,
    sha256: Sha256,
}

impl Fetched {
    pub fn keep(&self, supplier: &Supplier, release: &str) -> Result<()> {
        if self.verified == Verified::FirstUse {
            supplier
                .first_use
                .remember(release, &self.artifact.name(), &self.sha256)?;
        }
        supplier
            .workspace
            .cache
            .keep_download(&self.path, &self.sha256)
            .map(drop)
    }
}

fn download_checksums(supplier: &Supplier, url: &str) -> Result<String> {
    let reply = supplier.upstream.http.get(url, &[])?;
    let list = String::from_utf8_lossy(&reply.body).into_owned();
    ensure!(
        reply.status == 200,
        Unobtainable(format!(
            "its checksum file {} answered {}",
            shown(url),
            reply.status
        ))
    );
    ensure!(
        !is_page(&reply.body),
        Unobtainable(format!(
            "a web page arrived from {} instead of a checksum file",
            shown(url)
        ))
    );
    Ok(list)
}

/// A checksum file, or its last copy if it cannot be had: a snapshot must not vary with the network.
fn checksums(supplier: &Supplier, url: &str) -> Result<String> {
    let key = format!("checksums-{}.json", Sha256::of(url.as_bytes()).short());
    let lines = supplier.memo.once(&key, || {
        let path = supplier.workspace.cache.path(Bucket::Lists, &key)?;
        match obtainable(download_checksums(supplier, url))? {
            Ok(list) => supplier
                .workspace
                .cache
                .write_json(&path, &list)
                .map(|()| vec![list]),
            Err(reason) => Ok(vec![Cache::read_json(&path).ok_or(Unobtainable(reason))?]),
        }
    })?;
    Ok(lines.concat())
}

/// The digest that the artifact came with, or that its release's checksum file gives.
pub fn publisher_digest(supplier: &Supplier, artifact: &Artifact) -> Result<Option<Sha256>> {
    match &artifact.origin {
        Origin::Url {
            name,
            checksums: Some(url),
            ..
        } if artifact.sha256.is_none() => Ok(Sha256::listed(&checksums(supplier, url)?, name)),
        _ => Ok(artifact.sha256.clone()),
    }
}

/// The digests that an archive must have, each with what says so, strongest first.
fn expectations(
    supplier: &Supplier,
    release: &str,
    artifact: &Artifact,
    locked: bool,
) -> Result<Vec<(Verified, Sha256)>> {
    Ok(match (&artifact.origin, &artifact.sha256) {
        (_, Some(digest)) if locked => vec![(Verified::Lock, digest.clone())],
        (Origin::Package(_), digest) => digest
            .iter()
            .map(|digest| (Verified::Package, digest.clone()))
            .collect(),
        (Origin::Url { name, .. }, _) => {
            let known = [
                (Verified::Publisher, publisher_digest(supplier, artifact)?),
                (
                    Verified::FirstUse,
                    supplier.first_use.recall(release, name)?,
                ),
            ];
            known
                .into_iter()
                .filter_map(|(by, digest)| Some((by, digest?)))
                .collect()
        }
    })
}

fn verify(
    release: &str,
    artifact: &Artifact,
    expected: &[(Verified, Sha256)],
    path: PathBuf,
    sha256: Sha256,
) -> Result<Fetched> {
    if let Some((by, digest)) = expected.iter().find(|(_, digest)| *digest != sha256) {
        let (source, advice) = match by {
            Verified::Lock => (
                "the snapshot",
                "If the change is legitimate, write a new snapshot with `wasmdig pin`".to_owned(),
            ),
            Verified::FirstUse => (
                "its first use",
                format!(
                    "If the change is legitimate, accept it with `wasmdig cache forget {release}`"
                ),
            ),
            _ => {
                let name = release.split('@').next().unwrap_or(release);
                let advice =
                    "and try again; if it persists, a proxy or mirror is changing the file";
                (
                    "its publisher",
                    format!("Refresh the list with `wasmdig releases {name}` {advice}"),
                )
            }
        };
        bail!(
            "{release}: SHA-256 mismatch for {}\n  expected {digest} (from {source})\n  actual   {sha256}\nNothing was cached. {advice}",
            artifact.name()
        );
    }
    let unvouched = if matches!(artifact.origin, Origin::Package(_)) {
        Verified::Package
    } else {
        Verified::FirstUse
    };
    let verified = expected.first().map_or(unvouched, |(by, _)| *by);
    Ok(Fetched {
        artifact: Artifact {
            sha256: Some(sha256.clone()),
            ..artifact.clone()
        },
        path,
        verified,
        sha256,
    })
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
    let by_http = parallel::map(&numbered, 4, |(index, artifact)| {
        let expected = expectations(supplier, release, artifact, locked)?;
        let cached = expected
            .first()
            .map(|(_, digest)| supplier.workspace.cache.download(digest))
            .transpose()?
            .flatten();
        let file = match (cached, &artifact.origin) {
            (Some(path), _) => Some((path, expected[0].1.clone())),
            (
                None,
                Origin::Url {
                    name,
                    url,
                    size_bytes,
                    ..
                },
            ) => {
                let path = stage.join(format!("download-{index}"));
                let digest = supplier.upstream.http.download(
                    url,
                    *size_bytes,
                    &path,
                    name,
                    &*supplier.workspace.progress,
                )?;
                Some((path, digest))
            }
            (None, Origin::Package(_)) => None,
        };
        Ok((expected, file))
    });
    let by_http: Vec<_> = by_http.into_iter().collect::<Result<_>>()?;

    let missing = artifacts
        .iter()
        .zip(&by_http)
        .filter_map(|(artifact, (_, file))| match (&artifact.origin, file) {
            (Origin::Package(package), None) => Some(package),
            _ => None,
        });
    let mut by_client = packages::fetch(supplier, &missing.collect::<Vec<_>>(), stage)?.into_iter();
    let one = |(artifact, (expected, file)): (&Artifact, (Vec<_>, Option<_>))| {
        let (path, sha256) = match file {
            Some(file) => file,
            None => {
                let path = by_client
                    .next()
                    .expect("a client gives an archive per package");
                let digest = files::digest(&path)?;
                (path, digest)
            }
        };
        verify(release, artifact, &expected, path, sha256)
    };
    artifacts.iter().zip(by_http).map(one).collect()
}
