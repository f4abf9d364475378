//! The search among any candidates, from the comparison of its ends to that of the pair it finds.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::trials::{Placing, Trials};
use crate::{
    analysis::{
        Caveat,
        comparison::Comparison,
        finding::{Difference, Finding},
        search::{self, Position},
        stats::Verdict,
    },
    commands::{executor::Executor, measures},
    engine::provision::ResolvedRuntime,
    measure::{
        context::{MeasureContext, Settings},
        planner::Planner,
    },
    model::record::{Failure, Kind, Purpose, Status},
    runtime::{recipe::Recipe, supplier::Supplier},
    suite::{module::Modules, workload::Workload},
};

const NOT_PLACED: &str = "cannot be placed";
pub const NOT_STARTED: &str = "cannot be had or started";

/// What to look for. `auto` is speed if the ends differ in it, and else an outcome.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
pub enum BisectTarget {
    Auto,
    Speed,
    Outcome,
}

/// Why a release cannot be judged. A release that is refused as unsupported is judged, as failing.
pub fn obstacle(supplier: &Supplier, release: &ResolvedRuntime) -> Result<Option<Failure>> {
    let failure = release.engine(supplier)?.err();
    Ok(failure.filter(|failure| failure.status != Status::Unsupported))
}

/// What there is to look for between the ends.
fn difference(whole: &Comparison, target: BisectTarget) -> Result<Difference> {
    let has_other_outcome = target != BisectTarget::Speed && !whole.changed_outcomes().is_empty();
    if target == BisectTarget::Outcome {
        return Ok(if has_other_outcome {
            Difference::Outcome
        } else {
            Difference::None
        });
    }
    Ok(match whole.change().verdict {
        Some(Verdict::Faster | Verdict::Smaller) => Difference::Faster,
        Some(Verdict::Slower | Verdict::Larger) => Difference::Slower,
        _ if has_other_outcome => Difference::Outcome,
        Some(Verdict::Inconclusive) => Difference::Inconclusive,
        Some(Verdict::Same) => Difference::None,
        None if whole.is_disturbed() => Difference::Inconclusive,
        None => bail!(
            "the ends cannot be compared in speed, as too few benchmarks ran on both; the view \
             `failures` says why, and --bench chooses others"
        ),
    })
}

/// Whether the two builds differ in what their sources add to the workload: they come from two
/// sources, or only one of them has a caveat that the manifest ties to a source.
fn is_step_of_source(supplier: &Supplier, pair: [&ResolvedRuntime; 2], step: &Comparison) -> bool {
    step.caveats.iter().any(|caveat| match caveat {
        Caveat::SourcesOfSides(_) => true,
        Caveat::Recipe(text) => {
            let says_it = |recipe: &Recipe| recipe.caveats.values().any(|one| one == text);
            let [before, after] =
                pair.map(|side| side.workload_recipe(supplier).as_ref().is_some_and(says_it));
            before != after && pair[0].request.runtime.has_caveat_of_source(text)
        }
        _ => false,
    })
}

/// The versions from one end of a search to the other, which it knows by their indices.
pub trait Candidates {
    /// How many there are, with the ends.
    fn count(&self) -> usize;

    fn name(&self, index: usize) -> String;

    /// The version at an index between the ends, ready to run, or why it cannot be.
    fn obtain(&self, index: usize) -> Result<Result<ResolvedRuntime, &'static str>>;

    /// Adds what more is known of the pair that was found.
    fn describe(&self, finding: &mut Finding, pair: [usize; 2]);
}

struct Bisection<'a> {
    trials: &'a Trials<'a>,
    candidates: &'a dyn Candidates,
    /// The ends, and each release that has been visited and starts.
    started: BTreeMap<usize, ResolvedRuntime>,
    /// The indices that were visited in vain, with the reason.
    skipped: BTreeMap<usize, &'static str>,
    /// The indices whose speeds count as before and after the change. They begin as the ends, and
    /// move inwards to any level that is found between them.
    start: usize,
    goal: usize,
}

impl Bisection<'_> {
    fn count(&self) -> usize {
        self.candidates.count()
    }

    /// `changed` holds the benchmarks whose outcome is looked for, or is none to look for speed.
    fn place(
        &mut self,
        index: usize,
        changed: Option<&BTreeMap<String, bool>>,
    ) -> Result<Position> {
        let supplier = self.trials.context.supplier;
        let middle = match self.candidates.obtain(index)? {
            Ok(middle) => middle,
            Err(reason) => {
                self.skipped.insert(index, reason);
                return Ok(Position::Unknown);
            }
        };
        let placing = match changed {
            Some(changed) => Placing::at(
                self.trials
                    .place_by_outcome([&self.started[&0], &middle], changed)?,
            ),
            None => self.trials.place_by_speed(
                [
                    &self.started[&self.start],
                    &middle,
                    &self.started[&self.goal],
                ],
                self.count(),
            )?,
        };
        let Placing {
            position,
            is_on_a_plateau,
        } = placing;
        let words = match position {
            Position::Before => "is before the change",
            Position::After => "is after the change",
            Position::Unknown => NOT_PLACED,
        };
        match position {
            Position::Before if is_on_a_plateau => self.start = index,
            Position::After if is_on_a_plateau => self.goal = index,
            _ => {}
        }
        supplier
            .workspace
            .progress
            .note(&format!("{} {words}", middle.identity.version));
        self.started.insert(index, middle);
        Ok(position)
    }

    /// Narrows the finding from the ends down to one step, and measures that step afresh.
    fn narrow(mut self, mut finding: Finding) -> Result<Finding> {
        let is_of_speed = finding.change != Difference::Outcome;
        let changed = (!is_of_speed).then(|| finding.whole.changed_outcomes());
        let (before, after) =
            search::narrow(self.count(), |index| self.place(index, changed.as_ref()))?;
        let pair = [before, after].map(|index| &self.started[&index]);
        // An outcome needs only the first end, which gives the right answers.
        let last = if is_of_speed { self.count() - 1 } else { after };
        let ends = [0, last].map(|index| &self.started[&index]);
        let (step, further) = self
            .trials
            .compare(pair, ends, is_of_speed, Purpose::Confirm)?;
        let unplaced = |index: usize| {
            let reason = self.skipped.get(&index).copied().unwrap_or(NOT_PLACED);
            (self.candidates.name(index), reason)
        };
        finding.is_step_of_source = is_step_of_source(self.trials.context.supplier, pair, &step);
        finding.step = Some(step);
        finding.further = if is_of_speed { further } else { Vec::new() };
        [finding.before, finding.after] = pair.map(|release| release.identity.clone());
        finding.between = (before + 1..after).map(unplaced).collect();
        self.candidates.describe(&mut finding, [before, after]);
        Ok(finding)
    }
}

pub fn search_among(
    context: &MeasureContext,
    workload: &Workload,
    built: &Modules,
    [first, last]: [ResolvedRuntime; 2],
    candidates: &dyn Candidates,
    target: BisectTarget,
    settings: &Settings,
) -> Result<Finding> {
    let supplier = context.supplier;
    let ends = [&first.request, &last.request];
    let (workload, built) =
        &measures::subject(Executor::real(context), workload, built, settings, &ends)?;
    let reference = (&first.identity, workload.feature_sets[0]);
    let trials = Trials {
        context,
        planner: Planner::new(supplier, workload, built, settings),
        series: workload
            .series(Kind::Bisect, built, Some(reference), 1)
            .measuring(settings.measure),
        settings,
    };
    let pair = [&first, &last];
    let (whole, _) = trials.compare(pair, pair, target != BisectTarget::Outcome, Purpose::Ends)?;
    let finding = Finding {
        change: difference(&whole, target)?,
        from: first.identity.clone(),
        to: last.identity.clone(),
        whole,
        before: first.identity.clone(),
        after: last.identity.clone(),
        step: None,
        between: Vec::new(),
        further: Vec::new(),
        is_step_of_source: false,
        link: None,
        commit: None,
    };
    if matches!(finding.change, Difference::None | Difference::Inconclusive) {
        return Ok(finding);
    }
    let goal = candidates.count() - 1;
    let search = Bisection {
        trials: &trials,
        candidates,
        started: [(0, first), (goal, last)].into(),
        skipped: BTreeMap::new(),
        start: 0,
        goal,
    };
    search.narrow(finding)
}
