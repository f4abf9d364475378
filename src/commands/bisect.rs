//! `bisect`: the release at which a runtime's speed, or an outcome, changed.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context as _, Result, bail, ensure};

use crate::{
    analysis::{
        Reduced,
        comparison::{Comparison, Difference, Finding},
        search,
        search::{LOOKS, Side},
        stats::{ALPHA, Verdict},
    },
    engine::provision::Entrant,
    measure::{
        experiment::build_ahead,
        lab::{Config, Lab, Settings},
        session::Session,
    },
    model::{
        names::named_enum,
        pin::Release,
        record::{Kind, Series, Slot, Status},
    },
    runtime::{
        resolve::{Choice, Want},
        sources::listing::Listing,
    },
    suite::{manifest::Benchmark, module::Modules, workload::Workload},
};

/// Two rounds tell a benchmark that is broken from one that is flaky.
const OUTCOME_ROUNDS: u32 = 2;

named_enum! {
    /// What to look for. `auto` is speed if the ends differ in it, and else an outcome.
    Quarry, "kind of change" { Auto = "auto", Speed = "speed", Outcome = "outcome" }
}

struct Search<'a> {
    lab: &'a Lab<'a>,
    workload: &'a Workload,
    built: &'a Modules,
    series: Series,
    settings: &'a Settings,
}

impl Search<'_> {
    fn config<'e>(&self, entrant: &'e Entrant) -> Config<'e> {
        Config::of(entrant, self.workload.feature_sets[0])
    }

    /// Measures `entrants` side by side, doubling the rounds until `judge` is sure or the looks are used up.
    fn visit<T>(
        &self,
        entrants: &[&Entrant],
        only: Option<&[String]>,
        purpose: &str,
        judge: impl Fn(&Reduced) -> (T, bool),
    ) -> Result<T> {
        let configs: Vec<Config> = entrants
            .iter()
            .map(|entrant| self.config(entrant))
            .collect();
        let wanted =
            |benchmark: &&Benchmark| only.is_none_or(|names| names.contains(&benchmark.name));
        let benchmarks: Vec<&Benchmark> = self.workload.benchmarks.iter().filter(wanted).collect();
        let mut plan = self
            .lab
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
        let versions: Vec<&str> = entrants
            .iter()
            .map(|entrant| entrant.identity.version.as_str())
            .collect();
        let (mut session, mut look) = (
            Session::open(self.lab, &self.series, &plan, &settings, purpose)?,
            0,
        );
        loop {
            let (answer, sure) = judge(&session.look(
                settings.rounds << look,
                &format!("measuring {}", versions.join(", ")),
            )?);
            look += 1;
            if sure || look == LOOKS {
                return session.finish(&[]).map(|_| answer);
            }
        }
    }

    /// Two releases, with as many looks as it takes to get a verdict, unless their outcomes settle it.
    fn pair(&self, pair: [&Entrant; 2], quarry: Quarry, purpose: &str) -> Result<Comparison> {
        let ids = pair.map(|entrant| self.config(entrant).id());
        let comparison = self.visit(&pair, None, purpose, |reduced| {
            let comparison = reduced.compare(&self.series, ids);
            let open = comparison
                .as_ref()
                .is_some_and(|one| verdict(one) == Some(Verdict::Inconclusive));
            (comparison, !open || quarry == Quarry::Outcome)
        })?;
        comparison.context("the run lacks one of its sides")
    }

    fn side_by_speed(&self, [first, middle, last]: [&Entrant; 3], count: usize) -> Result<Side> {
        let ids = [first, middle, last].map(|entrant| self.config(entrant).id());
        self.visit(
            &[first, middle, last],
            None,
            "step",
            |reduced| match reduced.offset(&self.series, ids) {
                None => (Side::Unknown, true),
                Some((offset, gap)) => {
                    let side = search::side(offset, gap, search::alpha_per_look(count));
                    (side, side != Side::Unknown)
                }
            },
        )
    }

    /// A release is after the change as soon as any of the benchmarks has changed.
    fn side_by_outcome(&self, middle: &Entrant, changed: &BTreeMap<String, bool>) -> Result<Side> {
        let names: Vec<String> = changed.keys().cloned().collect();
        self.visit(&[middle], Some(&names), "step", |reduced| {
            match reduced.works(self.config(middle).id(), &names) {
                None => (Side::Unknown, true),
                Some(works) if works.iter().eq(changed.values()) => (Side::Before, true),
                Some(_) => (Side::After, true),
            }
        })
    }
}

/// The looks share one error rate.
fn verdict(comparison: &Comparison) -> Option<Verdict> {
    comparison
        .overall
        .map(|overall| overall.verdict(ALPHA / f64::from(LOOKS)))
}

/// Whether it can be judged: one that is refused as unsupported can, as a failure.
fn unusable(lab: &Lab, entrant: &Entrant) -> Result<Option<String>> {
    Ok(entrant
        .engine(lab.context)?
        .err()
        .filter(|failure| failure.status != Status::Unsupported)
        .map(|failure| failure.to_string()))
}

fn end(lab: &Lab, want: &Want) -> Result<(Entrant, Arc<Listing>)> {
    let Choice::Listed { listing, .. } = &want.choice else {
        bail!("the ends of a bisection are releases")
    };
    ensure!(
        want.exists(),
        "{} had no release by then; `wasmdig releases {0}` lists them",
        want.runtime.name()
    );
    let entrant = Entrant::install(lab.context, want)?;
    if let Some(reason) = unusable(lab, &entrant)? {
        bail!(
            "cannot bisect from or to {}: {reason}. Choose another end, or add --nearest",
            entrant.identity.label()
        );
    }
    Ok((entrant, listing.clone()))
}

pub fn bisect(
    lab: &Lab,
    workload: &mut Workload,
    ends: [&Want; 2],
    quarry: Quarry,
    settings: &Settings,
) -> Result<Finding> {
    let (context, runtime) = (lab.context, &ends[0].runtime);
    let built = build_ahead(context, workload)?;
    let ((first, _), (last, listing)) = (end(lab, ends[0])?, end(lab, ends[1])?);
    let [low, high] = [&first, &last].map(|entrant| entrant.identity.ordered_version());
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
        lab,
        workload,
        built: &built,
        series,
        settings,
    };

    let whole = search.pair([&first, &last], quarry, "ends")?;
    let changed = whole.changed_outcomes();
    let change = match verdict(&whole) {
        Some(Verdict::Faster) if quarry != Quarry::Outcome => Difference::Faster,
        Some(Verdict::Slower) if quarry != Quarry::Outcome => Difference::Slower,
        _ if quarry != Quarry::Speed && !changed.is_empty() => Difference::Outcome,
        None if quarry != Quarry::Outcome => bail!(
            "the ends cannot be compared in speed, as too few benchmarks ran on both; the view `failures` says why, and --bench chooses others"
        ),
        Some(Verdict::Inconclusive) if quarry != Quarry::Outcome => Difference::Inconclusive,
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
    let (before, after) = search::narrow(count, |index| -> Result<Side> {
        let want = Want::of_release(
            runtime,
            &ends[0].mode,
            &listing,
            vec![between[index - 1].clone()],
        );
        let middle = Entrant::install(context, &want)?;
        if unusable(lab, &middle)?.is_some() {
            skipped.insert(index, "cannot be had or started");
            return Ok(Side::Unknown);
        }
        let side = match change {
            Difference::Outcome => search.side_by_outcome(&middle, &changed)?,
            _ => search.side_by_speed([&first, &middle, &last], count)?,
        };
        let place = match side {
            Side::Before => "is before the change",
            Side::After => "is after the change",
            Side::Unknown => "cannot be placed",
        };
        context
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
        Quarry::Outcome
    } else {
        Quarry::Speed
    };
    finding.step = Some(search.pair(pair, by, "confirm")?);
    [finding.before, finding.after] = pair.map(|entrant| entrant.identity.clone());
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
