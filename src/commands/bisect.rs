//! `bisect`: the release at which a runtime's speed, or an outcome, changed.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    analysis::{
        RunResults,
        comparison::{Comparison, Difference, Finding},
        search,
        search::{MAX_LOOKS, Position},
        stats::{ALPHA, Verdict},
    },
    engine::provision::ResolvedRuntime,
    measure::{
        context::{Configuration, MeasureContext, Settings},
        experiment::build_ahead,
        session::Session,
    },
    model::{
        pin::Release,
        record::{Kind, Series, Slot, Status},
    },
    runtime::{
        resolve::{Choice, RuntimeRequest},
        sources::listing::Listing,
    },
    suite::{manifest::Benchmark, module::Modules, workload::Workload},
};

/// Two rounds tell a benchmark that is broken from one that is flaky.
const OUTCOME_ROUNDS: u32 = 2;

/// What to look for. `auto` is speed if the ends differ in it, and else an outcome.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, clap::ValueEnum)]
pub enum BisectTarget {
    Auto,
    Speed,
    Outcome,
}

struct Search<'a> {
    context: &'a MeasureContext<'a>,
    workload: &'a Workload,
    built: &'a Modules,
    series: Series,
    settings: &'a Settings,
}

impl Search<'_> {
    fn config<'e>(&self, resolved: &'e ResolvedRuntime) -> Configuration<'e> {
        Configuration::of(resolved, self.workload.feature_sets[0])
    }

    /// Measures `resolved_runtimes` side by side, doubling the rounds until `judge` is sure or the looks are used up.
    fn visit<T>(
        &self,
        resolved_runtimes: &[&ResolvedRuntime],
        only: Option<&[String]>,
        purpose: &str,
        judge: impl Fn(&RunResults) -> (T, bool),
    ) -> Result<T> {
        let configs: Vec<Configuration> = resolved_runtimes
            .iter()
            .map(|resolved| self.config(resolved))
            .collect();
        let wanted =
            |benchmark: &&Benchmark| only.is_none_or(|names| names.contains(&benchmark.name));
        let benchmarks: Vec<&Benchmark> = self.workload.benchmarks.iter().filter(wanted).collect();
        let mut plan =
            self.context
                .plan(self.workload, self.built, &benchmarks, &configs, false)?;
        if configs.len() == 2 {
            plan.repeat(configs[0].id(), Slot::Control);
        }
        let settings = Settings {
            rounds: if only.is_some() {
                OUTCOME_ROUNDS
            } else {
                self.settings.rounds
            },
            ..self.settings.clone()
        };
        let versions: Vec<&str> = resolved_runtimes
            .iter()
            .map(|resolved| resolved.identity.version.as_str())
            .collect();
        let (mut session, mut look) = (
            Session::open(self.context, &self.series, &plan, &settings, purpose)?,
            0,
        );
        loop {
            let (answer, sure) = judge(&session.look(
                settings.rounds << look,
                &format!("measuring {}", versions.join(", ")),
            )?);
            look += 1;
            if sure || look == MAX_LOOKS {
                return session.finish(&[]).map(|_| answer);
            }
        }
    }

    /// Two releases, with as many looks as it takes to get a verdict, unless their outcomes settle it.
    fn pair(
        &self,
        pair: [&ResolvedRuntime; 2],
        target: BisectTarget,
        purpose: &str,
    ) -> Result<Comparison> {
        let ids = pair.map(|resolved| self.config(resolved).id());
        let comparison = self.visit(&pair, None, purpose, |results| {
            let comparison = results.compare(&self.series, ids);
            let open = comparison
                .as_ref()
                .is_some_and(|one| verdict(one) == Some(Verdict::Inconclusive));
            (comparison, !open || target == BisectTarget::Outcome)
        })?;
        comparison.context("the run lacks one of its sides")
    }

    fn side_by_speed(
        &self,
        [first, middle, last]: [&ResolvedRuntime; 3],
        count: usize,
    ) -> Result<Position> {
        let ids = [first, middle, last].map(|resolved| self.config(resolved).id());
        self.visit(
            &[first, middle, last],
            None,
            "step",
            |results| match results.offset(&self.series, ids) {
                None => (Position::Unknown, true),
                Some((offset, gap)) => {
                    let side = search::side(offset, gap, search::alpha_per_look(count));
                    (side, side != Position::Unknown)
                }
            },
        )
    }

    /// A release is after the change as soon as any of the benchmarks has changed.
    fn side_by_outcome(
        &self,
        middle: &ResolvedRuntime,
        changed: &BTreeMap<String, bool>,
    ) -> Result<Position> {
        let names: Vec<String> = changed.keys().cloned().collect();
        self.visit(&[middle], Some(&names), "step", |results| {
            match results.works(self.config(middle).id(), &names) {
                None => (Position::Unknown, true),
                Some(works) if works.iter().eq(changed.values()) => (Position::Before, true),
                Some(_) => (Position::After, true),
            }
        })
    }
}

/// The looks share one error rate.
fn verdict(comparison: &Comparison) -> Option<Verdict> {
    comparison
        .overall
        .map(|overall| overall.verdict(ALPHA / f64::from(MAX_LOOKS)))
}

/// Whether it can be judged: one that is refused as unsupported can, as a failure.
fn unusable(context: &MeasureContext, resolved: &ResolvedRuntime) -> Result<Option<String>> {
    Ok(resolved
        .engine(context.supplier)?
        .err()
        .filter(|failure| failure.status != Status::Unsupported)
        .map(|failure| failure.to_string()))
}

fn end(
    context: &MeasureContext,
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
    let resolved = ResolvedRuntime::install(context.supplier, request)?;
    if let Some(reason) = unusable(context, &resolved)? {
        bail!(
            "cannot bisect from or to {}: {reason}. Choose another end, or add --nearest",
            resolved.identity.label()
        );
    }
    Ok((resolved, listing.clone()))
}

pub fn bisect(
    context: &MeasureContext,
    workload: &mut Workload,
    ends: [&RuntimeRequest; 2],
    target: BisectTarget,
    settings: &Settings,
) -> Result<Finding> {
    let (supplier, runtime) = (context.supplier, &ends[0].runtime);
    let built = build_ahead(supplier, workload)?;
    let ((first, _), (last, listing)) = (end(context, ends[0])?, end(context, ends[1])?);
    let [low, high] = [&first, &last].map(|resolved| resolved.identity.ordered_version());
    ensure!(
        low < high,
        "--from is {low} and --to is {high}; --from must be the earlier version"
    );
    let between: Vec<&Release> = listing
        .releases
        .iter()
        .filter(|release| low < release.version && release.version < high)
        .collect();
    let series = workload.series(
        Kind::Bisect,
        &built,
        Some((&first.identity, workload.feature_sets[0])),
        1,
    );
    let search = Search {
        context,
        workload,
        built: &built,
        series,
        settings,
    };

    let whole = search.pair([&first, &last], target, "ends")?;
    let changed = whole.changed_outcomes();
    let change = match verdict(&whole) {
        Some(Verdict::Faster) if target != BisectTarget::Outcome => Difference::Faster,
        Some(Verdict::Slower) if target != BisectTarget::Outcome => Difference::Slower,
        _ if target != BisectTarget::Speed && !changed.is_empty() => Difference::Outcome,
        None if target != BisectTarget::Outcome => bail!(
            "the ends cannot be compared in speed, as too few benchmarks ran on both; the view `failures` says why, and --bench chooses others"
        ),
        Some(Verdict::Inconclusive) if target != BisectTarget::Outcome => Difference::Inconclusive,
        _ => Difference::None,
    };
    let (from, to) = (first.identity.clone(), last.identity.clone());
    let mut finding = Finding {
        change,
        before: from.clone(),
        after: to.clone(),
        from,
        to,
        whole,
        step: None,
        between: Vec::new(),
        link: None,
    };
    if matches!(change, Difference::None | Difference::Inconclusive) {
        return Ok(finding);
    }

    let count = between.len() + 2;
    let (mut visited, mut skipped) = (BTreeMap::new(), BTreeMap::new());
    let (before, after) = search::narrow(count, |index| -> Result<Position> {
        let request = RuntimeRequest::of_release(
            runtime,
            &ends[0].mode,
            &listing,
            vec![between[index - 1].clone()],
        );
        let middle = ResolvedRuntime::install(supplier, &request)?;
        if unusable(context, &middle)?.is_some() {
            skipped.insert(index, "cannot be had or started");
            return Ok(Position::Unknown);
        }
        let side = match change {
            Difference::Outcome => search.side_by_outcome(&middle, &changed)?,
            _ => search.side_by_speed([&first, &middle, &last], count)?,
        };
        let place = match side {
            Position::Before => "is before the change",
            Position::After => "is after the change",
            Position::Unknown => "cannot be placed",
        };
        supplier
            .workspace
            .progress
            .note(&format!("{} {place}", middle.identity.version));
        visited.insert(index, middle);
        Ok(side)
    })?;
    let pair = [
        visited.get(&before).unwrap_or(&first),
        visited.get(&after).unwrap_or(&last),
    ];
    let by = if change == Difference::Outcome {
        BisectTarget::Outcome
    } else {
        BisectTarget::Speed
    };
    finding.step = Some(search.pair(pair, by, "confirm")?);
    [finding.before, finding.after] = pair.map(|resolved| resolved.identity.clone());
    let why = |index| skipped.get(&index).copied().unwrap_or("cannot be placed");
    finding.between = (before + 1..after)
        .map(|index| (between[index - 1].version.to_string(), why(index)))
        .collect();
    let tag = |version: &str| {
        listing
            .releases
            .iter()
            .find(|release| release.version.as_str() == version)
            .map(|release| &release.tag)
    };
    finding.link = tag(&finding.before.version)
        .zip(tag(&finding.after.version))
        .and_then(|(from, to)| runtime.changes(from, to));
    Ok(finding)
}
