//! The measurements that a bisection makes, each a run of a few releases side by side.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use crate::{
    analysis::{
        Change, RunResults,
        comparison::Comparison,
        finding::Further,
        search::{self, MAX_LOOKS, Position},
        stats::Verdict,
    },
    engine::provision::ResolvedRuntime,
    measure::{
        context::{MeasureContext, Settings},
        plan::{Assignment, Configuration},
        planner::Planner,
        session::Session,
    },
    model::{
        names::some_of,
        record::{ConfigurationId, Purpose, Series, Sides, Slot},
    },
    suite::manifest::Benchmark,
};

/// Two rounds tell a benchmark that is broken from one that is flaky.
const OUTCOME_ROUNDS: u32 = 2;

pub struct Trials<'a> {
    pub context: &'a MeasureContext<'a>,
    pub planner: Planner<'a>,
    pub series: Series,
    pub settings: &'a Settings,
}

/// One run of a bisection.
struct Trial<'a> {
    releases: Vec<&'a ResolvedRuntime>,
    /// The release that also runs as the control.
    control: Option<&'a ResolvedRuntime>,
    benchmarks: Vec<&'a Benchmark>,
    rounds: u32,
    purpose: Purpose,
    /// The two releases that it compares, if it is a comparison.
    sides: Option<Sides>,
}

/// What the rounds so far say, and whether more could say something else.
struct Look<T> {
    answer: T,
    is_final: bool,
}

/// Where a release lies by its speed.
#[derive(Clone, Copy)]
pub struct Placing {
    pub position: Position,
    /// Whether it is clearly at neither end, so that the speed changed both before and after it.
    pub is_on_a_plateau: bool,
}

impl Placing {
    pub fn at(position: Position) -> Self {
        Self {
            position,
            is_on_a_plateau: false,
        }
    }
}

impl<'a> Trials<'a> {
    fn configuration<'r>(&self, release: &'r ResolvedRuntime) -> Configuration<'r> {
        Configuration::of(release, self.planner.workload.feature_sets[0])
    }

    fn id(&self, release: &ResolvedRuntime) -> ConfigurationId {
        self.configuration(release).id()
    }

    fn trial<'t>(&'t self, releases: &[&'t ResolvedRuntime], purpose: Purpose) -> Trial<'t> {
        let mut releases = releases.to_vec();
        releases.dedup_by_key(|release| release.identity.id());
        Trial {
            releases,
            control: None,
            benchmarks: self.planner.workload.benchmarks.iter().collect(),
            rounds: self.settings.rounds,
            purpose,
            sides: None,
        }
    }

    /// Runs a trial, doubling its rounds until `judge` is sure or the looks are used up.
    fn run<T>(&self, trial: Trial, judge: impl Fn(&RunResults) -> Look<T>) -> Result<T> {
        let configurations = trial
            .releases
            .iter()
            .map(|release| self.configuration(release));
        let assignments = configurations.map(|one| Assignment::new(one, &trial.benchmarks));
        let mut plan = self.planner.plan(assignments.collect())?;
        plan.sides = trial.sides;
        if let Some(control) = trial.control {
            plan.repeat(self.id(control), Slot::Control);
        }
        let settings = Settings {
            rounds: trial.rounds,
            purpose: Some(trial.purpose),
            ..self.settings.clone()
        };
        let versions: Vec<&str> = trial
            .releases
            .iter()
            .map(|one| one.identity.version.as_str())
            .collect();
        let label = format!("measuring {}", versions.join(", "));
        let mut session = Session::open(self.context, &self.series, plan, &settings)?;
        let mut looks = 0;
        loop {
            let look = judge(&session.look(trial.rounds << looks, &label)?);
            looks += 1;
            if look.is_final || looks == MAX_LOOKS {
                session.finish(&[])?;
                return Ok(look.answer);
            }
        }
    }

    fn comparison(&self, results: &RunResults, pair: [&ResolvedRuntime; 2]) -> Option<Comparison> {
        results.compare(&self.series, pair.map(|release| self.id(release)))
    }

    /// The change from one release to a later one, if there is one beyond doubt.
    fn further(&self, results: &RunResults, pair: [&ResolvedRuntime; 2]) -> Option<Further> {
        let [from, to] = pair.map(|release| release.identity.version.clone());
        let comparison = self.comparison(results, pair).filter(|_| from != to)?;
        let change = comparison.overall.filter(Change::is_clear)?;
        Some(Further {
            from,
            to,
            ratio: change.ratio(),
        })
    }

    /// Compares `pair`, adding rounds if it `needs_verdict` and has none. Also gives any change
    /// between the pair and the `ends`, which run beside it.
    pub fn compare(
        &self,
        pair: [&ResolvedRuntime; 2],
        ends: [&ResolvedRuntime; 2],
        needs_verdict: bool,
        purpose: Purpose,
    ) -> Result<(Comparison, Vec<Further>)> {
        let [before, after] = pair;
        let [first, last] = ends;
        let trial = Trial {
            control: Some(before),
            sides: Some(Sides::new(&[self.id(before), self.id(after)], None)),
            ..self.trial(&[first, before, after, last], purpose)
        };
        let (comparison, further) = self.run(trial, |results| {
            let comparison = self.comparison(results, pair);
            let is_open = comparison.as_ref().is_some_and(|one| {
                one.is_disturbed() || one.change().verdict == Some(Verdict::Inconclusive)
            });
            let further = [[first, before], [after, last]]
                .into_iter()
                .filter_map(|span| self.further(results, span));
            Look {
                answer: (comparison, further.collect()),
                is_final: !is_open || !needs_verdict,
            }
        })?;
        let comparison = comparison.context("the run lacks one of its sides")?;
        let interrupted = comparison.interrupted();
        ensure!(
            interrupted.is_empty(),
            "{} was interrupted again and again; run the same command again, and it resumes",
            some_of(&interrupted, 3)
        );
        Ok((comparison, further))
    }

    /// `count` is the number of releases in the search.
    pub fn place_by_speed(&self, releases: [&ResolvedRuntime; 3], count: usize) -> Result<Placing> {
        let ids = releases.map(|release| self.id(release));
        let alpha = search::alpha_per_look(count);
        self.run(self.trial(&releases, Purpose::Step), |results| {
            let Some(midpoint) = results.midpoint(&self.series, ids) else {
                return Look {
                    answer: Placing::at(Position::Unknown),
                    is_final: true,
                };
            };
            let is_on_a_plateau = midpoint.is_on_a_plateau(alpha);
            let position = match search::side(midpoint.offset, midpoint.gap, alpha) {
                // Of two equal steps, the first is looked for.
                Position::Unknown if is_on_a_plateau => Position::After,
                position => position,
            };
            Look {
                answer: Placing {
                    position,
                    is_on_a_plateau,
                },
                is_final: position != Position::Unknown,
            }
        })
    }

    /// A release is after the change as soon as any of the benchmarks has changed. `changed` says
    /// of each whether the `first` end runs it. That end runs too, as answers are checked against it.
    pub fn place_by_outcome(
        &self,
        [first, release]: [&ResolvedRuntime; 2],
        changed: &BTreeMap<String, bool>,
    ) -> Result<Position> {
        let names: Vec<String> = changed.keys().cloned().collect();
        let mut trial = Trial {
            rounds: OUTCOME_ROUNDS,
            ..self.trial(&[first, release], Purpose::Step)
        };
        trial
            .benchmarks
            .retain(|benchmark| changed.contains_key(&benchmark.name));
        self.run(trial, |results| {
            let answer = match results.works(self.id(release), &names) {
                None => Position::Unknown,
                Some(works) if works.iter().eq(changed.values()) => Position::Before,
                Some(_) => Position::After,
            };
            Look {
                answer,
                is_final: true,
            }
        })
    }
}
