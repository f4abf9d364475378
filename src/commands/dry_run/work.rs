//! How many processes a run would start, by the rules that the run itself follows.

use std::collections::BTreeMap;

use crate::{
    commands::run::{
        neighbours::neighbours,
        resumable,
        stored::{CellSet, Stored},
    },
    measure::context::Settings,
    model::{
        feature::FeatureSet,
        record::{ConfigurationId, Dated, RunData, Slot},
    },
};

/// Why a configuration runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Wanted,
    Neighbour,
    Control,
}

/// What one configuration would run in one role.
pub struct Load {
    pub cells: CellSet,
    /// By benchmark.
    pub processes: BTreeMap<String, u32>,
}

pub struct Work<'a> {
    settings: &'a Settings,
    /// The native build or a runtime, with no benchmarks of its own.
    reference: Option<CellSet>,
    warmup_ms: &'a dyn Fn(&CellSet) -> u32,
    pub loads: BTreeMap<(Role, ConfigurationId), Load>,
}

/// How many rounds of a cell an unfinished run has still to make.
fn rounds_left(
    unfinished: &RunData,
    (engine, feature_set): ConfigurationId,
    benchmark: &str,
    slot: Slot,
    rounds: u32,
) -> u32 {
    let is_its = |set: FeatureSet, name: &str| set == feature_set && name == benchmark;
    let used = unfinished
        .modules
        .iter()
        .find(|used| is_its(used.feature_set, &used.benchmark));
    let module = used.map(|used| used.module);
    let of_benchmark = unfinished
        .samples
        .iter()
        .filter(|sample| sample.benchmark.as_deref() == Some(benchmark));
    let own: Vec<_> = of_benchmark
        .clone()
        .filter(|sample| (sample.engine, sample.module, sample.slot) == (engine, module, slot))
        .collect();
    let took_no_part = own.is_empty() && of_benchmark.into_iter().any(|sample| sample.round > 0);
    if took_no_part || own.iter().any(|sample| sample.outcome.is_err()) {
        return 0;
    }
    rounds.saturating_sub(own.len() as u32)
}

impl<'a> Work<'a> {
    pub fn new(
        settings: &'a Settings,
        reference: Option<CellSet>,
        warmup_ms: &'a dyn Fn(&CellSet) -> u32,
    ) -> Self {
        Self {
            settings,
            reference,
            warmup_ms,
            loads: BTreeMap::new(),
        }
    }

    fn add(&mut self, role: Role, cells: &CellSet, unfinished: Option<&RunData>) {
        let rounds = self.settings.rounds;
        let slots: &[Slot] = match role {
            Role::Control => &[Slot::Control],
            _ if self.settings.copies > 1 => &[Slot::Main, Slot::Copies],
            _ => &[Slot::Main],
        };
        let new = || Load {
            cells: cells.clone(),
            processes: BTreeMap::new(),
        };
        let load = self.loads.entry((role, cells.id())).or_insert_with(new);
        for name in &cells.benchmarks {
            let left = |slot: &Slot| {
                unfinished.map_or(rounds, |data| {
                    rounds_left(data, cells.id(), name, *slot, rounds)
                })
            };
            *load.processes.entry(name.clone()).or_default() += slots.iter().map(left).sum::<u32>();
        }
    }

    /// Adds one run, which is new unless it is `unfinished`.
    pub fn add_run(
        &mut self,
        wanted: &[CellSet],
        beside: &[CellSet],
        control: Option<&CellSet>,
        unfinished: Option<&RunData>,
    ) {
        let mut beside = beside.to_vec();
        if let Some(mut reference) = self.reference.clone() {
            beside.retain(|cells| cells.id() != reference.id());
            reference.benchmarks = wanted
                .iter()
                .flat_map(|cells| cells.benchmarks.clone())
                .collect();
            reference.remove(wanted);
            beside.push(reference);
        }
        wanted
            .iter()
            .for_each(|cells| self.add(Role::Wanted, cells, unfinished));
        beside
            .iter()
            .for_each(|cells| self.add(Role::Neighbour, cells, unfinished));
        if let Some(control) =
            control.or_else(|| wanted.iter().min_by_key(|cells| (self.warmup_ms)(cells)))
        {
            self.add(Role::Control, control, unfinished);
        }
    }

    /// Adds the rest of an unfinished run, if there is one, and then a run for what that leaves.
    pub fn add_missing(&mut self, mut missing: Vec<CellSet>, stored: &Stored, dates: &[Dated]) {
        let mut measured = stored.measured.clone();
        if let Some(unfinished) = stored.unfinished_with(&missing) {
            let (wanted, beside) = resumable(unfinished, &missing, stored);
            let control = wanted
                .iter()
                .find(|cells| Some(cells.id()) == unfinished.control());
            self.add_run(&wanted, &beside, control, Some(unfinished));
            missing.iter_mut().for_each(|cells| cells.remove(&wanted));
            missing.retain(|cells| !cells.benchmarks.is_empty());
            measured.extend(wanted);
        }
        self.add_run(
            &missing,
            &neighbours(&missing, &measured, dates),
            None,
            None,
        );
    }
}
