//! Reading, replacing and locking files.

use std::{
    fs::{File, Permissions, TryLockError},
    io::{
        BufReader, BufWriter, Read, Write, {self},
    },
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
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

/// The file's bytes, refused unread if there are more than `most_mib` MiB.
pub fn read_limited(path: &Path, most_mib: u64) -> Result<Vec<u8>> {
    let (file, most) = (fs_err::File::open(path)?, most_mib << 20);
    let mut bytes = Vec::new();
    let fits = file.metadata()?.len() <= most
        && file.take(most + 1).read_to_end(&mut bytes)? as u64 <= most;
    ensure!(
        fits,
        "{} is larger than the limit of {most_mib} MiB; check that it is the right file",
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

/// Locks `path` until the file is dropped or this process dies, calling `on_wait` if that means waiting.
pub fn lock(path: &Path, on_wait: impl FnOnce()) -> Result<File> {
    let file = lock_file(path)?;
    let locked = match file.try_lock() {
        Ok(()) => Ok(()),
        Err(TryLockError::WouldBlock) => {
            on_wait();
            file.lock()
        }
        Err(TryLockError::Error(error)) => Err(error),
    };
    locked.with_context(|| {
        format!(
            "cannot lock {}; use --home to choose a folder on a local disk",
            path.display()
        )
    })?;
    Ok(file)
}
