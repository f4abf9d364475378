//! Looking after the cache: what is in it, whether that is intact, and removing it.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::{
    model::{
        names::{Named, some_of},
        pin::Verified,
    },
    runtime::{install, install::Receipt},
    sys::{
        cache::{Bucket, Cache},
        files,
    },
};

pub const IN_USE: &str = "kept: in use";

#[derive(Debug, Clone, Serialize)]
pub struct CacheEntry {
    pub kind: Bucket,
    pub name: String,
    pub runtime: Option<String>,
    pub version: Option<String>,
    pub verified: Option<Verified>,
    pub size_bytes: u64,
    pub path: PathBuf,
    pub state: Option<String>,
}

pub fn list(cache: &Cache, buckets: &[Bucket]) -> Vec<CacheEntry> {
    let entry = |kind: Bucket, name: String| {
        let path = cache.peek(kind, &name);
        let receipt = Receipt::read(&path);
        let verified = receipt.as_ref().map(|receipt| receipt.verified);
        let (runtime, version) = receipt
            .map(|receipt| (receipt.runtime, receipt.version))
            .unzip();
        CacheEntry {
            kind,
            name,
            runtime,
            version,
            verified,
            size_bytes: files::size(&path),
            path,
            state: None,
        }
    };
    buckets
        .iter()
        .flat_map(|kind| {
            cache
                .entries(*kind)
                .into_iter()
                .map(|name| entry(*kind, name))
        })
        .collect()
}

/// What is wrong with a download or an install.
fn damage(entry: &CacheEntry) -> Option<String> {
    match entry.kind {
        Bucket::Downloads
            if !files::digest(&entry.path).is_ok_and(|digest| digest.as_str() == entry.name) =>
        {
            Some("damaged: its digest has changed".to_owned())
        }
        Bucket::Installs => {
            let names: Vec<String> = install::damage(&entry.path)
                .iter()
                .map(|path| path.display().to_string())
                .collect();
            (!names.is_empty())
                .then(|| format!("damaged: {} changed or missing", some_of(&names, 3)))
        }
        _ => None,
    }
}

/// Each download and install with its state, and how many of them are damaged.
pub fn verify(cache: &Cache) -> (Vec<CacheEntry>, usize) {
    let mut entries = list(cache, &[Bucket::Downloads, Bucket::Installs]);
    let mut damaged = 0;
    for entry in &mut entries {
        let damage = damage(entry);
        damaged += usize::from(damage.is_some());
        entry.state = Some(damage.unwrap_or_else(|| "ok".to_owned()));
    }
    (entries, damaged)
}

/// Removes archives, compiled modules and damaged installs; or with `all`, everything not in use.
pub fn prune(cache: &Cache, all: bool, dry_run: bool) -> Result<Vec<CacheEntry>> {
    if !dry_run {
        cache.sweep();
    }
    let mut entries = list(cache, Bucket::ALL);
    entries.retain(|entry| {
        all || matches!(entry.kind, Bucket::Downloads | Bucket::Compiled) || damage(entry).is_some()
    });
    let removed = if dry_run {
        "would be removed"
    } else {
        "removed"
    };
    for entry in &mut entries {
        let was_free = cache.remove(entry.kind, &entry.name, dry_run)?;
        entry.state = Some(if was_free { removed } else { IN_USE }.to_owned());
    }
    if !dry_run {
        cache.remove_idle_locks();
    }
    Ok(entries)
}
