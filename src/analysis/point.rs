//! A run's samples gathered by configuration, and ratios between configurations.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    figures::{Change, Control},
    stats::{Estimate, mean, median},
};
use crate::model::{
    feature::FeatureSet,
    record::{
        Compilation, ConfigurationId, EngineIdentity, Failure, Run, RunData, Sample, Series, Slot,
        Status, Timing,
    },
};

pub type Names<'a> = BTreeSet<&'a str>;

/// One benchmark under one configuration, over all the rounds of a run.
#[derive(Debug)]
pub struct CellResult {
    /// A cell that failed in any round has no values at all.
    pub outcome: Result<Values, Failure>,
    pub flaky: bool,
}

#[derive(Debug)]
pub struct Values {
    /// The logarithm of the time, by round.
    pub steady: Vec<f64>,
    pub cold: Option<Vec<f64>>,
    pub max_rss_kib: Option<f64>,
    pub never_steady: bool,
    pub metrics: BTreeMap<String, f64>,
}

pub type Cells = BTreeMap<String, Arc<CellResult>>;

/// Which of a process's times a ratio is of.
#[derive(Debug, Clone, Copy)]
pub enum Time {
    Steady,
    Cold,
}

/// Whether it is under ten whole microseconds, milliseconds or seconds.
fn is_few_ticks(ns: f64) -> bool {
    [1e3, 1e6, 1e9]
        .into_iter()
        .map(|tick| ns / tick)
        .any(|ticks| (0.5..9.5).contains(&ticks) && (ticks - ticks.round()).abs() < 1e-12)
}

impl CellResult {
    fn of(samples: &[&Sample], rounds: u32) -> Self {
        let timings: Vec<&Timing> = samples
            .iter()
            .filter_map(|sample| sample.outcome.as_ref().ok())
            .collect();
        if let Some(failure) = samples
            .iter()
            .find_map(|sample| sample.outcome.as_ref().err())
        {
            return Self {
                outcome: Err(failure.clone()),
                flaky: !timings.is_empty(),
            };
        }
        let failed = |status, message| Self {
            outcome: Err(Failure::new(status, message)),
            flaky: false,
        };
        if timings.len() != rounds as usize {
            return failed(Status::Crash, "some of its rounds are missing");
        }
        // One sample cannot show that it is a few ticks of a coarse clock, but several can. A cold
        // time comes only with batches, which are long enough whatever the clock.
        if timings.len() > 2
            && timings
                .iter()
                .all(|timing| timing.cold_ns.is_none() && is_few_ticks(timing.ns_per_op))
        {
            return failed(
                Status::BelowResolution,
                "its times are a few ticks of a coarse clock; time more work",
            );
        }
        let metric = |name: &String| {
            Some((
                name.clone(),
                median(
                    timings
                        .iter()
                        .filter_map(|timing| timing.metrics.get(name).copied()),
                )?,
            ))
        };
        let values = Values {
            steady: timings.iter().map(|timing| timing.ns_per_op.ln()).collect(),
            cold: timings
                .iter()
                .map(|timing| timing.cold_ns.map(f64::ln))
                .collect(),
            max_rss_kib: median(
                samples
                    .iter()
                    .filter_map(|sample| Some(sample.usage?.max_rss_kib as f64)),
            ),
            never_steady: timings.iter().filter(|timing| !timing.settled).count() * 2
                > timings.len(),
            metrics: timings[0].metrics.keys().filter_map(metric).collect(),
        };
        Self {
            outcome: Ok(values),
            flaky: false,
        }
    }

    pub fn logs(&self, time: Time) -> Option<&[f64]> {
        let values = self.outcome.as_ref().ok()?;
        match time {
            Time::Steady => Some(&values.steady),
            Time::Cold => values.cold.as_deref(),
        }
    }

    /// The geometric mean over the rounds.
    pub fn ns(&self, time: Time) -> Option<f64> {
        self.logs(time).map(|logs| mean(logs).exp())
    }
}

pub fn passed(cells: &Cells) -> Names<'_> {
    cells
        .iter()
        .filter(|(_, cell)| cell.outcome.is_ok())
        .map(|(name, _)| name.as_str())
        .collect()
}

/// For each round, the mean over `names` of ln(over / under).
pub fn round_logs(over: &Cells, under: &Cells, names: &Names, time: Time) -> Option<Vec<f64>> {
    let pairs: Vec<_> = names
        .iter()
        .map(|name| {
            over.get(*name)?
                .logs(time)
                .zip(under.get(*name)?.logs(time))
        })
        .collect::<Option<_>>()?;
    let rounds = pairs.first()?.0.len();
    Some(
        (0..rounds)
            .map(|round| {
                pairs
                    .iter()
                    .map(|(over, under)| over[round] - under[round])
                    .sum::<f64>()
                    / pairs.len() as f64
            })
            .collect(),
    )
}

pub fn paired(over: &Cells, under: &Cells, names: &Names, time: Time) -> Option<Estimate> {
    Estimate::of_rounds(&round_logs(over, under, names, time)?)
}

/// A configuration in one run.
#[derive(Debug)]
pub struct Part {
    pub run: Arc<Run>,
    pub engine: EngineIdentity,
    pub feature_set: FeatureSet,
    /// What kept the whole engine from running.
    pub failure: Option<Failure>,
    pub cells: Arc<Cells>,
    pub control: Cells,
    pub copies: Cells,
    pub reference: Arc<Cells>,
    pub modules: BTreeMap<String, i64>,
    pub compilations: BTreeMap<String, Compilation>,
}

/// A run, with its samples boiled down to cells.
pub struct RunResults {
    pub parts: Vec<Arc<Part>>,
}

impl RunResults {
    /// Looks at the first `data.run.rounds` rounds only.
    pub fn new(series: &Series, data: RunData) -> Self {
        let RunData {
            run,
            points,
            modules,
            compilations,
            samples,
        } = data;
        let mut grouped: HashMap<_, Vec<&Sample>> = HashMap::new();
        for sample in samples.iter().filter(|sample| sample.round <= run.rounds) {
            grouped
                .entry((
                    sample.engine,
                    sample.slot,
                    sample.benchmark.as_deref().zip(sample.module),
                ))
                .or_default()
                .push(sample);
        }
        let all: HashMap<_, _> = grouped
            .into_iter()
            .map(|(key, samples)| (key, Arc::new(CellResult::of(&samples, run.rounds))))
            .collect();
        let compilations: HashMap<_, _> = compilations
            .into_iter()
            .map(|one| ((one.engine, one.module), one))
            .collect();
        let modules_of = |set: FeatureSet| {
            modules
                .iter()
                .filter(move |module| module.feature_set == set)
        };
        let cells = |(engine, set): ConfigurationId, slot: Slot| -> Cells {
            modules_of(set)
                .filter_map(|one| {
                    Some((
                        one.benchmark.clone(),
                        all.get(&(engine, slot, Some((&*one.benchmark, one.module))))?
                            .clone(),
                    ))
                })
                .collect()
        };
        let (reference, run) = (
            Arc::new(cells(series.reference_id(), Slot::Main)),
            Arc::new(run.clone()),
        );
        let part = |(engine, feature_set): (EngineIdentity, FeatureSet)| {
            let id = (engine.id(), feature_set);
            Arc::new(Part {
                run: run.clone(),
                failure: all
                    .get(&(id.0, Slot::Main, None))
                    .and_then(|cell| cell.outcome.as_ref().err().cloned()),
                cells: Arc::new(cells(id, Slot::Main)),
                control: cells(id, Slot::Control),
                copies: cells(id, Slot::Copies),
                reference: reference.clone(),
                modules: modules_of(feature_set)
                    .map(|one| (one.benchmark.clone(), one.module))
                    .collect(),
                compilations: modules_of(feature_set)
                    .filter_map(|one| {
                        Some((
                            one.benchmark.clone(),
                            compilations.get(&(id.0, one.module))?.clone(),
                        ))
                    })
                    .collect(),
                engine,
                feature_set,
            })
        };
        Self {
            parts: points.into_iter().map(part).collect(),
        }
    }

    pub fn run(&self) -> Option<&Run> {
        Some(&self.parts.first()?.run)
    }

    pub(super) fn part(&self, id: ConfigurationId) -> Option<&Arc<Part>> {
        self.parts
            .iter()
            .find(|part| (part.engine.id(), part.feature_set) == id)
    }

    /// The configuration that ran in two slots, against itself.
    pub fn control(&self, series: &Series) -> Option<Control> {
        let part = self
            .parts
            .iter()
            .rev()
            .max_by_key(|part| part.control.len())?;
        let names = &(&passed(&part.control) & &passed(&part.cells))
            & &series.counted().into_iter().collect();
        let change = Change::of(Some(paired(
            &part.control,
            &part.cells,
            &names,
            Time::Steady,
        )?));
        Some(Control {
            series: series.id(),
            run_id: part.run.run_id.clone(),
            configuration: part.engine.label(),
            change,
        })
    }

    /// Each configuration against the reference, on the benchmarks that both completed.
    pub fn slowdowns(&self, series: &Series) -> Vec<Estimate> {
        let counted = series.counted().into_iter().collect();
        let slowdown = |part: &Arc<Part>| {
            paired(
                &part.cells,
                &part.reference,
                &(&(&passed(&part.cells) & &passed(&part.reference)) & &counted),
                Time::Steady,
            )
        };
        self.parts.iter().filter_map(slowdown).collect()
    }
}

/// A configuration's figure comes from one run, or from one run of each shard.
#[derive(Debug, Clone)]
pub struct Point {
    pub parts: Vec<Arc<Part>>,
}

impl Point {
    pub fn first(&self) -> &Part {
        &self.parts[0]
    }

    pub fn cells(&self) -> impl Iterator<Item = (&Part, &String, &CellResult)> {
        self.parts.iter().flat_map(|part| {
            part.cells
                .iter()
                .map(move |(name, cell)| (&**part, name, &**cell))
        })
    }

    /// Those of `counted` that both it and the reference completed, unless that is under half of those tried.
    pub fn completed<'a>(&self, counted: &Names<'a>) -> Option<Names<'a>> {
        let tried = || {
            self.cells()
                .filter(|(_, name, _)| counted.contains(name.as_str()))
        };
        let done = tried().filter(|(_, _, cell)| cell.outcome.is_ok());
        let with_reference = done.filter(|(part, name, _)| {
            part.reference
                .get(*name)
                .is_some_and(|cell| cell.outcome.is_ok())
        });
        let names: Names = with_reference
            .filter_map(|(_, name, _)| counted.get(name.as_str()).copied())
            .collect();
        (names.len() * 2 >= tried().count() && !names.is_empty()).then_some(names)
    }

    /// Shards cover different benchmarks, so their estimates are weighted by count and added.
    fn across_parts(
        &self,
        names: &Names,
        estimate: impl Fn(usize, &Names) -> Option<Estimate>,
    ) -> Option<Estimate> {
        let mut terms = Vec::new();
        for (index, part) in self.parts.iter().enumerate() {
            let own: Names = names
                .iter()
                .copied()
                .filter(|name| part.cells.contains_key(*name))
                .collect();
            if !own.is_empty() {
                terms.push((
                    own.len() as f64 / names.len() as f64,
                    estimate(index, &own)?,
                ));
            }
        }
        (!terms.is_empty()).then(|| Estimate::sum(&terms))
    }

    pub fn slowdown(&self, names: &Names, time: Time) -> Option<Estimate> {
        self.across_parts(names, |index, own| {
            paired(
                &self.parts[index].cells,
                &self.parts[index].reference,
                own,
                time,
            )
        })
    }

    /// Its time over another's: paired if they ran side by side, and else by way of the reference.
    pub fn over(&self, other: &Self, names: &Names) -> Option<Estimate> {
        if self
            .parts
            .iter()
            .map(|part| part.run.id)
            .eq(other.parts.iter().map(|part| part.run.id))
        {
            return self.across_parts(names, |index, own| {
                paired(
                    &self.parts[index].cells,
                    &other.parts[index].cells,
                    own,
                    Time::Steady,
                )
            });
        }
        Some(
            self.slowdown(names, Time::Steady)?
                .over(other.slowdown(names, Time::Steady)?),
        )
    }

    /// Why it has no figure: the engine's failure, or that of most benchmarks.
    pub fn failure(&self) -> Option<Failure> {
        let all: Vec<&Failure> = self
            .cells()
            .filter_map(|(_, _, cell)| cell.outcome.as_ref().err())
            .collect();
        let commonest = all.iter().rev().max_by_key(|one| {
            all.iter()
                .filter(|other| other.status == one.status)
                .count()
        });
        self.parts
            .iter()
            .find_map(|part| part.failure.clone())
            .or(commonest.map(|failure| (*failure).clone()))
    }
}
