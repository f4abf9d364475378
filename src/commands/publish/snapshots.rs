//! A snapshot for each workload that a site shows, of the versions that are stored.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::{Folder, SiteFile, file_name};
use crate::{
    analysis::{Results, VersionResult},
    commands::recall::{self, Recall},
    measure::experiment::Experiment,
    model::{
        digest::Sha256,
        feature::FeatureSet,
        pin::LOCAL,
        record::{Failure, Kind, Purpose, Run},
        version::Version,
    },
    report::sections::subject::{Subject, title},
    runtime::sources::listing::ListQuery,
    snapshot::{
        own::OwnSnapshots,
        stored::{Stored, StoredRuntime},
    },
    suite::workload::Workload,
};

/// The measures of one workload on one host.
struct Group<'a>(Vec<&'a Subject>);

fn versions(results: &Results) -> impl Iterator<Item = &VersionResult> {
    let all = results.runtimes().flat_map(|line| &line.versions);
    all.filter(|one| one.key.source != LOCAL)
}

/// The run that gives most of the figures, whose settings a replay takes.
fn main_run(results: &Results) -> Option<&Run> {
    let count = |run: &&Run| {
        let own = versions(results).filter(|one| one.origin.run_id == run.run_id);
        own.filter(|one| one.has_figure()).count()
    };
    results.runs.iter().map(|one| &*one.run).max_by_key(count)
}

impl Group<'_> {
    fn results(&self) -> impl Iterator<Item = &Results> {
        self.0.iter().map(|subject| &subject.results)
    }

    /// Each version and mode once, with all its dates. Of two builds, one with a figure is taken.
    fn runtimes(&self, recall: &Recall) -> Result<Vec<StoredRuntime>> {
        let mut all: BTreeMap<(String, Version, String), (bool, StoredRuntime)> = BTreeMap::new();
        for results in self.results() {
            let builds = recall.builds(results)?;
            for version in versions(results) {
                let engine = builds
                    .of_version(&version.key)
                    .context("a version has no stored build")?;
                let runtime = recall.runtime(engine).with_context(|| engine.label())?;
                let same_runtime = self
                    .results()
                    .flat_map(versions)
                    .filter(|one| one.key.line.runtime == engine.runtime);
                let query = ListQuery {
                    versions: same_runtime.map(|one| one.key.version.clone()).collect(),
                    ..ListQuery::default()
                };
                let message = version.message.clone().unwrap_or_default();
                let dates = version.dates.iter();
                let mut stored = StoredRuntime {
                    listing: recall.listing(runtime, &query)?,
                    runtime: runtime.clone(),
                    engine: engine.clone(),
                    dates: dates
                        .filter_map(|when| when.as_of.zip(when.wanted_version.clone()))
                        .collect(),
                    failure: engine
                        .sha256
                        .is_none()
                        .then(|| Failure::new(version.status, message)),
                };
                let key = (
                    engine.runtime.clone(),
                    engine.ordered_version(),
                    engine.mode.clone(),
                );
                let mut has_figure = version.has_figure();
                if let Some((had_figure, mut other)) = all.remove(&key) {
                    if had_figure || !has_figure {
                        std::mem::swap(&mut stored, &mut other);
                    }
                    stored.dates.extend(other.dates);
                    has_figure |= had_figure;
                }
                all.insert(key, (has_figure, stored));
            }
        }
        Ok(all.into_values().map(|(_, stored)| stored).collect())
    }

    /// The digests of the modules that ran. A measure of compiling or of size takes other bytes.
    fn modules(
        &self,
        recall: &Recall,
        workload: &Workload,
    ) -> Result<BTreeMap<FeatureSet, BTreeMap<String, Sha256>>> {
        let mut all: BTreeMap<FeatureSet, BTreeMap<String, Sha256>> = BTreeMap::new();
        let ran = self
            .results()
            .filter(|one| !one.series.measure.phase().is_of_file());
        for summary in ran.flat_map(|results| &results.runs) {
            for used in recall.executor.db.modules(summary.run.id)? {
                let mut benchmarks = workload.benchmarks.iter();
                let benchmark = benchmarks.find(|one| recall::is_part_of(&used.benchmark, one));
                if let Some(benchmark) =
                    benchmark.filter(|_| used.feature_set != FeatureSet::Native)
                {
                    let of_set = all.entry(used.feature_set).or_default();
                    of_set.insert(benchmark.name.clone(), used.sha256);
                }
            }
        }
        Ok(all)
    }

    fn stored(&self, recall: &Recall) -> Result<Stored> {
        let first = &self.0[0].results;
        let sets = self
            .results()
            .flat_map(versions)
            .map(|one| one.key.line.feature_set);
        let sets = Vec::from_iter(sets.collect::<BTreeSet<_>>());
        ensure!(!sets.is_empty(), "it has only local builds");
        let workload = recall.workload(&first.series, &sets)?;
        let run = main_run(first).context("it has no run")?;
        let mut experiment = Experiment {
            settings: recall.settings(&first.series, run, &workload)?,
            workload,
            requests: Vec::new(),
            reference: None,
        };
        recall::check_work(recall.executor, &experiment, &first.series)?;
        experiment.workload.feature_sets = sets;
        experiment.settings.measures = self.results().map(|one| one.series.measure).collect();
        // With no measure named, a replay adds `total` in the same way as the original did.
        let is_added = |results: &Results| {
            main_run(results).is_some_and(|run| run.purpose == Some(Purpose::Companion))
        };
        if self.0.len() == 2 && self.results().any(is_added) && first.series.measure.is_time() {
            experiment.settings.measures.clear();
        }
        let runtimes = self.runtimes(recall)?;
        let reference = first
            .series
            .reference_point
            .map(|_| first.series.reference.clone());
        ensure!(
            reference
                .iter()
                .all(|label| runtimes.iter().any(|one| one.engine.label() == *label)),
            "its reference is a local build"
        );
        let host = self.0[0].hosts.first().context("it has no host")?;
        Ok(Stored {
            modules: self.modules(recall, &experiment.workload)?,
            platform: host.platform.parse()?,
            experiment,
            reference,
            runtimes,
        })
    }
}

/// A workload that cannot be pinned is named, and keeps the snapshot that it has in the `folder`. Its
/// files may have gone, and that snapshot is then the only record of how it was measured.
pub fn snapshots(
    recall: &Recall,
    own: &OwnSnapshots,
    subjects: &[Subject],
    folder: &Folder,
) -> Result<Vec<SiteFile>> {
    let supplier = recall.executor.supplier;
    let mut groups: BTreeMap<String, Group> = BTreeMap::new();
    for subject in subjects
        .iter()
        .filter(|one| one.results.series.kind == Kind::Run)
    {
        let Results { series, host, .. } = &subject.results;
        let key = (&series.build, &series.benchmarks, &series.options, host);
        let name = file_name(&series.suite, &key, "lock");
        groups
            .entry(name)
            .or_insert(Group(Vec::new()))
            .0
            .push(subject);
    }
    let mut files = Vec::new();
    for (name, mut group) in groups {
        group.0.sort_by_key(|one| {
            (
                !one.results.series.measure.is_speed(),
                one.results.series.measure,
            )
        });
        let Results { series, host, .. } = &group.0[0].results;
        let about = format!("{} on {host}", title(series));
        let (which, bytes) = match group.stored(recall).and_then(|it| it.snapshot(supplier)) {
            Ok((snapshot, places)) => {
                own.remember(&snapshot, &places)?;
                ("The", Some(snapshot.to_text()?.into_bytes()))
            }
            Err(error) => {
                let earlier = folder.earlier(&name)?;
                let outcome = match earlier {
                    Some(_) => "keeps its earlier snapshot",
                    None => "has no snapshot",
                };
                let warning = format!("{about} {outcome}: {error:#}");
                supplier.workspace.progress.warn(&warning);
                ("An earlier", earlier)
            }
        };
        let about = format!("{which} snapshot of {about}");
        files.extend(bytes.map(|bytes| SiteFile { name, about, bytes }));
    }
    Ok(files)
}
