//! One benchmark on one engine, over all the rounds of a run, and ratios between such cells.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    stats::{Estimate, WILD_RATIO, every_nth, mean, median, to_digits},
    wild,
};
use crate::model::{
    measure::Measure,
    record::{Failure, Method, Run, Sample, Status, Timing},
};

/// Names of benchmarks.
pub type Names<'a> = BTreeSet<&'a str>;
/// Cells of one run, by benchmark.
pub type Cells = BTreeMap<String, Arc<CellResult>>;

#[derive(Debug)]
pub struct CellResult {
    /// A cell that lacks a time in any round has no values at all.
    pub outcome: Result<Values, Failure>,
    /// A failure of its own that came in some of its processes and not in others.
    pub flake: Option<Failure>,
    pub method: Method,
}

#[derive(Debug)]
pub struct Values {
    /// The logarithm of the time, by round.
    steady: Vec<f64>,
    cold: Option<Vec<f64>>,
    /// How far the rounding of printed times may have moved their logarithm.
    slack: f64,
    /// In a run of few rounds, the logarithm of the control's ratio to itself on this benchmark, by
    /// round. Otherwise it is empty.
    noise: Vec<f64>,
    design: Design,
    pub max_rss_kib: Option<f64>,
    pub never_steady: bool,
    /// How many of `steady` hold the mean of the others, in place of a time far above them.
    pub wild_rounds: usize,
    /// Whether its slowest placement was as slow when tried again, and so is no wild round.
    is_slow_again: bool,
    /// Whether a few batches took much of the time in every process, so that its times are means.
    pub is_uneven: bool,
    /// Whether each time is that of a whole process, from its start to its end.
    pub is_whole_process: bool,
    /// Whether any of its processes, as a server, failed a request.
    pub failed_requests: bool,
    pub metrics: BTreeMap<String, f64>,
    /// The different answers that its processes gave, each in brief.
    pub outputs: BTreeSet<String>,
}

/// What an interval must know of how a run's rounds came about.
#[derive(Debug, Clone, Copy)]
struct Design {
    /// How many of the rounds chose the number of the rest.
    pilot_rounds: Option<u32>,
    /// After how many rounds the placements repeat, if there were several.
    placements: Option<u32>,
    has_ended_early: bool,
}

impl Design {
    fn of(run: &Run) -> Self {
        Self {
            pilot_rounds: run.pilot_rounds,
            placements: run.placements.filter(|count| *count > 1),
            has_ended_early: run.planned_rounds > Some(run.rounds),
        }
    }

    fn estimate(self, logs: &[f64]) -> Option<Estimate> {
        let of_stage = match self.placements {
            Some(_) => Estimate::of_placements,
            None => Estimate::of_rounds,
        };
        let estimate = match (self.placements, self.pilot_rounds) {
            // Rounds that share a placement are not independent, so each placement gives one value.
            (Some(count), _) if logs.len() > count as usize => {
                let groups = every_nth(logs, count as usize);
                of_stage(&groups.iter().map(|group| mean(group)).collect::<Vec<_>>())
            }
            (_, Some(pilot)) => Estimate::of_two_stages(logs, pilot as usize, of_stage),
            (_, None) => of_stage(logs),
        }?;
        Some(match self.has_ended_early {
            true => estimate.ended_early(),
            false => estimate,
        })
    }
}

/// Which of a process's times a ratio is of.
#[derive(Debug, Clone, Copy)]
pub enum Time {
    Steady,
    Cold,
}

/// Whether it is under ten whole microseconds, milliseconds or seconds.
fn is_few_ticks(ns: f64) -> bool {
    let is_few = |ticks: f64| (0.5..9.5).contains(&ticks) && (ticks - ticks.round()).abs() < 1e-12;
    [1e3, 1e6, 1e9].into_iter().any(|tick| is_few(ns / tick))
}

/// One sample cannot show that it is a few ticks of a coarse clock, but several can. A cold time
/// comes only with batches, which are long enough whatever the clock.
fn has_coarse_clock(timings: &[&Timing]) -> bool {
    let is_coarse = |timing: &&Timing| timing.cold_ns.is_none() && is_few_ticks(timing.ns_per_op);
    timings.len() > 2 && timings.iter().all(is_coarse)
}

/// Times that scatter by more than their last digit average its rounding out. Others may all be
/// off by half a digit in one direction.
fn rounding_slack(timings: &[&Timing]) -> f64 {
    let tick_ns = timings
        .iter()
        .filter_map(|timing| timing.tick_ns)
        .fold(0.0, f64::max);
    let times: Vec<f64> = timings.iter().map(|timing| timing.ns_per_op).collect();
    let typical_ns = mean(&times);
    let squares: Vec<f64> = times.iter().map(|ns| (ns - typical_ns).powi(2)).collect();
    if mean(&squares).sqrt() < tick_ns {
        -(-tick_ns / 2.0 / typical_ns).ln_1p()
    } else {
        0.0
    }
}

impl Values {
    fn of(samples: &[&Sample], timings: &[&Timing], run: &Run) -> Self {
        let metric = |name: &String| {
            let values = timings
                .iter()
                .filter_map(|timing| timing.metrics.get(name).copied());
            // A median would hide errors that came in a few rounds.
            let is_errors = name == Timing::FAILED_REQUESTS
                && timings[0].metrics.contains_key(Timing::REQUESTS_PER_S);
            let value = if is_errors {
                values.sum()
            } else {
                median(values)?
            };
            Some((name.clone(), value))
        };
        let peaks = samples
            .iter()
            .filter_map(|sample| Some(sample.usage?.max_rss_kib as f64));
        // Only whole programs run together, and those are timed by their processor time.
        let is_whole_process = |(sample, timing): (&&Sample, &&Timing)| {
            let wall_ns = sample.usage.map(|usage| usage.wall_ns as f64);
            sample.method == Method::Together || wall_ns == Some(timing.ns_per_op)
        };
        let unsettled = timings.iter().filter(|timing| !timing.settled).count();
        // Long batches in some processes are the machine's doing, and in all of them the program's.
        let mean_ns = |timing: &&Timing| {
            Some(timing.ns_per_op * timing.metrics.get(Timing::MEAN_OVER_MEDIAN)?)
        };
        let means: Option<Vec<f64>> = timings.iter().map(mean_ns).collect();
        let means = means.filter(|means| means.len() > 1);
        let medians = || timings.iter().map(|timing| timing.ns_per_op).collect();
        let names = timings[0].metrics.keys();
        let names = names.filter(|name| {
            ![Timing::MEAN_OVER_MEDIAN, Timing::SLOW_AGAIN].contains(&name.as_str())
        });
        Self {
            is_uneven: means.is_some(),
            steady: means
                .unwrap_or_else(medians)
                .into_iter()
                .map(f64::ln)
                .collect(),
            cold: timings
                .iter()
                .map(|timing| timing.cold_ns.map(f64::ln))
                .collect(),
            slack: rounding_slack(timings),
            noise: Vec::new(),
            design: Design::of(run),
            wild_rounds: 0,
            is_slow_again: timings
                .iter()
                .any(|timing| timing.metrics.get(Timing::SLOW_AGAIN) >= Some(&WILD_RATIO)),
            max_rss_kib: median(peaks),
            is_whole_process: samples.iter().zip(timings).all(is_whole_process),
            never_steady: unsettled * 2 > timings.len(),
            failed_requests: timings.iter().any(|timing| {
                timing.metrics.contains_key(Timing::REQUESTS_PER_S)
                    && timing.metrics.get(Timing::FAILED_REQUESTS) > Some(&0.0)
            }),
            metrics: names.filter_map(metric).collect(),
            outputs: timings
                .iter()
                .filter_map(|timing| timing.output.clone())
                .collect(),
        }
    }

    /// The output that it gave every time, if there is reason to think that it always would.
    pub fn settled_output(&self) -> Option<&String> {
        let only = self.outputs.first().filter(|_| self.outputs.len() == 1)?;
        (self.steady.len() > 1 || only.starts_with(Timing::RESULT)).then_some(only)
    }

    fn logs(&self, time: Time) -> Option<&[f64]> {
        match time {
            Time::Steady => Some(&self.steady),
            Time::Cold => self.cold.as_deref(),
        }
    }
}

impl CellResult {
    /// `retried` are the processes that failed and were run again. A cell that was left before its
    /// last round, and did not fail, has no result.
    pub fn of(
        samples: &[&Sample],
        retried: &[&Sample],
        run: &Run,
        measure: Measure,
    ) -> Option<Self> {
        let timings: Vec<&Timing> = samples
            .iter()
            .filter_map(|sample| sample.outcome.as_ref().ok())
            .collect();
        let outcome = match samples.iter().find_map(|sample| sample.failure()) {
            Some(failure) => Err(failure.clone()),
            None if timings.len() != run.rounds as usize => return None,
            None if measure.is_time() && has_coarse_clock(&timings) => {
                let message = "its times are a few ticks of a coarse clock; time more work";
                Err(Failure::new(Status::BelowResolution, message))
            }
            None => Ok(Values::of(samples, &timings, run)),
        };
        let mut failures = samples
            .iter()
            .chain(retried)
            .filter_map(|sample| sample.failure());
        let own_failure = failures.find(|failure| failure.status != Status::Interrupted);
        Some(Self {
            outcome,
            flake: own_failure.filter(|_| !timings.is_empty()).cloned(),
            method: samples.first()?.method,
        })
    }

    /// A cell that has the same value in each round, known to within `slack` in its logarithm.
    pub fn constant(log: f64, slack: f64, run: &Run) -> Self {
        let values = Values {
            steady: vec![log; run.rounds as usize],
            cold: None,
            slack,
            noise: Vec::new(),
            design: Design::of(run),
            wild_rounds: 0,
            is_slow_again: false,
            max_rss_kib: None,
            never_steady: false,
            is_uneven: false,
            is_whole_process: false,
            failed_requests: false,
            metrics: BTreeMap::new(),
            outputs: BTreeSet::new(),
        };
        Self {
            outcome: Ok(values),
            flake: None,
            method: Method::Sequential,
        }
    }

    /// The failure that takes its place if its answer is not the one that `reference` gave every time.
    /// Each process is checked as it ends, so this finds only what an earlier release has stored,
    /// and a run whose answer changed while it was interrupted.
    pub fn with_wrong_result(&self, reference: &Self) -> Option<Self> {
        let expected = reference.values()?.settled_output()?;
        let own = self.values()?.outputs.iter().find(|own| *own != expected)?;
        let message = match [own, expected].map(|text| text.strip_prefix(Timing::RESULT)) {
            [Some(own), Some(expected)] => {
                format!("its result is `{own}`, but the reference's is `{expected}`")
            }
            _ => "its output is not the reference's".to_owned(),
        };
        Some(Self {
            outcome: Err(Failure::new(Status::WrongOutput, message)),
            flake: None,
            method: self.method,
        })
    }

    /// The logarithm of its time over another cell's, by round.
    pub fn log_ratios(&self, other: &Self) -> Option<Vec<f64>> {
        let pairs = self.values()?.steady.iter().zip(&other.values()?.steady);
        Some(pairs.map(|(above, below)| above - below).collect())
    }

    /// Makes its intervals at least as wide as those of a control with these log ratios.
    pub fn set_noise(&mut self, noise: &[f64]) {
        if let Ok(values) = &mut self.outcome {
            values.noise = noise.to_vec();
        }
    }

    pub fn values(&self) -> Option<&Values> {
        self.outcome.as_ref().ok()
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.outcome.as_ref().err()
    }

    pub fn status(&self) -> Status {
        self.failure().map_or(Status::Ok, |failure| failure.status)
    }

    /// The geometric mean over the rounds, to twelve digits, as logarithms blur the last ones and a
    /// size must read as it is.
    pub fn ns(&self, time: Time) -> Option<f64> {
        Some(to_digits(mean(self.values()?.logs(time)?).exp(), 12))
    }

    /// Its time over that of another cell of the same run.
    pub fn over(&self, other: &Self) -> Option<Estimate> {
        mean_ratio(&[[self, other]], Time::Steady)
    }
}

/// Leaves out the wild rounds of the cells of one benchmark.
pub fn drop_wild_rounds(cells: Vec<&mut CellResult>) {
    let all = cells.into_iter().flat_map(|cell| &mut cell.outcome);
    let all: Vec<&mut Values> = all.collect();
    let excesses = wild::excesses(&all.iter().map(|one| &one.steady[..]).collect::<Vec<_>>());
    let all = all.into_iter().zip(excesses);
    for (values, excesses) in all.filter(|(values, _)| !values.is_slow_again) {
        values.wild_rounds = excesses.len();
        for (round, excess) in excesses {
            values.steady[round] -= excess;
        }
    }
}

/// Logarithms of times or of ratios, one for each round of a run.
#[derive(Debug, Clone)]
pub struct Rounds {
    logs: Vec<f64>,
    /// The same for the run's control on the same benchmarks, if the run has few rounds.
    noise: Vec<f64>,
    slack: f64,
    /// How many rounds were left out of each benchmark, on average.
    wild_rounds: f64,
    design: Design,
}

/// The control's ratio on the benchmarks of some cells, as far as it has them, round by round.
fn mean_noise(all: &[&Values]) -> Vec<f64> {
    let known = || {
        all.iter()
            .map(|one| &one.noise)
            .filter(|noise| !noise.is_empty())
    };
    let of_round =
        |round: usize| known().map(|noise| noise[round]).sum::<f64>() / known().count() as f64;
    (0..known().next().map_or(0, Vec::len))
        .map(of_round)
        .collect()
}

impl Rounds {
    /// The geometric mean of some cells of one run, round by round.
    pub fn mean<'c>(cells: impl Iterator<Item = &'c CellResult>) -> Option<Self> {
        let all: Vec<&Values> = cells.map(CellResult::values).collect::<Option<_>>()?;
        let count = all.len() as f64;
        let of_round = |round| all.iter().map(|one| one.steady[round]).sum::<f64>() / count;
        Some(Self {
            logs: (0..all.first()?.steady.len()).map(of_round).collect(),
            noise: mean_noise(&all),
            slack: all.iter().map(|one| one.slack).sum::<f64>() / count,
            wild_rounds: all.iter().map(|one| one.wild_rounds as f64).sum::<f64>() / count,
            design: all[0].design,
        })
    }

    /// These times over others of the same run.
    pub fn over(&self, other: &Self) -> Option<Estimate> {
        let pairs = self.logs.iter().zip(&other.logs);
        let ratios = Self {
            logs: pairs.map(|(above, below)| above - below).collect(),
            noise: self.noise.clone(),
            slack: self.slack + other.slack,
            wild_rounds: self.wild_rounds + other.wild_rounds,
            design: self.design,
        };
        ratios.estimate()
    }

    fn estimate(&self) -> Option<Estimate> {
        let floor = Estimate::of_rounds(&self.noise).map_or(0.0, |noise| noise.variance);
        let estimate = self.design.estimate(&self.logs)?;
        let mut estimate = estimate
            .less_rounds(self.wild_rounds)
            .with_slack(self.slack);
        estimate.variance = estimate.variance.max(floor);
        Some(estimate)
    }
}

/// The geometric mean of the ratios of pairs of one run's cells, taken round by round.
pub fn mean_ratio(pairs: &[[&CellResult; 2]], time: Time) -> Option<Estimate> {
    let first = pairs.first()?[0].values()?;
    let count = pairs.len() as f64;
    let mut sums = vec![0.0; first.steady.len()];
    let mut slack = 0.0;
    let mut wild_rounds = 0;
    let mut noisy = Vec::new();
    for [over, under] in pairs {
        let over = over.values()?;
        let under = under.values()?;
        for (round, (above, below)) in over.logs(time)?.iter().zip(under.logs(time)?).enumerate() {
            sums[round] += above - below;
        }
        // A cell over itself is exactly 1, however its times were rounded.
        if !std::ptr::eq(over, under) {
            slack += over.slack + under.slack;
            wild_rounds += over.wild_rounds + under.wild_rounds;
            noisy.extend((!over.noise.is_empty()).then_some(over));
        }
    }
    sums.iter_mut().for_each(|sum| *sum /= count);
    let ratios = Rounds {
        logs: sums,
        noise: mean_noise(&noisy),
        slack: slack / count,
        wild_rounds: wild_rounds as f64 / count,
        design: first.design,
    };
    ratios.estimate()
}

/// The cells that two configurations have for each of `names`.
pub fn pairs<'c>(
    over: &'c Cells,
    under: &'c Cells,
    names: &Names,
) -> Option<Vec<[&'c CellResult; 2]>> {
    names
        .iter()
        .map(|name| Some([&**over.get(*name)?, &**under.get(*name)?]))
        .collect()
}

/// One configuration's time over another's in the same run, as a geometric mean over `names`.
pub fn paired(over: &Cells, under: &Cells, names: &Names, time: Time) -> Option<Estimate> {
    mean_ratio(&pairs(over, under, names)?, time)
}

pub fn has_time(cells: &Cells, name: &str) -> bool {
    cells.get(name).is_some_and(|cell| cell.outcome.is_ok())
}

/// Those of `names` that have a time on every side.
pub fn passed_by_all<'n>(sides: &[&Cells], names: impl IntoIterator<Item = &'n str>) -> Names<'n> {
    names
        .into_iter()
        .filter(|name| sides.iter().all(|cells| has_time(cells, name)))
        .collect()
}
