//! Noticing that the files of an install have changed since they were unpacked.

use std::{
    collections::BTreeMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::{DIGESTS, FILES};
use crate::{
    model::digest::Sha256,
    sys::{cache::Cache, files},
};

/// How far the times that a file system records may lag behind the clock.
const CLOCK_SLACK: Duration = Duration::from_secs(2);

fn recorded_digests(entry: &Path) -> Option<BTreeMap<PathBuf, Sha256>> {
    Cache::read_json(&entry.join(DIGESTS))
}

fn has_digest(file: &Path, expected: &Sha256) -> bool {
    files::digest(file).is_ok_and(|digest| digest == *expected)
}

/// The files of an install that are missing or changed. This reads every one of them.
pub fn damage(entry: &Path) -> Vec<PathBuf> {
    let Some(mut digests) = recorded_digests(entry) else {
        return vec![DIGESTS.into()];
    };
    digests.retain(|path, expected| !has_digest(&entry.join(FILES).join(path), expected));
    digests.into_keys().collect()
}

/// When a file was last written, replaced or moved. Unlike its modification time, no program can
/// set this.
fn changed_at(file: &Path) -> Option<SystemTime> {
    let metadata = file.metadata().ok()?;
    let seconds = metadata.ctime().try_into().ok()?;
    let nanoseconds = metadata.ctime_nsec().try_into().ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::new(seconds, nanoseconds))
}

/// Whether an install has no damage, reading only the files that have changed since it was last
/// known to be whole. That moment is the modification time of its list of digests.
pub fn is_intact(entry: &Path) -> bool {
    let list = entry.join(DIGESTS);
    let last_whole = list.metadata().and_then(|metadata| metadata.modified());
    let (Ok(last_whole), Some(digests)) = (last_whole, recorded_digests(entry)) else {
        return false;
    };
    let began = SystemTime::now();
    let mut has_read_any = false;
    for (path, expected) in &digests {
        let file = entry.join(FILES).join(path);
        if changed_at(&file).is_none_or(|changed| changed >= last_whole) {
            if !has_digest(&file, expected) {
                return false;
            }
            has_read_any = true;
        }
    }
    if has_read_any {
        // In a cache that cannot be written, those files are simply read again next time.
        let list = std::fs::File::open(list);
        list.and_then(|list| list.set_modified(began - CLOCK_SLACK))
            .ok();
    }
    true
}
