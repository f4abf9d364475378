//! A snapshot for each workload that a site shows, of the versions that are stored.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::{Folder, SiteFile, file_name};
use crate::{
    analysis::{Results, VersionResult},
    commands::recall::{self, Recall},
    manifest::text::Text,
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
        format::Snapshot,
        own::{OwnSnapshots, Places},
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
        let settings = recall.settings(&first.series, run, &workload)?;
        recall::check_work(recall.executor, &workload, &settings, &first.series)?;
        let mut experiment = Experiment {
            settings,
            workload,
            requests: Vec::new(),
            reference: None,
        };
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

    /// Where only a build could tell whether the files are those that were measured, the `earlier`
    /// snapshot tells.
    fn snapshot(&self, recall: &Recall, earlier: Option<&Snapshot>) -> Result<(Snapshot, Places)> {
        let stored = self.stored(recall)?;
        let is_checked = recall::is_checkable(&stored.experiment.workload);
        let (snapshot, places) = stored.snapshot(recall.executor.supplier, earlier)?;
        let work = |Snapshot { suite, .. }: &Snapshot| {
            let digests = suite.files.values().map(|file| file.sha256.clone());
            (suite.manifest.clone(), BTreeSet::from_iter(digests))
        };
        ensure!(
            is_checked || earlier.is_none_or(|earlier| work(earlier) == work(&snapshot)),
            "its files have changed since"
        );
        Ok((snapshot, places))
    }
}

/// No snapshot is ever taken out of the `folder`, as its runs stay in the database. If their files
/// have gone or changed, it is the only record of how they were measured.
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
        let key = (series.work(), &series.benchmarks, &series.options, host);
        let name = file_name(&series.suite, &key, "lock");
        groups
            .entry(name)
            .or_insert(Group(Vec::new()))
            .0
            .push(subject);
    }
    let (mut files, mut earlier) = (Vec::new(), folder.earlier(".lock")?);
    for (name, mut group) in groups {
        group
            .0
            .sort_by_key(|one| one.results.series.measure.order_of_taking());
        let Results { series, host, .. } = &group.0[0].results;
        let about = format!("{} on {host}", title(series));
        let text = earlier
            .get(&name)
            .map(|bytes| String::from_utf8_lossy(bytes));
        let published = text.map(|text| Snapshot::parse(&Text::new(name.clone(), text.into())));
        match group.snapshot(recall, published.transpose()?.as_ref()) {
            Ok((snapshot, places)) => {
                own.remember(&snapshot, &places)?;
                earlier.remove(&name);
                files.push(SiteFile {
                    name,
                    about: format!("The snapshot of {about}"),
                    bytes: snapshot.to_text()?.into_bytes(),
                });
            }
            Err(error) => {
                let outcome = match earlier.contains_key(&name) {
                    true => "keeps its earlier snapshot",
                    false => "has no snapshot",
                };
                let warning = format!("{about} {outcome}: {error:#}");
                supplier.workspace.progress.warn(&warning);
            }
        }
    }
    files.extend(earlier.into_iter().map(|(name, bytes)| SiteFile {
        name,
        about: "An earlier snapshot".to_owned(),
        bytes,
    }));
    Ok(files)
}
