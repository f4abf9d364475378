//! Digests learnt on first use. They live beside the results, so deleting the cache keeps them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{model::digest::Sha256, sys::files};

/// Lines of `NAME@VERSION`, asset and digest, parted by tabs.
pub struct FirstUseDigests(PathBuf);

impl FirstUseDigests {
    pub fn new(db_folder: &Path) -> Self {
        Self(db_folder.join("first-use.tsv"))
    }

    fn read(&self) -> Result<String> {
        if self.0.exists() {
            files::decode(
                &files::read_limited(&self.0, 16)?,
                &self.0.to_string_lossy(),
            )
        } else {
            Ok(String::new())
        }
    }

    pub fn recall(&self, release: &str, asset: &str) -> Result<Option<Sha256>> {
        let key = format!("{release}\t{asset}\t");
        let digest = self
            .read()?
            .lines()
            .find_map(|line| line.strip_prefix(&key))
            .map(|digest| digest.trim().parse());
        digest.transpose().with_context(|| {
            format!(
                "{} is damaged; mend or delete its line for {asset}",
                self.0.display()
            )
        })
    }

    pub fn remember(&self, release: &str, asset: &str, sha256: &Sha256) -> Result<()> {
        self.edit(|lines| lines.push(format!("{release}\t{asset}\t{sha256}")))
    }

    /// Forgets a release's digests, and says how many there were.
    pub fn forget(&self, release: &str) -> Result<usize> {
        self.edit(|lines| {
            lines
                .extract_if(.., |line| line.split('\t').next() == Some(release))
                .count()
        })
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Vec<String>) -> T) -> Result<T> {
        let _lock = files::lock(&self.0.with_extension("lock"), || ())?;
        let mut lines: Vec<String> = self.read()?.lines().map(str::to_owned).collect();
        let result = change(&mut lines);
        lines.sort();
        lines.dedup();
        files::replace(&self.0, |file| {
            Ok(lines.iter().try_for_each(|line| writeln!(file, "{line}"))?)
        })?;
        Ok(result)
    }
}
