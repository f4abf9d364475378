//! The folder of a site, in which only the files that `publish` wrote are ever replaced or removed.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};

use super::SiteFile;
use crate::{
    model::digest::Sha256,
    report::words,
    store::Db,
    sys::{files, progress::Progress},
};

pub const DATABASE: &str = "results.sqlite";
/// The digest and name of each file that was written, as `sha256sum` prints them.
const LIST: &str = "wasmdig.sha256";

/// A file's name and digest.
type Entry = (String, String);

pub struct Folder {
    path: PathBuf,
    written: BTreeSet<Entry>,
}

fn entry_of(file: &SiteFile) -> Entry {
    (file.name.clone(), Sha256::of(&file.bytes).to_string())
}

/// None for a line that `publish` cannot have written, as one whose name leads out of the folder.
fn parse_entry(line: &str) -> Option<Entry> {
    let (digest, name) = line.split_once("  ")?;
    let is_digest = digest.len() == 64 && digest.chars().all(|c| c.is_ascii_hexdigit());
    (is_digest && !name.contains('/')).then(|| (name.to_owned(), digest.to_owned()))
}

fn foreign(path: &Path) -> String {
    format!(
        "{} was not written by `publish`, or has been changed since, so nothing was written; move \
         it away, or choose another folder",
        path.display()
    )
}

impl Folder {
    /// Refuses the folder if the database that is to be published lies where its copy would.
    pub fn open(path: &Path, db: &Path) -> Result<Self> {
        ensure!(
            path.is_dir() || !path.exists(),
            "{} is a file; give the name of a folder",
            path.display()
        );
        let real = |path: &Path| path.canonicalize().ok();
        ensure!(
            real(db).is_none() || real(db) != real(&path.join(DATABASE)),
            "{} is the database that is being published, which would be lost; choose another \
             folder, or keep the database elsewhere",
            db.display()
        );
        let (list, mut written) = (path.join(LIST), BTreeSet::new());
        if list.is_symlink() || list.exists() {
            ensure!(!list.is_symlink(), foreign(&list));
            for line in fs_err::read_to_string(&list)?.lines() {
                written.insert(parse_entry(line).ok_or_else(|| anyhow::anyhow!(foreign(&list)))?);
            }
        }
        Ok(Self {
            path: path.to_owned(),
            written,
        })
    }

    /// Whether the file of this name is as it was written.
    fn is_own(&self, name: &str) -> bool {
        let path = self.path.join(name);
        let digest = (path.is_file() && !path.is_symlink()).then(|| files::digest(&path).ok());
        digest.flatten().is_some_and(|digest| {
            self.written
                .contains(&(name.to_owned(), digest.to_string()))
        })
    }

    /// The files with this ending that are still as they were written, by name.
    pub fn earlier(&self, ending: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        let names = self.written.iter().map(|(name, _)| name);
        let own = names.filter(|name| name.ends_with(ending) && self.is_own(name));
        own.map(|name| Ok((name.clone(), fs_err::read(self.path.join(name))?)))
            .collect()
    }

    /// Refuses to replace a published database that has runs which `db` lacks. It may be the only
    /// copy of them, as on a fresh machine.
    pub fn check_history(&self, db: &Db, progress: Arc<dyn Progress>) -> Result<()> {
        let path = self.path.join(DATABASE);
        for ending in ["-wal", "-journal"] {
            let log = self.path.join(format!("{DATABASE}{ending}"));
            ensure!(
                !log.exists(),
                "{} is in use, as {} shows; close the program that has it open",
                path.display(),
                log.display()
            );
        }
        if !self.is_published(DATABASE) {
            return Ok(());
        }
        let lacking = db.runs_lacking_from(&Db::open_untouched(&path, progress)?)?;
        ensure!(
            lacking == 0,
            "{} has {} that would be lost or set back, so nothing was written; take them up with \
             `wasmdig merge {0}`, or remove that file",
            path.display(),
            words::count(lacking, "run")
        );
        Ok(())
    }

    /// Whether a file of this name was written, whatever has become of it.
    fn is_published(&self, name: &str) -> bool {
        let path = self.path.join(name);
        path.is_file() && !path.is_symlink() && self.written.iter().any(|(known, _)| known == name)
    }

    fn write_list<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Result<()> {
        let lines: String = entries
            .map(|(name, digest)| format!("{digest}  {name}\n"))
            .collect();
        files::replace_with(&self.path.join(LIST), lines.as_bytes())
    }

    /// Writes all the files or, if one would displace someone else's, none. [`Folder::check_history`]
    /// must have passed.
    pub fn write(&self, site: &[SiteFile]) -> Result<()> {
        for SiteFile { name, .. } in site {
            let path = self.path.join(name);
            // A later release upgrades a database when it reads it, so its runs count and not its bytes.
            let is_own = self.is_own(name) || name == DATABASE && self.is_published(name);
            ensure!(is_own || path.symlink_metadata().is_err(), foreign(&path));
        }
        let new: BTreeSet<Entry> = site.iter().map(entry_of).collect();
        // If this is cut short, the old files and the new are both known to be ours.
        self.write_list(self.written.union(&new))?;
        for file in site {
            files::replace_with(&self.path.join(&file.name), &file.bytes)?;
        }
        for (name, _) in &self.written {
            if site.iter().all(|file| file.name != *name) && self.is_own(name) {
                fs_err::remove_file(self.path.join(name))?;
            }
        }
        self.write_list(new.iter())
    }
}
