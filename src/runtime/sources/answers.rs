//! Keeping what the network answered, so that repeating a command makes no request.

use std::{path::Path, time::Duration};

use anyhow::Result;

use crate::{
    model::pin::Unobtainable,
    runtime::supplier::Supplier,
    sys::cache::{Bucket, Cache},
};

/// How long an answer is believed before it is asked for again.
const LIFETIME: Duration = Duration::from_secs(60 * 60);

/// Whether this file was written so recently that its answer still stands.
pub fn is_fresh(path: &Path) -> bool {
    let written = path.metadata().and_then(|metadata| metadata.modified());
    written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < LIFETIME))
}

/// The answer that is cached under `name` if it is fresh, or else a new one. If no new one can be
/// had, an old one serves.
pub fn cached(
    supplier: &Supplier,
    name: &str,
    ask: impl FnOnce() -> Result<Vec<String>>,
) -> Result<Vec<String>> {
    let cache = &supplier.workspace.cache;
    supplier.memo.once(name, || {
        let path = cache.path(Bucket::Lists, name)?;
        match Cache::read_json(&path) {
            Some(answer) if is_fresh(&path) => Ok(answer),
            old => match ask() {
                Ok(answer) => cache.write_json(&path, &answer).map(|()| answer),
                Err(error) if error.is::<Unobtainable>() => old.ok_or(error),
                Err(error) => Err(error),
            },
        }
    })
}
