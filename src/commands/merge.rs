//! `merge`: adding the results in other databases to this one.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};

use crate::{model::record::Host, report::words, store::Db, sys::progress::Progress};

/// What one file added.
#[derive(serde::Serialize)]
pub struct Merged {
    pub database: String,
    pub runs_added: i64,
    pub samples_added: i64,
}

/// Names the runs that stand for one version and do not add up, so that only some are shown.
fn warn_of_what_is_hidden(
    db: &Db,
    series: &BTreeSet<String>,
    progress: &dyn Progress,
) -> Result<()> {
    let mut warnings = BTreeSet::new();
    for id in series {
        warnings.extend(db.rival_splits(id)?.into_iter().map(|one| {
            format!(
                "{} on {} has sets of shards that do not add up, as they differ in their N ({}) or \
                 their snapshot. Only one set gives a version's figure: a whole one, or else the \
                 latest. `wasmdig runs exclude` sets a run aside",
                one.suite, one.host, one.counts
            )
        }));
    }
    for (name, definitions) in db.variants()? {
        if definitions.len() > 1 && !series.is_empty() {
            let quoted: Vec<_> = definitions
                .iter()
                .map(|flags| format!("`{flags}`"))
                .collect();
            warnings.insert(format!(
                "{name} stands for {}, and a report shows only the latest for each version. \
                 `wasmdig runs exclude` sets a run aside",
                words::and(&quoted)
            ));
        }
    }
    warnings.iter().for_each(|warning| progress.warn(warning));
    Ok(())
}

/// Adds all the files to `db`, or none of them. `host` names the runs that are new to it.
pub fn merge(
    db: &Db,
    files: &[PathBuf],
    host: Option<&str>,
    progress: &Arc<dyn Progress>,
) -> Result<Vec<Merged>> {
    for file in files {
        ensure!(
            !file.is_dir(),
            "{} is a folder; name a database, such as the results.sqlite of a published site",
            file.display()
        );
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
    }
    db.transaction(|| {
        let mut series = BTreeSet::new();
        let mut merged = Vec::new();
        for file in files {
            let from = Db::open_untouched(file, progress.clone())?;
            let names = from.reading(|| db.host_names(&from, host))?;
            for known in from.reading(|| from.hosts())? {
                for name in names.of_host.get(&known.host).into_iter().flatten() {
                    let renamed = Host {
                        host: name.clone(),
                        ..known.clone()
                    };
                    db.check_host(&renamed, &**progress)?;
                    if host.is_none() && *name != known.host {
                        progress.note(&format!(
                            "{} has runs of another machine, which stand apart as the host {name}; \
                             --host NAME chooses the name of new ones",
                            file.display()
                        ));
                    }
                }
            }
            let (runs_before, samples_before) = db.counts()?;
            series.extend(db.absorb(&from, &names)?);
            let (runs, samples) = db.counts()?;
            merged.push(Merged {
                database: file.display().to_string(),
                runs_added: runs - runs_before,
                samples_added: samples - samples_before,
            });
        }
        series.iter().try_for_each(|id| db.summarise(id))?;
        warn_of_what_is_hidden(db, &series, &**progress)?;
        Ok(merged)
    })
}
