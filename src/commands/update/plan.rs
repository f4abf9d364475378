//! From the stored lines of a host to the experiments that would continue them.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Context, Result, bail, ensure};

use super::{
    Batch, Plan,
    due::{Due, StoredLine, released, was_cut_short},
    work_of,
};
use crate::{
    analysis::{Line, Results, VersionKey, VersionResult},
    commands::recall::{self, Builds, Recall},
    measure::{context::Settings, experiment::Experiment},
    model::{
        feature::FeatureSet,
        names::unknown,
        pin::{Class, LOCAL},
        record::{EngineIdentity, Kind, Series, Status},
        selection::RuntimeSpec,
    },
    report::words,
    runtime::{
        manifest::Runtime,
        resolve::{Resolver, RuntimeRequest},
        sources::listing::{ListQuery, Listing},
        supplier::Policy,
    },
    suite::workload::Workload,
};

/// One round has no spread to choose the others by.
const MIN_PILOT_ROUNDS: u32 = 2;

/// Which lines to continue, and how.
pub struct Choice {
    pub suite: Option<String>,
    pub runtimes: Vec<RuntimeSpec>,
    pub nearest: bool,
    pub retry: bool,
    pub precision: Option<f64>,
    /// Whether no line may go beyond the command's classes of source.
    pub limits_sources: bool,
    pub is_watch: bool,
}

impl Choice {
    fn wants(&self, line: &Line) -> bool {
        let names_it = |spec: &RuntimeSpec| {
            spec.name == line.id.runtime
                && spec.mode.as_ref().is_none_or(|mode| *mode == line.id.mode)
        };
        !line.id.is_native()
            && released(line).next().is_some()
            && (self.runtimes.is_empty() || self.runtimes.iter().any(names_it))
    }
}

/// The series of `run` on this host, but for those whose workload has since been built anew. Those
/// of one workload stand together.
fn current_series(recall: &Recall, choice: &Choice) -> Result<Vec<Series>> {
    let (db, host) = (recall.executor.db, recall.executor.host);
    let mut all = Vec::new();
    for row in db.series_with_figures()? {
        let series = db.series(&row.series)?;
        if series.kind == Kind::Run {
            all.push((row, series));
        }
    }
    let hosts: BTreeSet<String> = all.iter().map(|(row, _)| row.host.clone()).collect();
    ensure!(
        !hosts.is_empty(),
        "there is no line to continue yet; `wasmdig backfill 2024.. --quick --nearest` begins some"
    );
    ensure!(
        hosts.contains(host),
        "this host, {host}, has no lines, and those of {} are never mixed with its figures; \
         `wasmdig backfill` begins its own, or give --host NAME if one of those is this machine",
        words::and(&Vec::from_iter(hosts))
    );
    all.retain(|(row, _)| row.host == host);
    if let Some(suite) = &choice.suite {
        let known: BTreeSet<String> = all.iter().map(|(row, _)| row.suite.clone()).collect();
        all.retain(|(row, _)| row.suite.eq_ignore_ascii_case(suite));
        ensure!(!all.is_empty(), unknown("stored suite", suite, known));
    }
    let current = all.iter().filter(|(row, series)| {
        !all.iter()
            .any(|(later, other)| later.latest > row.latest && other.rebuilds(series))
    });
    let mut current: Vec<Series> = current.map(|(_, series)| series.clone()).collect();
    current.sort_by_key(|one| one.measure.order_of_taking());
    current.sort_by(|one, other| work_of(one).cmp(&work_of(other)));
    Ok(current)
}

/// Whether two lines were measured alike, and so can share a run.
fn are_alike(one: &Settings, other: &Settings) -> bool {
    let how = |it: &Settings| {
        (
            it.rounds,
            it.precision,
            it.placements,
            it.method,
            it.timeout,
            it.purpose,
        )
    };
    how(one) == how(other)
}

/// One series on this host.
struct Planner<'a> {
    recall: &'a Recall<'a>,
    choice: &'a Choice,
    results: &'a Results,
    builds: Builds,
}

/// One runtime in one mode, with a line for each feature set.
struct Family<'a> {
    lines: Vec<&'a Line>,
    /// The release that a new one is set against, or failing that the highest that was asked for.
    newest: &'a VersionResult,
}

impl Family<'_> {
    fn versions(&self) -> impl Iterator<Item = &VersionResult> {
        self.lines.iter().flat_map(|line| released(line))
    }

    /// The newest release, on each line that needs nothing more of it.
    fn done_with_newest(&self) -> impl Iterator<Item = VersionKey> {
        let is_done = |one: &&VersionResult| {
            self.newest.has_figure()
                && one.key.version == self.newest.key.version
                && !was_cut_short(one)
        };
        self.versions().filter(is_done).map(|one| one.key.clone())
    }

    fn feature_sets(&self) -> Vec<FeatureSet> {
        self.lines.iter().map(|line| line.id.feature_set).collect()
    }
}

impl<'a> Planner<'a> {
    fn families(&self) -> Vec<Family<'a>> {
        let lines = self.results.lines.iter();
        let lines: Vec<&Line> = lines.filter(|line| self.choice.wants(line)).collect();
        let family = |lines: &[&'a Line]| {
            let versions = lines.iter().flat_map(|line| released(line));
            let rank = |one: &&VersionResult| {
                let engine = self.builds.of_version(&one.key);
                (
                    one.has_figure(),
                    engine.map(EngineIdentity::ordered_version),
                )
            };
            Some(Family {
                newest: versions.max_by_key(rank)?,
                lines: lines.to_vec(),
            })
        };
        let families =
            lines.chunk_by(|a, b| (&a.id.runtime, &a.id.mode) == (&b.id.runtime, &b.id.mode));
        families.filter_map(family).collect()
    }

    fn engine(&self, key: &VersionKey) -> Result<&EngineIdentity> {
        self.builds
            .of_version(key)
            .context("a version has no stored build")
    }

    fn policy(&self) -> &Policy {
        &self.recall.executor.supplier.policy
    }

    fn listing(&self, runtime: &Runtime) -> Result<Arc<Listing>> {
        let query = ListQuery::through(self.policy().today);
        self.recall.listing(runtime, &query)
    }

    /// The class of source of a stored build, which the user must not have ruled out.
    fn class_of(&self, engine: &EngineIdentity) -> Result<Class> {
        let class = self.recall.runtime(engine)?.source(&engine.source)?.class;
        ensure!(
            !self.choice.limits_sources || self.policy().classes.contains(&class),
            "{} comes from `{class}`, which --sources leaves out",
            engine.label()
        );
        Ok(class)
    }

    /// A request for a stored build again, from its own source.
    fn request_for(&self, engine: &EngineIdentity) -> Result<RuntimeRequest> {
        let runtime = self.recall.runtime(engine)?;
        let listing = self.listing(runtime)?;
        let release = listing.release_of(runtime, engine, self.policy().today)?;
        Ok(RuntimeRequest {
            own_classes: Some(vec![self.class_of(engine)?]),
            ..RuntimeRequest::of_release(runtime, &engine.mode, &listing, vec![release])
        })
    }

    /// The classes of source that a family's builds came from. None if it has no build yet. Only the
    /// newest build may add a class to the command's, as one old release that had to be compiled
    /// must not have a new one compiled whose archive is late.
    fn classes(&self, family: &Family) -> Result<Option<Vec<Class>>> {
        let newest = self.engine(&family.newest.key)?;
        let runtime = self.recall.runtime(newest)?;
        let sources = family
            .versions()
            .flat_map(|one| runtime.source(&one.key.source));
        let mut classes: BTreeSet<Class> = sources.map(|source| source.class).collect();
        classes.retain(|class| self.policy().classes.contains(class));
        if runtime.source(&newest.source).is_ok() {
            classes.insert(self.class_of(newest)?);
        }
        Ok((!classes.is_empty()).then(|| Vec::from_iter(classes)))
    }

    /// `--nearest` shows in a stand-in. A family that has never needed one goes by the others.
    fn takes_stand_ins(&self, family: &Family) -> bool {
        let stands_in = |one: &VersionResult| one.dates.iter().any(|when| when.stand_in);
        let is_gap =
            |one: &VersionResult| one.status == Status::Unavailable && !one.dates.is_empty();
        let mut all = self.results.runtimes().flat_map(released);
        self.choice.nearest
            || family.versions().any(stands_in)
            || !family.versions().any(is_gap) && all.any(stands_in)
    }

    /// The requests for what has come due in a family.
    fn requests(
        &self,
        family: &Family,
        classes: Option<Vec<Class>>,
    ) -> Result<Vec<RuntimeRequest>> {
        let engine = self.engine(&family.newest.key)?;
        let runtime = self.recall.runtime(engine)?;
        let listing = self.listing(runtime)?;
        let mut due = Due::default();
        for line in &family.lines {
            let stored = StoredLine {
                results: self.results,
                line,
                releases: &listing.releases,
                today: self.policy().today,
            };
            stored.add_due(&mut due, self.choice);
        }
        if due.is_empty() {
            return Ok(Vec::new());
        }
        let resolver = Resolver {
            runtime,
            mode: &engine.mode,
            listing: &listing,
            nearest: self.takes_stand_ins(family),
        };
        let dated = due.dates.iter().map(|date| resolver.by_date(*date));
        let undated = listing
            .releases
            .iter()
            .filter(|one| due.versions.contains(&one.version));
        let undated = undated.map(|release| resolver.request(vec![release.clone()]));
        let with_classes = |request| RuntimeRequest {
            own_classes: classes.clone(),
            ..request
        };
        let mut requests: Vec<_> = dated.chain(undated).map(with_classes).collect();
        // If its recipe has changed since, the stored build is no neighbour, and is measured anew.
        if family.newest.has_figure() {
            requests.extend(self.request_for(engine).ok());
        }
        Ok(requests)
    }

    fn reference(&self) -> Result<Option<RuntimeRequest>> {
        let series = &self.results.series;
        let Some((id, _)) = series.reference_point else {
            return Ok(None);
        };
        match self.builds.by_id(id) {
            Some(engine) if engine.source == LOCAL => bail!("its reference is a local build"),
            Some(engine) => self.request_for(engine).map(Some),
            None => bail!("its reference, {}, has never run here", series.reference),
        }
    }

    fn workload(&self, families: &[Family]) -> Result<Workload> {
        let mut versions = families.iter().flat_map(Family::versions);
        ensure!(
            versions.all(|one| one.origin.missing_shards.is_empty()),
            "this host has only some of its shards"
        );
        let sets: Vec<FeatureSet> = families.iter().flat_map(Family::feature_sets).collect();
        let series = &self.results.series;
        let workload = self.recall.workload(series, &sets)?;
        let settings = self.settings(&families[0], &workload)?;
        recall::check_work(self.recall.executor, &workload, &settings, series)?;
        Ok(workload)
    }

    /// Those of the run of a family's newest release, with what the command changes in them.
    fn settings(&self, family: &Family, workload: &Workload) -> Result<Settings> {
        let run = self.results.run_of(family.newest);
        let run = run.context("a version has no run")?;
        let mut settings = self.recall.settings(&self.results.series, run, workload)?;
        settings.is_watched = self.choice.is_watch;
        if self.choice.precision.is_some() {
            settings.precision = self.choice.precision;
            settings.rounds = settings.rounds.max(MIN_PILOT_ROUNDS);
        }
        Ok(settings)
    }

    fn add_to(&self, plan: &mut Plan) -> Result<()> {
        let (series, families) = (&self.results.series, self.families());
        if families.is_empty() {
            return Ok(());
        }
        let title = recall::title(series);
        let found = self
            .workload(&families)
            .and_then(|it| Ok((it, self.reference()?)));
        let (whole, reference) = match found {
            Ok(found) => found,
            Err(error) => {
                plan.skipped.push(format!("{title} is skipped: {error:#}"));
                return Ok(());
            }
        };
        let mut batches: Vec<Batch> = Vec::new();
        for family in &families {
            let classes = match self.classes(family) {
                Ok(classes) => classes,
                Err(error) => {
                    let name = words::line(&family.newest.key.line);
                    plan.skipped
                        .push(format!("{name} on {title} is skipped: {error:#}"));
                    continue;
                }
            };
            let runtime = self.recall.runtime(self.engine(&family.newest.key)?)?;
            if self.listing(runtime)?.may_miss_releases {
                plan.short_lists.insert(runtime.name().to_owned());
            }
            let requests = self.requests(family, classes)?;
            if requests.is_empty() {
                plan.lines_up_to_date += family.lines.len();
                continue;
            }
            let mut workload = whole.clone();
            workload
                .feature_sets
                .retain(|set| family.feature_sets().contains(set));
            let settings = self.settings(family, &workload)?;
            let fits = |batch: &&mut Batch| {
                let other = &batch.experiment;
                other.workload.feature_sets == workload.feature_sets
                    && are_alike(&other.settings, &settings)
            };
            let known = family.done_with_newest();
            match batches.iter_mut().find(fits) {
                Some(batch) => {
                    batch.experiment.requests.extend(requests);
                    batch.newest.extend(known);
                }
                None => batches.push(Batch {
                    series: series.clone(),
                    newest: known.collect(),
                    experiment: Experiment {
                        workload,
                        requests,
                        reference: reference.clone(),
                        settings,
                    },
                }),
            }
        }
        plan.batches.extend(batches);
        Ok(())
    }
}

impl Plan {
    /// It reads the database, the workloads' files and the lists of releases, and does nothing else.
    pub fn new(recall: &Recall, choice: &Choice) -> Result<Self> {
        let (db, host) = (recall.executor.db, recall.executor.host);
        let mut plan = Self::default();
        for series in db.reading(|| current_series(recall, choice))? {
            let results = db.reading(|| db.results_on(&series, host))?;
            let planner = Planner {
                recall,
                choice,
                builds: recall.builds(&results)?,
                results: &results,
            };
            planner.add_to(&mut plan)?;
        }
        ensure!(
            plan.lines_up_to_date + plan.batches.len() + plan.skipped.len() > 0,
            "no stored line of released versions fits; `wasmdig report` shows what there is"
        );
        Ok(plan)
    }
}
