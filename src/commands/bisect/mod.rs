//! `bisect`: the release at which a runtime's speed, or an outcome, changed.

mod trials;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail, ensure};

use self::trials::{Placing, Trials, verdict};
use crate::{
    analysis::{
        comparison::Comparison,
        finding::{Difference, Finding},
        search::{self, Position},
        stats::Verdict,
    },
    engine::provision::ResolvedRuntime,
    measure::{
        context::{MeasureContext, Settings},
        experiment::build_ahead,
        planner::Planner,
    },
    model::{
        pin::Release,
        record::{Failure, Kind, Purpose, Status},
    },
    runtime::{
        resolve::{Choice, RuntimeRequest},
        sources::listing::Listing,
        supplier::Supplier,
    },
    suite::workload::Workload,
};

const NOT_PLACED: &str = "cannot be placed";
const NOT_STARTED: &str = "cannot be had or started";

/// What to look for. `auto` is speed if the ends differ in it, and else an outcome.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
pub enum BisectTarget {
    Auto,
    Speed,
    Outcome,
}

/// Why a release cannot be judged. One that is refused as unsupported can be, as a failure.
fn obstacle(supplier: &Supplier, release: &ResolvedRuntime) -> Result<Option<Failure>> {
    let failure = release.engine(supplier)?.err();
    Ok(failure.filter(|failure| failure.status != Status::Unsupported))
}

fn install_end(
    supplier: &Supplier,
    request: &RuntimeRequest,
) -> Result<(ResolvedRuntime, Arc<Listing>)> {
    let Choice::Listed { listing, .. } = &request.choice else {
        bail!("the ends of a bisection are releases")
    };
    ensure!(
        request.exists(),
        "{} had no release by then; `wasmdig releases {0}` lists them",
        request.runtime.name()
    );
    let resolved = ResolvedRuntime::install(supplier, request)?;
    if let Some(reason) = obstacle(supplier, &resolved)? {
        bail!(
            "cannot bisect from or to {}: {reason}. Choose another end, or add --nearest",
            resolved.identity.label()
        );
    }
    Ok((resolved, listing.clone()))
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
    Ok(match verdict(whole) {
        Some(Verdict::Faster | Verdict::Smaller) => Difference::Faster,
        Some(Verdict::Slower | Verdict::Larger) => Difference::Slower,
        _ if has_other_outcome => Difference::Outcome,
        Some(Verdict::Inconclusive) => Difference::Inconclusive,
        Some(Verdict::Same) => Difference::None,
        None => bail!(
            "the ends cannot be compared in speed, as too few benchmarks ran on both; the view \
             `failures` says why, and --bench chooses others"
        ),
    })
}

/// A search among the releases from one end to the other, which it knows by their places.
struct Search<'a> {
    trials: &'a Trials<'a>,
    listing: &'a Arc<Listing>,
    /// The releases between the ends. The first of them is at place 1.
    between: Vec<&'a Release>,
    /// The ends, and each release that has been visited and starts.
    started: BTreeMap<usize, ResolvedRuntime>,
    /// The places that were visited in vain, with the reason.
    skipped: BTreeMap<usize, &'static str>,
    /// The places whose speeds count as before and after the change. They begin as the ends, and
    /// move inwards to any level that is found between them.
    start: usize,
    goal: usize,
}

impl Search<'_> {
    fn count(&self) -> usize {
        self.between.len() + 2
    }

    /// `changed` holds the benchmarks whose outcome is looked for, or is none to look for speed.
    fn place(
        &mut self,
        index: usize,
        changed: Option<&BTreeMap<String, bool>>,
    ) -> Result<Position> {
        let supplier = self.trials.context.supplier;
        let first = &self.started[&0];
        let RuntimeRequest { runtime, mode, .. } = &first.request;
        let request = RuntimeRequest::of_release(
            runtime,
            mode,
            self.listing,
            vec![self.between[index - 1].clone()],
        );
        let middle = ResolvedRuntime::install(supplier, &request)?;
        if obstacle(supplier, &middle)?.is_some() {
            self.skipped.insert(index, NOT_STARTED);
            return Ok(Position::Unknown);
        }
        let placing = match changed {
            Some(changed) => Placing::at(self.trials.place_by_outcome(&middle, changed)?),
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

    fn link(&self, finding: &Finding) -> Option<String> {
        let tag = |version: &str| {
            let mut releases = self.listing.releases.iter();
            Some(
                &releases
                    .find(|release| release.version.as_str() == version)?
                    .tag,
            )
        };
        let runtime = &self.started[&0].request.runtime;
        runtime.changes(tag(&finding.before.version)?, tag(&finding.after.version)?)
    }

    /// Narrows the finding from the ends down to one step, and measures that step afresh.
    fn narrow(mut self, mut finding: Finding) -> Result<Finding> {
        let is_of_speed = finding.change != Difference::Outcome;
        let changed = (!is_of_speed).then(|| finding.whole.changed_outcomes());
        let (before, after) =
            search::narrow(self.count(), |index| self.place(index, changed.as_ref()))?;
        let pair = [before, after].map(|index| &self.started[&index]);
        let ends = if is_of_speed {
            [0, self.count() - 1].map(|index| &self.started[&index])
        } else {
            pair
        };
        let (step, further) = self
            .trials
            .compare(pair, ends, is_of_speed, Purpose::Confirm)?;
        let unplaced = |index: usize| {
            let reason = self.skipped.get(&index).copied().unwrap_or(NOT_PLACED);
            (self.between[index - 1].version.to_string(), reason)
        };
        finding.step = Some(step);
        finding.further = further;
        [finding.before, finding.after] = pair.map(|release| release.identity.clone());
        finding.between = (before + 1..after).map(unplaced).collect();
        finding.link = self.link(&finding);
        Ok(finding)
    }
}

pub fn bisect(
    context: &MeasureContext,
    workload: &mut Workload,
    ends: [&RuntimeRequest; 2],
    target: BisectTarget,
    settings: &Settings,
) -> Result<Finding> {
    let supplier = context.supplier;
    let built = &build_ahead(supplier, workload)?;
    let (first, _) = install_end(supplier, ends[0])?;
    let (last, listing) = install_end(supplier, ends[1])?;
    let [low, high] = [&first, &last].map(|release| release.identity.ordered_version());
    ensure!(
        low < high,
        "--from is {low} and --to is {high}; --from must be the earlier version"
    );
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
        link: None,
    };
    if matches!(finding.change, Difference::None | Difference::Inconclusive) {
        return Ok(finding);
    }
    let is_between = |release: &&Release| low < release.version && release.version < high;
    let between: Vec<&Release> = listing.releases.iter().filter(is_between).collect();
    let goal = between.len() + 1;
    let search = Search {
        trials: &trials,
        listing: &listing,
        between,
        started: [(0, first), (goal, last)].into(),
        skipped: BTreeMap::new(),
        start: 0,
        goal,
    };
    search.narrow(finding)
}
