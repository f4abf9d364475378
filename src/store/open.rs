//! Opening a database: whose it is, what its file system allows, and migrating it.

use std::{fs::File, io::Read, os::unix::ffi::OsStrExt, path::Path, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use rusqlite::{Connection, ErrorCode, OpenFlags, backup::Backup, ffi};

use super::{Db, VIEWS, code_of, explain, file_id, folder_of, view_names};
use crate::sys::{
    file_system,
    progress::{Progress, Size},
};

/// Append-only. A database's `user_version` is how many it has had. They are applied by hand, since
/// the version must be read under the write lock: several processes may open a new file at once.
const MIGRATIONS: [&str; 4] = [
    include_str!("../../db/migrations/0001_initial.sql"),
    include_str!("../../db/migrations/0002_turns.sql"),
    include_str!("../../db/migrations/0003_measures.sql"),
    include_str!("../../db/migrations/0004_placements.sql"),
];
/// The project's own results, as `publish` wrote them.
const HISTORY: &[u8] = include_bytes!("../../history/results.sqlite");
/// "wdig" in ASCII.
const APPLICATION_ID: i32 = 0x7764_6967;
const PAUSE: Duration = Duration::from_millis(20);
/// A second of pauses.
const PAUSES_TO_NOTICE: i32 = 50;
/// Ten minutes of pauses.
const MAX_PAUSES: i32 = 30_000;

fn lacks_shared_memory(error: &anyhow::Error) -> bool {
    let codes = [
        ffi::SQLITE_IOERR_SHMOPEN,
        ffi::SQLITE_IOERR_SHMSIZE,
        ffi::SQLITE_IOERR_SHMMAP,
        ffi::SQLITE_IOERR_SHMLOCK,
    ];
    let cause = error
        .downcast_ref::<rusqlite::Error>()
        .and_then(rusqlite::Error::sqlite_error);
    cause.is_some_and(|cause| codes.contains(&cause.extended_code))
}

fn is_read_only(error: &anyhow::Error) -> bool {
    matches!(
        code_of(error),
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen)
    )
}

/// Pauses for a lock, and says whether to try again.
fn wait(pauses: i32, path: &Path, progress: &dyn Progress) -> bool {
    if pauses == PAUSES_TO_NOTICE {
        // SQLite reports a file system without locks as if someone held one.
        if file_system::lacks_locks(folder_of(path)) {
            return false;
        }
        progress.note(&format!(
            "waiting for another program to finish with {}",
            path.display()
        ));
    }
    std::thread::sleep(PAUSE);
    pauses < MAX_PAUSES
}

impl Db {
    /// Whether this file is an SQLite database. It must not be one that this process has open.
    pub fn is_at(path: &Path) -> bool {
        let mut head = [0; 16];
        path.is_file()
            && File::open(path)
                .and_then(|mut file| file.read_exact(&mut head))
                .is_ok()
            && head == *b"SQLite format 3\0"
    }

    fn connect(path: &Path, flags: OpenFlags, progress: &Arc<dyn Progress>) -> Result<Self> {
        let mut connection =
            Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        let file = path.to_owned();
        let progress = progress.clone();
        connection.busy_handler(Some(move |pauses| wait(pauses, &file, &*progress)))?;
        connection.set_prepared_statement_cache_capacity(64);
        Ok(Self {
            connection,
            path: path.to_owned(),
            file: None,
        })
    }

    /// How many migrations the database has had, refusing one that is not ours to touch.
    fn format(&self) -> Result<usize> {
        let facts = "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)
                     FROM pragma_user_version, pragma_application_id";
        let (format, application, objects): (i32, i32, u32) =
            self.connection.query_one(facts, [], |row| row.try_into())?;
        let path = self.path.display();
        let known = MIGRATIONS.len();
        ensure!(
            application == APPLICATION_ID || (format, application, objects) == (0, 0, 0),
            "{path} is some other program's database, and was left as it is; name another file"
        );
        ensure!(
            format as usize <= known,
            "{path} has format {format}, from a newer wasmdig; this one reads format {known}, so \
             upgrade it"
        );
        Ok(format as usize)
    }

    /// Connects and reads the format, giving up a write-ahead log that the file system cannot support.
    fn reach(path: &Path, flags: OpenFlags, progress: &Arc<dyn Progress>) -> Result<(Self, usize)> {
        let attempt = || {
            Self::connect(path, flags, progress)
                .and_then(|db| db.format().map(|format| (db, format)))
        };
        match attempt() {
            Err(error) if lacks_shared_memory(&error) => {
                // Only with exclusive locking can a log be read without shared memory.
                let alone = Self::connect(path, flags, progress)?;
                alone
                    .connection
                    .pragma_update(None, "locking_mode", "EXCLUSIVE")?;
                alone.format()?;
                alone.set_journal("DELETE", &**progress)?;
                drop(alone);
                progress.note(
                    "this file system has no shared memory, so the database uses a rollback \
                     journal",
                );
                attempt()
            }
            other => other,
        }
    }

    fn set_journal(&self, mode: &str, progress: &dyn Progress) -> Result<()> {
        let mut pauses = 0;
        loop {
            match self.connection.pragma_update(None, "journal_mode", mode) {
                // The busy handler does not cover this switch.
                Err(error)
                    if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                        && wait(pauses, &self.path, progress) =>
                {
                    pauses += 1
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    fn has_log(&self) -> Result<bool> {
        Ok(self
            .connection
            .pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0))?
            == "wal")
    }

    /// Opens the database for writing, creating and migrating it as needed.
    pub fn open(path: &Path, progress: Arc<dyn Progress>) -> Result<Self> {
        let attempt = || {
            fs_err::create_dir_all(folder_of(path))?;
            let reach = || {
                Self::reach(
                    path,
                    OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
                    &progress,
                )
            };
            let (mut db, mut format) = reach()?;
            if file_system::is_networked(folder_of(path)) {
                // Machines share no memory, so two of them writing to one log would corrupt it.
                db.set_journal("DELETE", &*progress)?;
            } else if format == 0 {
                // A log lets readers work during a run. Whether it can be had shows on the next read.
                db.set_journal("WAL", &*progress)?;
                drop(db);
                (db, format) = reach()?;
            }
            if db.has_log()? {
                // A commit survives the death of the process; only a power cut can undo the last few.
                db.connection.pragma_update(None, "synchronous", "NORMAL")?;
            }
            db.connection.pragma_update(None, "foreign_keys", true)?;
            db.file = file_id(path);
            if !db.is_current(format)? {
                db.transaction(|| db.upgrade(&*progress))?;
            }
            Ok(db)
        };
        attempt().map_err(|error| explain(error, path))
    }

    /// In a folder that cannot be written to, SQLite cannot make the log that reading calls for.
    /// With no log there, nobody is writing, so the file can be read as it stands.
    fn reach_sealed(path: &Path, progress: &Arc<dyn Progress>) -> Result<(Self, usize)> {
        let escaped: String = std::path::absolute(path)?
            .as_os_str()
            .as_bytes()
            .iter()
            .map(|byte| format!("%{byte:02x}"))
            .collect();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let mut db = Self::connect(
            Path::new(&format!("file:{escaped}?immutable=1")),
            flags,
            progress,
        )?;
        db.path = path.to_owned();
        db.format().map(|format| (db, format))
    }

    /// Opens an existing file without changing what it holds, and gives its format.
    fn reach_to_read(path: &Path, progress: &Arc<dyn Progress>) -> Result<(Self, usize)> {
        let has_sibling = |ending: &str| Path::new(&format!("{}{ending}", path.display())).exists();
        // A read-only connection could not roll back what a killed writer left half done.
        match Self::reach(path, OpenFlags::SQLITE_OPEN_READ_WRITE, progress) {
            Err(error)
                if is_read_only(&error) && !has_sibling("-wal") && !has_sibling("-journal") =>
            {
                Self::reach_sealed(path, progress)
            }
            other => other,
        }
    }

    /// Opens the user's own database to read it. One from an earlier release is upgraded in place
    /// if it can be written to, so that the work is done once. One that does not exist reads as empty.
    pub fn open_to_read(path: &Path, progress: Arc<dyn Progress>) -> Result<Self> {
        let upgrade_in_place = || {
            let (db, format) = Self::reach_to_read(path, &progress)?;
            if format > 0
                && !db.is_current(format)?
                && !db.connection.is_readonly(rusqlite::MAIN_DB)?
            {
                drop(db);
                Self::open(path, progress.clone())?;
            }
            Ok(())
        };
        if path.exists() && tempfile::tempfile_in(folder_of(path)).is_ok() {
            upgrade_in_place().map_err(|error| explain(error, path))?;
        }
        Self::open_only(path, progress, true)
    }

    /// Opens a database of which only the samples are read, and so not the summaries.
    pub fn open_untouched(path: &Path, progress: Arc<dyn Progress>) -> Result<Self> {
        Self::open_only(path, progress, false)
    }

    /// The file is never changed: one from an earlier release is upgraded in a temporary copy.
    fn open_only(path: &Path, progress: Arc<dyn Progress>, needs_summaries: bool) -> Result<Self> {
        let attempt = || {
            // SQLite takes an empty name for a temporary file, which it deletes on closing.
            let mut copy = Self {
                connection: Connection::open("")?,
                path: path.to_owned(),
                file: None,
            };
            if path.exists() {
                let (db, format) = Self::reach_to_read(path, &progress)?;
                if db.is_current(format)? || (format == MIGRATIONS.len() && !needs_summaries) {
                    db.connection.pragma_update(None, "query_only", true)?;
                    return Ok(db);
                }
                Backup::new(&db.connection, &mut copy.connection)?.run_to_completion(
                    i32::MAX,
                    PAUSE,
                    None,
                )?;
            }
            if needs_summaries {
                copy.transaction(|| copy.upgrade(&*progress))?;
            } else {
                copy.transaction(|| copy.migrate())?;
            }
            Ok(copy)
        };
        attempt().map_err(|error| explain(error, path))
    }

    /// Opens the project's own results in memory, so that no file is read or written.
    pub fn open_history() -> Result<Self> {
        // Bytes 18 and 19 may call for a write-ahead log, which a database in memory cannot have.
        let image = HISTORY[..18].chain(&[1, 1][..]).chain(&HISTORY[20..]);
        let mut connection = Connection::open_in_memory()?;
        connection.deserialize_read_exact(rusqlite::MAIN_DB, image, HISTORY.len(), false)?;
        connection.pragma_update(None, "temp_store", "MEMORY")?;
        let db = Self {
            connection,
            path: "the project's history".into(),
            file: None,
        };
        // If the analysis is newer than the file, this takes a fraction of a second for a few MB.
        db.transaction(|| {
            db.migrate()?;
            let outdated = db.outdated_series()?;
            outdated.iter().try_for_each(|series| db.summarise(series))
        })?;
        db.connection.pragma_update(None, "query_only", true)?;
        Ok(db)
    }

    fn is_current(&self, format: usize) -> Result<bool> {
        Ok(format == MIGRATIONS.len() && self.outdated_series()?.is_empty())
    }

    /// Brings the tables and the summaries up to date. The caller holds a transaction.
    fn upgrade(&self, progress: &dyn Progress) -> Result<()> {
        self.migrate()?;
        let outdated = self.outdated_series()?;
        if outdated.is_empty() {
            return Ok(());
        }
        let task = progress.task(
            "recomputing figures from an earlier release",
            Size::Steps(outdated.len() as u64),
        );
        for series in outdated {
            self.summarise(&series)?;
            task.advance(1);
        }
        Ok(())
    }

    fn migrate(&self) -> Result<()> {
        let pending = &MIGRATIONS[self.format()?..];
        if pending.is_empty() {
            return Ok(());
        }
        for view in view_names() {
            self.connection
                .execute_batch(&format!("DROP VIEW IF EXISTS \"{view}\""))?;
        }
        pending
            .iter()
            .chain([&VIEWS])
            .try_for_each(|sql| self.connection.execute_batch(sql))?;
        self.connection
            .pragma_update(None, "application_id", APPLICATION_ID)?;
        Ok(self
            .connection
            .pragma_update(None, "user_version", MIGRATIONS.len() as u32)?)
    }
}
