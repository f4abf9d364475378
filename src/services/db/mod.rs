//! The results database: opening it, migrating it, and transactions. All SQL lives in this folder.

mod merge;
mod query;
mod read;
mod rows;
mod write;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use rusqlite::{Connection, ErrorCode, OpenFlags};

pub use self::{
    read::{SeriesRow, Stored},
    write::Command,
};
use crate::values::progress::Progress;

/// Append-only. A database's `user_version` is how many it has had. They are applied by hand, since
/// the version must be read under the write lock: several processes may open a new file at once.
const MIGRATIONS: [&str; 1] = [include_str!("../../../db/migrations/0001_initial.sql")];
const VIEWS: &str = include_str!("../../../db/views.sql");
/// "wdig" in ASCII.
const APPLICATION_ID: i32 = 0x7764_6967;
const PAUSE: Duration = Duration::from_millis(20);
/// Ten minutes of pauses.
const MOST_PAUSES: i32 = 30_000;

pub struct Db {
    connection: Connection,
    path: PathBuf,
}

fn view_names() -> Vec<&'static str> {
    VIEWS.split("CREATE VIEW ").skip(1).filter_map(|rest| rest.split_whitespace().next()).collect()
}

/// How many migrations the database has had, refusing one that is not ours to touch.
fn format_of(connection: &Connection, path: &Path) -> Result<usize> {
    let facts = "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id";
    let (format, application, objects): (u32, i32, u32) = connection.query_one(facts, [], |row| row.try_into())?;
    let (path, known) = (path.display(), MIGRATIONS.len());
    ensure!(
        format as usize <= known,
        "{path} has format {format}, from a newer wasmdig; this one reads format {known}, so upgrade it"
    );
    ensure!(application == APPLICATION_ID || objects == 0, "{path} is some other program's database; name another with --db");
    Ok(format as usize)
}

/// Adds the file and the next step to an error of SQLite's.
fn explain(error: anyhow::Error, path: &Path) -> anyhow::Error {
    let advice = match error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code) {
        None => return error,
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            "it is damaged or not a database, and was left as it is; restore a copy, try `.recover` in sqlite3, or name another with --db"
        }
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "another program has kept it locked; close that and run the same command again"
        }
        Some(ErrorCode::DiskFull) => "free some space and run the same command again; committed results are safe",
        Some(_) => {
            "committed results are safe; if the disk is full, read-only or a network share, mend that or move the database with --db"
        }
    };
    anyhow!("cannot use {} ({}): {advice}", path.display(), error.root_cause())
}

impl Db {
    fn connect(path: &Path, flags: OpenFlags, progress: Arc<dyn Progress>) -> Result<Self> {
        let mut connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        let notice = format!("waiting for another program to finish writing to {}", path.display());
        connection.busy_handler(Some(move |pauses| {
            if pauses == 50 {
                progress.note(&notice);
            }
            std::thread::sleep(PAUSE);
            pauses < MOST_PAUSES
        }))?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(Self { connection, path: path.to_owned() })
    }

    /// Opens the database for writing, creating and migrating it as needed.
    pub fn open(path: &Path, progress: Arc<dyn Progress>) -> Result<Self> {
        let attempt = || {
            fs_err::create_dir_all(path.parent().context("the database's path has no folder")?)?;
            let db = Self::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE, progress.clone())?;
            let outdated = format_of(&db.connection, path)? < MIGRATIONS.len();
            if !db.use_write_ahead_log()? {
                progress.note("this file system has no shared memory, so the database uses a rollback journal");
            }
            db.connection.pragma_update(None, "foreign_keys", true)?;
            if outdated {
                db.transaction(|| db.migrate())?;
            }
            Ok(db)
        };
        attempt().map_err(|error| explain(error, path))
    }

    /// Opens the database without creating or changing it, unless it needs migrating. One that does
    /// not exist reads as empty.
    pub fn open_to_read(path: &Path, progress: Arc<dyn Progress>) -> Result<Self> {
        let attempt = || {
            if path.exists() {
                let db = Self::connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY, progress.clone())?;
                match format_of(&db.connection, path)? {
                    0 => {}
                    format if format < MIGRATIONS.len() => return Self::open(path, progress),
                    _ => return Ok(db),
                }
            }
            let empty = Self { connection: Connection::open_in_memory()?, path: path.to_owned() };
            empty.migrate()?;
            Ok(empty)
        };
        attempt().map_err(|error| explain(error, path))
    }

    /// Lets readers work during a run, where the file system allows it.
    fn use_write_ahead_log(&self) -> Result<bool> {
        let switch = || self.connection.execute_batch("PRAGMA journal_mode = WAL; SELECT count(*) FROM sqlite_master");
        let mut outcome = switch();
        // The busy handler does not cover this switch.
        for _ in 0..MOST_PAUSES {
            if outcome.as_ref().err().and_then(rusqlite::Error::sqlite_error_code) != Some(ErrorCode::DatabaseBusy) {
                break;
            }
            std::thread::sleep(PAUSE);
            outcome = switch();
        }
        let no_shared_memory =
            [rusqlite::ffi::SQLITE_IOERR_SHMOPEN, rusqlite::ffi::SQLITE_IOERR_SHMMAP, rusqlite::ffi::SQLITE_IOERR_SHMLOCK];
        match outcome {
            // A commit survives the death of the process; only a power cut can undo the last few.
            Ok(()) => self.connection.pragma_update(None, "synchronous", "NORMAL").map(|()| true),
            Err(error) if error.sqlite_error().is_some_and(|cause| no_shared_memory.contains(&cause.extended_code)) => {
                // Only with exclusive locking can a log be left without shared memory.
                let fresh = Connection::open(&self.path)?;
                fresh.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = DELETE").map(|()| false)
            }
            Err(error) => Err(error),
        }
        .map_err(Into::into)
    }

    fn migrate(&self) -> Result<()> {
        let pending = &MIGRATIONS[format_of(&self.connection, &self.path)?..];
        if pending.is_empty() {
            return Ok(());
        }
        for view in view_names() {
            self.connection.execute_batch(&format!("DROP VIEW IF EXISTS \"{view}\""))?;
        }
        pending.iter().chain([&VIEWS]).try_for_each(|sql| self.connection.execute_batch(sql))?;
        self.connection.pragma_update(None, "application_id", APPLICATION_ID)?;
        Ok(self.connection.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?)
    }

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
        self.within("BEGIN IMMEDIATE", work)
    }

    /// Lets `work` see the database as of one moment.
    pub fn reading<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.within("BEGIN", work)
    }
}
