//! The cache: entries that are complete or absent, staging folders, and who is using what.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map},
    fs::File,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result};
use serde::{Serialize, de::DeserializeOwned};
use strum::{Display, IntoStaticStr, VariantArray};

use super::{
    files,
    progress::{Progress, Size},
};
use crate::model::digest::Sha256;

/// The file in a checked entry that lists the digests of all the others.
const DIGESTS: &str = ".digests.json";

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Bucket {
    Lists,
    Downloads,
    Installs,
    Builds,
    Compiled,
    Tools,
}

pub struct Cache {
    root: PathBuf,
    progress: Arc<dyn Progress>,
    /// Shared locks that keep `prune` away until this process ends.
    held: Mutex<BTreeMap<String, File>>,
    /// How often this process has asked to work on each name. Waiting for itself needs no note.
    own_work: Mutex<BTreeMap<String, u32>>,
    staging: Mutex<Option<(PathBuf, File)>>,
    /// The entries whose digests this process has checked.
    checked: Mutex<BTreeSet<PathBuf>>,
}

/// The sole right to work on one name. Its file is deleted when it is dropped.
pub struct WorkLock {
    path: PathBuf,
    _file: File,
}

impl Drop for WorkLock {
    fn drop(&mut self) {
        // The file is still locked here, and whoever waits for it will open a new one.
        files::remove(&self.path).ok();
    }
}

/// What is in a folder. One that is missing counts as empty.
fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

fn record_digests(folder: &Path) -> Result<()> {
    let mut digests = BTreeMap::new();
    for name in files::walk(folder)? {
        let path = folder.join(&name);
        if path.is_file() {
            digests.insert(name, files::digest(&path)?);
        }
    }
    Ok(fs_err::write(
        folder.join(DIGESTS),
        serde_json::to_vec(&digests)?,
    )?)
}

fn matches_its_digests(folder: &Path) -> bool {
    Cache::read_json::<BTreeMap<PathBuf, Sha256>>(&folder.join(DIGESTS)).is_some_and(|digests| {
        digests
            .iter()
            .all(|(name, digest)| files::has_digest(&folder.join(name), digest))
    })
}

impl Cache {
    pub fn new(root: PathBuf, progress: Arc<dyn Progress>) -> Self {
        Self {
            root,
            progress,
            held: Mutex::default(),
            own_work: Mutex::default(),
            staging: Mutex::default(),
            checked: Mutex::default(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn folder(&self, bucket: Bucket) -> PathBuf {
        self.root.join(format!("{bucket}-v1"))
    }

    /// Installs are held one by one; the other buckets have too many entries, and are held whole.
    fn use_lock(&self, bucket: Bucket, name: &str) -> String {
        if bucket == Bucket::Installs {
            format!("{name}.use")
        } else {
            format!("{bucket}.use")
        }
    }

    fn lock_path(&self, name: &str) -> PathBuf {
        self.root.join("locks").join(name)
    }

    /// Where an entry is or would be. This does not protect it from `prune`.
    pub fn peek(&self, bucket: Bucket, name: &str) -> PathBuf {
        self.folder(bucket).join(name)
    }

    /// Where an entry is or would be, safe from `prune` from now on.
    pub fn path(&self, bucket: Bucket, name: &str) -> Result<PathBuf> {
        let lock_name = self.use_lock(bucket, name);
        let mut held = self.held.lock().expect("no holder panics");
        if let btree_map::Entry::Vacant(slot) = held.entry(lock_name) {
            let file = files::lock_shared(&self.lock_path(slot.key()))?;
            fs_err::create_dir_all(self.folder(bucket))?;
            slot.insert(file);
        }
        Ok(self.peek(bucket, name))
    }

    /// The folder `name`, which `make` fills in staging unless one that is `whole` exists.
    pub fn entry(
        &self,
        bucket: Bucket,
        name: &str,
        whole: impl Fn(&Path) -> bool,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let path = self.path(bucket, name)?;
        if whole(&path) {
            return Ok(path);
        }
        let _making = self.exclusive(name)?;
        if !whole(&path) {
            let _task = self
                .progress
                .task(&format!("preparing {name}"), Size::UsuallyBrief);
            let staged = self.stage()?;
            let folder = staged.path().join("entry");
            fs_err::create_dir(&folder)?;
            make(&folder)?;
            if path.exists() {
                fs_err::rename(&path, staged.path().join("damaged"))?;
            }
            fs_err::rename(&folder, &path)?;
        }
        Ok(path)
    }

    /// Like [`Cache::entry`], but the folder is made again if any file that `make` wrote has
    /// changed. Each process checks that once.
    pub fn checked_entry(
        &self,
        bucket: Bucket,
        name: &str,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let checked = || self.checked.lock().expect("no holder panics");
        let is_whole = |folder: &Path| {
            let was_checked = checked().contains(folder);
            (was_checked && folder.exists()) || matches_its_digests(folder)
        };
        let folder = self.entry(bucket, name, is_whole, |folder| {
            make(folder)?;
            record_digests(folder)
        })?;
        checked().insert(folder.clone());
        Ok(folder)
    }

    /// Keeps other threads and processes from working on `name` until the result is dropped.
    pub fn exclusive(&self, name: &str) -> Result<WorkLock> {
        let asked = || self.own_work.lock().expect("no holder panics");
        *asked().entry(name.to_owned()).or_default() += 1;
        let path = self.lock_path(&format!("{name}.make"));
        let file = files::lock(&path, || {
            if asked()[name] == 1 {
                let holder =
                    files::lock_holder(&path).map_or(String::new(), |id| format!(" (pid {id})"));
                self.progress.note(&format!(
                    "waiting for another wasmdig that is working on {name}{holder}"
                ));
            }
            self.progress
                .task(&format!("waiting for {name}"), Size::UsuallyBrief)
        })?;
        files::record_lock_holder(&path);
        Ok(WorkLock { path, _file: file })
    }

    /// Removes the lock files that nobody holds.
    pub fn remove_idle_locks(&self) {
        for path in paths_in(&self.root.join("locks")) {
            if let Ok(Some(_held)) = files::try_lock(&path) {
                files::remove(&path).ok();
            }
        }
    }

    /// An empty folder on the cache's file system, removed when dropped or, after a crash, by the
    /// next process that stages anything.
    pub fn stage(&self) -> Result<tempfile::TempDir> {
        let mut staging = self.staging.lock().expect("no holder panics");
        if staging.is_none() {
            let folder = self.root.join("staging").join(format!(
                "{}-{:08x}",
                std::process::id(),
                fastrand::u32(..)
            ));
            // The lock comes first, so that a folder without a holder is always a dead one.
            let lock = files::lock(&folder.with_extension("lock"), || ())?;
            fs_err::create_dir(&folder)?;
            *staging = Some((folder, lock));
            self.sweep();
        }
        let (folder, _) = staging.as_ref().expect("set just above");
        tempfile::Builder::new()
            .prefix("t")
            .tempdir_in(folder)
            .with_context(|| format!("cannot write in {}", folder.display()))
    }

    /// Removes what dead processes left in staging. Whatever resists is left for the next time.
    pub fn sweep(&self) {
        for folder in paths_in(&self.root.join("staging")) {
            let lock = folder.with_extension("lock");
            if folder.is_dir()
                && File::open(&lock).map_or(true, |lock| lock.try_lock().is_ok())
                && files::remove(&folder).is_ok()
            {
                files::remove(&lock).ok();
            }
        }
    }

    /// A cached value; one that is missing or damaged is simply not there.
    pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
        serde_json::from_slice(&std::fs::read(path).ok()?).ok()
    }

    pub fn write_json(&self, path: &Path, value: &impl Serialize) -> Result<()> {
        let staged = self.stage()?;
        let file = staged.path().join("value");
        fs_err::write(&file, serde_json::to_vec(value)?)?;
        Ok(fs_err::rename(file, path)?)
    }

    /// The download with this digest, if it is here and still has it.
    pub fn download(&self, sha256: &Sha256) -> Result<Option<PathBuf>> {
        let path = self.path(Bucket::Downloads, sha256.as_str())?;
        Ok((path.is_file() && files::digest(&path)? == *sha256).then_some(path))
    }

    /// Moves a verified file from staging into the downloads.
    pub fn keep_download(&self, staged: &Path, sha256: &Sha256) -> Result<PathBuf> {
        let path = self.path(Bucket::Downloads, sha256.as_str())?;
        fs_err::rename(staged, &path)?;
        Ok(path)
    }

    pub fn entries(&self, bucket: Bucket) -> Vec<String> {
        let mut names: Vec<String> = paths_in(&self.folder(bucket))
            .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()))
            .collect();
        names.sort();
        names
    }

    /// Removes an entry unless a running process holds it, and says whether it did.
    pub fn remove(&self, bucket: Bucket, name: &str, dry_run: bool) -> Result<bool> {
        let lock = files::try_lock(&self.lock_path(&self.use_lock(bucket, name)))?;
        let is_free = lock.is_some();
        let path = self.peek(bucket, name);
        if is_free && !dry_run {
            if path.is_dir() {
                // It goes in one rename, so that an interrupted removal leaves no half entry.
                fs_err::rename(path, self.stage()?.path().join("pruned"))?;
            } else {
                // Staging needs room, which a full disk has only once the files have gone.
                files::remove(&path)?;
            }
        }
        Ok(is_free)
    }

    /// Calls `visit` on every lock that marks something as in use by this process.
    pub fn each_lock(&self, visit: impl Fn(&File)) {
        self.held
            .lock()
            .expect("no holder panics")
            .values()
            .for_each(&visit);
        self.staging
            .lock()
            .expect("no holder panics")
            .iter()
            .for_each(|(_, lock)| visit(lock));
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        if let Ok(Some((folder, _))) = self.staging.get_mut()
            && files::remove(folder).is_ok()
        {
            files::remove(&folder.with_extension("lock")).ok();
        }
    }
}
