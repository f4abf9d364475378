//! What an update has found: each new release against the one before it, and the watch on those.

use anyhow::{Result, bail};

use super::due::released;
use crate::{
    analysis::{Change, Results, RunResults, VersionKey, VersionResult, comparison::Comparison},
    commands::{
        gate::{Gate, GateFailure},
        recall,
        run::RunOutcome,
    },
    measure::context::MeasureContext,
    model::{
        names::some_of,
        record::{Failure, Purpose, Series, Status},
        version::Version,
    },
    report::words,
    sys::progress::Progress,
};

/// A release that has been asked for on a line.
pub struct News {
    pub series: Series,
    pub key: VersionKey,
    /// The release before it that has a figure.
    pub from: Option<String>,
    pub change: Option<Change>,
    /// Why it has no figure.
    pub failure: Option<Failure>,
    /// The benchmarks that it fails and the release before it ran.
    pub broken: Vec<String>,
    /// None unless both ran in one run.
    comparison: Option<Comparison>,
    /// Whether its measure was only added to make a table fair.
    is_companion: bool,
}

fn previous<'a>(results: &'a Results, key: &VersionKey) -> Option<&'a VersionResult> {
    let line = results.lines.iter().find(|line| line.id == key.line)?;
    let earlier = released(line).take_while(|one| one.key.version != key.version);
    earlier.filter(|one| one.has_figure()).last()
}

/// Two versions in one run, with the same overall change that the views show.
fn compare(results: &Results, run: &RunResults, sides: [&VersionResult; 2]) -> Option<Comparison> {
    let id_of = |version: &VersionResult| {
        let mut started = run.measurements.iter().filter(|one| one.failure.is_none());
        let found = started.find(|one| VersionKey::of(&one.engine, one.feature_set) == version.key);
        Some(found?.id)
    };
    let [from, to] = sides;
    let mut comparison = run.compare(&results.series, [id_of(from)?, id_of(to)?])?;
    // A neighbour sits out what it is known to fail, so failing that too is nothing new.
    comparison.details.retain(|detail| {
        let then = from.benchmarks.get(&detail.benchmark);
        then.is_some_and(|then| then.status == Status::Ok)
    });
    comparison.overall = comparison.overall.and(Change::between(from, to));
    Some(comparison)
}

/// The benchmarks that have a stored figure for `from`, and that `to` fails by its own fault.
fn broken_since(from: &VersionResult, to: &VersionResult) -> Vec<String> {
    let is_broken = |name: &&String| {
        let [then, now] = [from, to].map(|one| one.benchmarks.get(*name).map(|it| it.status));
        let is_blameless = matches!(
            now,
            None | Some(Status::Ok | Status::Interrupted | Status::ReferenceFailed)
        );
        then == Some(Status::Ok) && !is_blameless
    };
    to.benchmarks.keys().filter(is_broken).cloned().collect()
}

impl News {
    fn new(results: &Results, key: VersionKey) -> Self {
        Self {
            series: results.series.clone(),
            from: previous(results, &key).map(|one| one.key.version.clone()),
            key,
            change: None,
            failure: None,
            broken: Vec::new(),
            comparison: None,
            is_companion: false,
        }
    }

    fn measured(results: &Results, run: &RunResults, version: &VersionResult) -> Self {
        let from = previous(results, &version.key);
        let message = version.message.clone().unwrap_or_default();
        let comparison = from.and_then(|from| compare(results, run, [from, version]));
        Self {
            broken: match &comparison {
                Some(both) => both.broken().into_iter().map(str::to_owned).collect(),
                None => from.map_or(Vec::new(), |from| broken_since(from, version)),
            },
            change: from
                .filter(|_| version.has_figure())
                .and_then(|from| Change::between(from, version)),
            failure: (version.status != Status::Ok).then(|| Failure::new(version.status, message)),
            comparison,
            is_companion: run.run.purpose == Some(Purpose::Companion),
            ..Self::new(results, version.key.clone())
        }
    }

    fn name(&self) -> String {
        let (line, title) = (&self.key.line, recall::title(&self.series));
        format!(
            "{} {} on {title} with {} features",
            words::line(line),
            self.key.version,
            line.feature_set
        )
    }
}

/// The releases that one batch has asked for, but for the `known` ones.
pub fn of(
    context: &MeasureContext,
    outcome: &RunOutcome,
    known: &[VersionKey],
) -> Result<Vec<News>> {
    let db = &context.db;
    let results = db.reading(|| db.results_on(&outcome.series, &context.host.host))?;
    let mut all: Vec<News> = Vec::new();
    for run in &outcome.runs {
        let asked = run
            .measurements
            .iter()
            .filter(|one| !one.is_neighbour && one.failure.is_none());
        let keys = asked.map(|one| VersionKey::of(&one.engine, one.feature_set));
        let versions = keys.filter_map(|key| results.version(&key));
        all.extend(versions.map(|version| News::measured(&results, run, version)));
    }
    for setback in outcome
        .setbacks
        .iter()
        .filter(|one| one.benchmark.is_none())
    {
        all.push(News {
            failure: Some(setback.failure.clone()),
            ..News::new(
                &results,
                VersionKey::of(&setback.engine, setback.feature_set),
            )
        });
    }
    let is_known = |key: &VersionKey| {
        let mut known = known.iter();
        known.any(|one| (&one.line, &one.version) == (&key.line, &key.version))
    };
    all.retain(|news| !news.key.line.is_native() && !is_known(&news.key));
    for runtime in &outcome.resolved_runtimes {
        let Some(wanted) = runtime.stands_for() else {
            continue;
        };
        for &feature_set in &outcome.feature_sets {
            let key = VersionKey::of(&runtime.identity, feature_set);
            let stands_in = Failure::new(Status::Unavailable, format!("{} stands in", key.version));
            let failed_start = runtime.failure_of_wanted.clone();
            all.push(News {
                from: failed_start.as_ref().map(|_| key.version.clone()),
                failure: failed_start.or(Some(stands_in)),
                ..News::new(
                    &results,
                    VersionKey {
                        version: wanted.to_owned(),
                        ..key
                    },
                )
            });
        }
    }
    all.sort_by_cached_key(|news| (news.key.line.clone(), Version::new(&news.key.version)));
    all.dedup_by(|a, b| (&a.key.line, &a.key.version) == (&b.key.line, &b.key.version));
    Ok(all)
}

/// Judges each new release against the one before it. The speed of a release that did not run beside
/// that one is in doubt. So is whatever is `unseen`, of which the user has been warned already.
pub fn watch(gate: &Gate, progress: &dyn Progress, all: &[News], unseen: &[String]) -> Result<()> {
    let (mut judged, mut failed, mut doubts) = (Vec::new(), Vec::new(), Vec::new());
    for news in all.iter().filter(|news| !news.is_companion) {
        let name = news.name();
        match (&news.comparison, &news.failure, &news.from) {
            (Some(comparison), ..) => judged.push((name, comparison)),
            (_, _, Some(from)) if !news.broken.is_empty() => {
                let broken = some_of(&news.broken, 5);
                failed.push(format!("{name} fails {broken}, which {from} ran"));
            }
            (_, Some(failure), Some(from)) if failure.status == Status::CannotStart => {
                failed.push(format!("{name} does not start, and {from} did"));
            }
            (_, Some(failure), _) => doubts.push(format!(
                "{name} is not judged: {}",
                words::no_figure(failure.status)
            )),
            (_, None, Some(from)) => doubts.push(format!(
                "{name} is not judged: {from} did not run beside it"
            )),
            (_, None, None) => {}
        }
    }
    if gate.strict {
        failed.extend([&doubts, unseen].concat());
    } else {
        doubts.iter().for_each(|doubt| progress.warn(doubt));
    }
    match gate.judge(progress, &judged) {
        Err(error) if error.is::<GateFailure>() => failed.insert(0, error.to_string()),
        other if failed.is_empty() => return other,
        _ => {}
    }
    bail!(GateFailure(failed.join("\n")))
}
