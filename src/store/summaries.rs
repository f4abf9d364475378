//! Changes to stored results, each of which ends by rebuilding the summaries that it touched.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};

use super::Db;
use crate::{
    analysis,
    analysis::RunResults,
    model::record::{Host, Run, Series},
    sys::progress::Progress,
};

/// The counted runs of a series, oldest first.
pub fn results(db: &Db, series: &Series) -> Result<Vec<RunResults>> {
    db.counted_runs(&series.id())?
        .into_iter()
        .map(|run| Ok(RunResults::new(series, db.run_data(run)?)))
        .collect()
}

/// Rebuilds a series' summaries from its samples. The caller holds a transaction.
pub fn refresh(db: &Db, id: &str) -> Result<()> {
    let series = db.series(id)?;
    db.put_figures(
        id,
        &analysis::summarise(&series, &results(db, &series)?, &db.dates(id)?),
    )
}

/// Excludes a run for a reason, or with none takes it back in.
pub fn set_excluded(db: &Db, typed: &str, reason: Option<&str>) -> Result<Run> {
    db.transaction(|| {
        let run = db.run_named(typed)?;
        db.set_excluded(run.id, reason)?;
        refresh(db, &run.series).map(|()| run)
    })
}

/// Warns if `db` knows other hardware by this host's name, as their figures would join one line.
pub fn check_host(db: &Db, host: &Host, progress: &dyn Progress) -> Result<()> {
    let hardware = |host: &Host| {
        format!(
            "{} with {} cores on {}",
            host.cpu, host.cores, host.platform
        )
    };
    if let Some(known) = db
        .hosts()?
        .iter()
        .find(|known| known.host == host.host && hardware(known) != hardware(host))
    {
        progress.warn(&format!("the host {} is both {} and {}, so its figures mix hardware; give each machine its own --host", host.host, hardware(known), hardware(host)));
    }
    Ok(())
}

/// What one file added.
#[derive(serde::Serialize)]
pub struct Merged {
    pub database: String,
    pub runs_added: i64,
    pub samples_added: i64,
}

/// Adds all the files to `db`, or none of them.
pub fn merge(db: &Db, files: &[PathBuf], progress: &Arc<dyn Progress>) -> Result<Vec<Merged>> {
    let open = |file: &PathBuf| {
        ensure!(
            file.is_file(),
            "there is no database {}; check the path",
            file.display()
        );
        ensure!(
            file.metadata()?.len() > 0,
            "{} is empty; copy it again",
            file.display()
        );
        Db::open_to_read(file, progress.clone())
    };
    files.iter().try_for_each(|file| open(file).map(drop))?;
    db.transaction(|| {
        let (mut series, mut merged) = (BTreeSet::new(), Vec::new());
        for file in files {
            let (from, before) = (open(file)?, db.counts()?);
            from.reading(|| from.hosts())?
                .iter()
                .try_for_each(|host| check_host(db, host, &**progress))?;
            series.extend(db.absorb(&from)?);
            let after = db.counts()?;
            merged.push(Merged {
                database: file.display().to_string(),
                runs_added: after.0 - before.0,
                samples_added: after.1 - before.1,
            });
        }
        series.iter().try_for_each(|id| refresh(db, id))?;
        Ok(merged)
    })
}
