//! The results database, its transactions and its errors. All SQL lives in this folder.

mod catalogue;
mod export;
mod machines;
mod merge;
mod open;
mod query;
mod read;
mod redact;
mod rows;
mod summaries;
mod variants;
pub mod views;
mod write;

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, ensure};
use rusqlite::{Connection, ErrorCode};

pub use self::{
    catalogue::{FeatureSupport, RunRow, SeriesRow},
    write::Command,
};
use crate::sys::file_system;

const VIEWS: &str = include_str!("../../db/views.sql");

pub struct Db {
    connection: Connection,
    path: PathBuf,
    /// The file that was opened for writing.
    file: Option<FileId>,
}

/// A device and an inode.
type FileId = (u64, u64);

fn file_id(path: &Path) -> Option<FileId> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

fn view_names() -> Vec<&'static str> {
    VIEWS
        .split("CREATE VIEW ")
        .skip(1)
        .filter_map(|rest| rest.split_whitespace().next())
        .collect()
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

fn code_of(error: &anyhow::Error) -> Option<ErrorCode> {
    error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code()
}

/// Adds the file and the next step to an error of SQLite's.
fn explain(error: anyhow::Error, path: &Path) -> anyhow::Error {
    let advice = match code_of(&error) {
        None => return error,
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            "it is damaged or not a database, and was left as it is; restore a copy, try \
             `.recover` in sqlite3, or name another file"
        }
        Some(_) if path.is_dir() => "it is a folder; give --db the name of a file",
        Some(_) if file_system::lacks_locks(folder_of(path)) => {
            "its file system has no locks, as on some network shares; put the database on a \
             local disk with --db"
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "another program has kept it locked; close that and run the same command again"
        }
        Some(ErrorCode::DiskFull) => {
            "free some space and run the same command again; committed results are safe"
        }
        Some(_) => {
            "committed results are safe; if the disk is full, read-only or a network share, mend \
             that or move the database with --db"
        }
    };
    anyhow!(
        "cannot use {} ({}): {advice}",
        path.display(),
        error.root_cause()
    )
}

impl Drop for Db {
    /// SQLite empties its log into the file only when the last connection closes. With a viewer
    /// left open, a copy of the file alone would lack the latest results.
    fn drop(&mut self) {
        if self.connection.total_changes() > 0 {
            self.connection
                .execute_batch("PRAGMA wal_checkpoint(PASSIVE)")
                .ok();
        }
    }
}

impl Db {
    fn within<T>(&self, begin: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let attempt = || {
            self.connection.prepare_cached(begin)?.execute([])?;
            let result = work()?;
            self.connection.prepare_cached("COMMIT")?.execute([])?;
            Ok(result)
        };
        attempt().map_err(|error| {
            // SQLite may have rolled back already.
            self.connection.execute_batch("ROLLBACK").ok();
            explain(error, &self.path)
        })
    }

    /// Does all of `work` or none of it, taking the write lock first.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = self.within("BEGIN IMMEDIATE", work)?;
        // SQLite goes on writing to a file that has been deleted.
        ensure!(
            self.file.is_none() || self.file == file_id(&self.path),
            "{} was removed or replaced while it was in use, so these results were not kept; run \
             the same command again",
            self.path.display()
        );
        Ok(result)
    }

    /// Lets `work` see the database as of one moment.
    pub fn reading<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.within("BEGIN", work)
    }
}
