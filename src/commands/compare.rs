//! `compare`: two configurations, side by side in one run.

use anyhow::{Context as _, Result, bail, ensure};

use crate::{
    analysis::{Reduced, comparison::Comparison, figures::Control},
    engine::provision::Entrant,
    measure::{
        experiment::build_ahead,
        lab::{Config, Lab, Settings},
        session::Session,
    },
    model::{
        feature::FeatureSet,
        record::{Identity, Kind, Run, Slot},
    },
    runtime::resolve::Want,
    suite::workload::Workload,
};

/// A runtime, or with none the native build; and a feature set, or with none the workload's.
pub type Side = (Option<Want>, Option<FeatureSet>);

pub struct Compared {
    pub sides: [(Identity, FeatureSet); 2],
    /// The version that each side stands in for, if it is a stand-in.
    pub stands_for: [Option<String>; 2],
    pub comparison: Comparison,
    pub control: Option<Control>,
    pub run: Run,
}

pub fn compare(
    lab: &Lab,
    workload: &mut Workload,
    sides: &[Side; 2],
    settings: &Settings,
) -> Result<Compared> {
    let context = lab.context;
    let natives = sides.iter().filter(|(want, _)| want.is_none()).count();
    ensure!(
        natives < 2,
        "both sides are native; make one of them a runtime"
    );
    ensure!(
        natives == 0 || workload.suite.has_native(),
        "{} has no native build; give one with --native",
        workload.suite.spec.name
    );
    let built = build_ahead(context, workload)?;
    let mut entrants = Vec::new();
    for (want, _) in sides {
        entrants.push(
            want.as_ref()
                .map(|want| Entrant::install(context, want))
                .transpose()?,
        );
    }
    for entrant in entrants.iter().flatten() {
        if let Err(failure) = entrant.engine(context)? {
            bail!("cannot compare {}: {failure}", entrant.identity.label());
        }
    }
    let wanted = |index: usize| {
        entrants[index]
            .as_ref()
            .and_then(|entrant| entrant.want.wanted())
    };
    let stands_for = [0, 1].map(|index| Some(entrants[index].as_ref()?.stands_for()?.to_owned()));
    if let [Some(a), Some(b)] = &entrants[..]
        && let Some(version) = stands_for.iter().flatten().next()
        && a.identity.label() == b.identity.label()
        && wanted(0) != wanted(1)
    {
        bail!(
            "{version} cannot be had, so both sides would be {}; choose another version or other --sources",
            a.identity.label()
        );
    }
    let config = |index: usize| {
        let feature_set = sides[index].1.unwrap_or(workload.feature_sets[0]);
        entrants[index]
            .as_ref()
            .map_or(Config::NATIVE, |entrant| Config::of(entrant, feature_set))
    };
    let configs = [config(0), config(1)];
    let (ids, sides) = (
        configs.map(|config| config.id()),
        configs.map(|config| (config.identity(), config.feature_set)),
    );
    let series = workload.series(Kind::Compare, &built, Some((&sides[0].0, sides[0].1)), 1);
    let mut plan = lab.plan(
        workload,
        &built,
        &workload.of_shard(settings.shard),
        &configs,
        false,
    )?;
    // Where both sides are the same engine on the same bytes, this slot is the second side.
    plan.repeat(ids[0], Slot::Control);

    let settings = Settings {
        again: true,
        ..settings.clone()
    };
    let mut session = Session::open(lab, &series, &plan, &settings, "")?;
    let overall = |pilot: &Reduced| pilot.compare(&series, ids)?.overall;
    let reduced = session.complete("measuring", |pilot, rounds, precision| {
        overall(pilot).map_or(rounds, |one| one.rounds_for(rounds, precision))
    })?;
    let run = session.finish(&[])?;
    let comparison = reduced
        .compare(&series, ids)
        .context("the run lacks one of its sides")?;
    Ok(Compared {
        sides,
        stands_for,
        comparison,
        control: reduced.control(&series).filter(|_| ids[0] != ids[1]),
        run,
    })
}
