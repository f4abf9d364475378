//! Reading, replacing and locking files.

use std::{
    fs::{File, Permissions, TryLockError},
    io::{self, BufReader, BufWriter, Read, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::{
    io::Errno,
    process::{Pid, test_kill_process},
};
use walkdir::WalkDir;

use crate::model::digest::{Hasher, Sha256};

/// Paths travel to child processes and into the database as text.
pub fn text_of(path: &Path) -> Result<String> {
    path.to_str()
        .map(str::to_owned)
        .with_context(|| format!("the path {} is not UTF-8; rename it", path.display()))
}

/// The way from `folder` to `path`, which holds when both are moved together.
pub fn relative(path: &Path, folder: &Path) -> Result<String> {
    let real = |path: &Path| {
        Path::new(".")
            .join(path)
            .canonicalize()
            .or_else(|_| std::path::absolute(path))
    };
    let path = real(path)?;
    let way = pathdiff::diff_paths(&path, real(folder)?).unwrap_or(path);
    if way.as_os_str().is_empty() {
        Ok(".".to_owned())
    } else {
        text_of(&way)
    }
}

pub fn digest(path: &Path) -> Result<Sha256> {
    let mut hasher = Hasher::default();
    io::copy(
        &mut BufReader::with_capacity(1 << 18, fs_err::File::open(path)?),
        &mut hasher,
    )?;
    Ok(hasher.finish())
}

/// Whether the file can be read and has this digest.
pub fn has_digest(path: &Path, expected: &Sha256) -> bool {
    digest(path).is_ok_and(|actual| actual == *expected)
}

/// The file's bytes, refused unread if there are more than `max_mib` MiB.
pub fn read_limited(path: &Path, max_mib: u64) -> Result<Vec<u8>> {
    let file = fs_err::File::open(path)?;
    let max_bytes = max_mib << 20;
    let mut bytes = Vec::new();
    let fits = file.metadata()?.len() <= max_bytes
        && file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 <= max_bytes;
    ensure!(
        fits,
        "{} is larger than the limit of {max_mib} MiB; check that it is the right file",
        path.display()
    );
    Ok(bytes)
}

/// Text as editors save it: UTF-8, or UTF-16 with a byte order mark, with any line ends.
pub fn decode(bytes: &[u8], label: &str) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text
            .lines()
            .take_while(|line| !line.contains('\u{fffd}'))
            .count()
            + 1;
        bail!("{label}:{line}: this is not UTF-8; save the file again as UTF-8");
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Replaces `path` whole or not at all. A device or pipe, such as `/dev/stdout`, is written to.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let attempt = || {
        let existing = path.metadata().ok();
        if existing
            .as_ref()
            .is_some_and(|existing| !existing.is_file())
        {
            return write(&mut File::options().write(true).open(path)?);
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().context("it has no folder")?;
        fs_err::create_dir_all(folder)?;
        let permissions = existing.map_or(Permissions::from_mode(0o644), |existing| {
            existing.permissions()
        });
        let mut staged = BufWriter::new(
            tempfile::Builder::new()
                .permissions(permissions)
                .tempfile_in(folder)?,
        );
        write(&mut staged)?;
        let staged = staged
            .into_inner()
            .map_err(io::IntoInnerError::into_error)?;
        staged.as_file().sync_all()?;
        staged.persist(&path)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

pub fn replace_with(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, |file| Ok(file.write_all(bytes)?))
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|data| data.is_file() && data.permissions().mode() & 0o111 != 0)
}

pub fn make_executable(path: &Path) -> Result<()> {
    let mode = fs_err::metadata(path)?.permissions().mode();
    Ok(fs_err::set_permissions(
        path,
        Permissions::from_mode(mode | 0o555),
    )?)
}

/// Every file and link under `root`, relative to it and sorted. Links are not followed.
pub fn walk(root: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in WalkDir::new(root).min_depth(1) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            found.push(entry.path().strip_prefix(root)?.to_owned());
        }
    }
    found.sort();
    Ok(found)
}

/// The bytes in a file, or in all the files under a folder.
pub fn size(path: &Path) -> u64 {
    let entries = WalkDir::new(path)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.metadata().ok());
    entries
        .filter(|data| !data.is_dir())
        .map(|data| data.len())
        .sum()
}

pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(data) if data.is_dir() => fs_err::remove_dir_all(path)?,
        Ok(_) => fs_err::remove_file(path)?,
        Err(_) => {}
    }
    Ok(())
}

/// Opens a file that exists only to be locked. Reading is enough, so another user's will do.
pub fn lock_file(path: &Path) -> Result<File> {
    let create = |_| {
        fs_err::create_dir_all(path.parent().unwrap_or(path))?;
        File::options().create(true).append(true).open(path)
    };
    File::open(path)
        .or_else(create)
        .with_context(|| format!("cannot create {}", path.display()))
}

fn cannot_lock(path: &Path) -> String {
    format!(
        "cannot lock {}; use --home to choose a folder on a local disk",
        path.display()
    )
}

/// Whether `path` still names the open `file`. The sole holder of a lock may delete its file, so a
/// lock counts only if this is true once it has been taken.
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let open = file.metadata()?;
    match path.metadata() {
        Ok(named) => Ok((named.dev(), named.ino()) == (open.dev(), open.ino())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

/// Waits for `take` to lock the file that is at `path`.
fn wait_for_lock(path: &Path, take: fn(&File) -> io::Result<()>) -> Result<File> {
    loop {
        let file = lock_file(path)?;
        take(&file).with_context(|| cannot_lock(path))?;
        if is_at(&file, path)? {
            return Ok(file);
        }
    }
}

/// Locks `path`, unless somebody holds it.
pub fn try_lock(path: &Path) -> Result<Option<File>> {
    loop {
        let file = lock_file(path)?;
        match file.try_lock() {
            Ok(()) if is_at(&file, path)? => return Ok(Some(file)),
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error).context(cannot_lock(path)),
        }
    }
}

/// Locks `path` until the file is dropped or this process dies. If that means waiting, it calls
/// `on_wait` and keeps the result for as long as it waits.
pub fn lock<T>(path: &Path, on_wait: impl FnOnce() -> T) -> Result<File> {
    if let Some(file) = try_lock(path)? {
        return Ok(file);
    }
    let _waiting = on_wait();
    wait_for_lock(path, File::lock)
}

/// Takes a lock on `path` that others may share.
pub fn lock_shared(path: &Path) -> Result<File> {
    wait_for_lock(path, File::lock_shared)
}

/// The process that a lock file names, if it is still running.
pub fn lock_holder(lock: &Path) -> Option<i32> {
    let text = String::from_utf8(read_limited(lock, 1).ok()?).ok()?;
    let id = text.trim().parse().ok().filter(|id| *id > 0)?;
    (test_kill_process(Pid::from_raw(id)?) != Err(Errno::SRCH)).then_some(id)
}

/// Writes this process's id in a lock file, unless that is a link or holds something else. Another
/// user's file cannot be written, which costs only the id in a note.
pub fn record_lock_holder(lock: &Path) {
    let is_id_or_empty = |bytes: Vec<u8>| bytes.trim_ascii().iter().all(u8::is_ascii_digit);
    if read_limited(lock, 1).is_ok_and(is_id_or_empty) {
        let line = format!("{}\n", std::process::id());
        File::options()
            .write(true)
            .truncate(true)
            .custom_flags(libc::O_NOFOLLOW)
            .open(lock)
            .and_then(|mut file| file.write_all(line.as_bytes()))
            .ok();
    }
}
