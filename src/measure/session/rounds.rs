//! The rounds of a run: making each visit that is not stored yet, and storing it.

use std::collections::{BTreeMap, BTreeSet, HashMap, hash_map::Entry};

use anyhow::Result;

use super::{
    Session,
    visitor::{self, Appointment, Visitor},
};
use crate::{
    measure::{
        lanes::{self, Lane, MEMORY_SHARE},
        placement::{self, Retrial},
        plan::{BenchmarkPlan, Cell},
        pool::{Order, Process, ProcessPool},
        schedule::{History, generator, shuffled},
        visit::{Recorded, Visit},
    },
    model::{
        digest::Sha256,
        measure::Measure,
        record::{Caveat, Sample, Timing},
    },
    sys::{cores::Capacity, host::Ticks, pages, progress::Size},
};

/// The stored samples, by round and benchmark.
type StoredVisits = HashMap<(u32, String), Vec<Sample>>;

fn add_to_histories(histories: &mut [History], cells: &[Cell], samples: &[Sample]) {
    for (cell, history) in cells.iter().zip(histories) {
        let own = samples.iter().filter(|sample| cell.gave(sample));
        own.for_each(|sample| history.add(sample));
    }
}

impl Session<'_> {
    fn put_process(&self, Process { sample, command }: &Process, counts: bool) -> Result<()> {
        let (db, redactor) = (&self.context.db, &self.plan.redactor);
        let id = match self
            .command_ids
            .borrow_mut()
            .entry(Sha256::of_value(command))
        {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) => *unknown.insert(db.put_command(command, redactor)?),
        };
        db.put_sample(self.run.id, sample, Some((id, command)), !counts, redactor)
    }

    /// Commits a visit whole, since the two sides of a ratio must have been close in time. Gives
    /// the samples that count.
    fn store(&self, visit: Visit, replaces: Option<(u32, &str)>) -> Result<Vec<Sample>> {
        let db = &self.context.db;
        db.transaction(|| {
            if let Some((round, benchmark)) = replaces {
                db.supersede(self.run.id, round, benchmark)?;
            }
            for Recorded { process, counts } in &visit.processes {
                self.put_process(process, *counts)?;
            }
            Ok(())
        })?;
        let counted = visit.processes.into_iter().filter(|one| one.counts);
        Ok(counted.map(|one| one.process.sample).collect())
    }

    fn stored_samples(&self) -> Result<Vec<Sample>> {
        let db = &self.context.db;
        Ok(db.reading(|| db.run_data(self.run.clone()))?.samples)
    }

    fn typical_wall_ns(&self) -> Result<BTreeMap<String, f64>> {
        let (db, suite) = (&self.context.db, &self.series.suite);
        db.reading(|| db.typical_wall_ns(suite, self.settings.measure, &self.run.host))
    }

    fn store_caveats(&self, caveats: &[Caveat]) -> Result<()> {
        let db = &self.context.db;
        db.transaction(|| db.put_caveats(self.run.id, caveats))
    }

    /// The visits of a round that are not stored, in their order. A stored visit stands if it has a
    /// sample of every cell that is still worth running, and only adds to the `histories`.
    fn appointments(
        &self,
        round: u32,
        stored: &mut StoredVisits,
        histories: &mut [Vec<History>],
    ) -> Vec<Appointment<'_>> {
        let benchmarks: Vec<(&String, &BenchmarkPlan)> = self.plan.benchmarks.iter().collect();
        let mut random = generator(self.run.seed, round);
        let mut due = Vec::new();
        for index in shuffled(benchmarks.len(), &mut random) {
            let (name, benchmark) = benchmarks[index];
            let random = random.fork();
            let earlier = stored.remove(&(round, name.clone())).unwrap_or_default();
            let orders = visitor::orders(&benchmark.cells, &histories[index], round);
            let has_run = |order: &Order| earlier.iter().any(|sample| order.cell.gave(sample));
            if orders.iter().all(has_run) {
                add_to_histories(&mut histories[index], &benchmark.cells, &earlier);
            } else {
                due.push(Appointment {
                    index,
                    benchmark,
                    orders,
                    random,
                    replaces_stored: !earlier.is_empty(),
                });
            }
        }
        due
    }

    /// Makes each visit of the first `rounds` rounds that is not stored, and says if there was any.
    fn make_visits(&self, pool: &ProcessPool, rounds: u32, label: &str) -> Result<bool> {
        let capacity = &Capacity::now();
        let mut lanes = Vec::new();
        if self.run.jobs > 1 {
            for processors in lanes::divide(capacity, Some(self.run.jobs), usize::MAX) {
                let worker = pool.for_lane(&processors)?;
                lanes.push(Lane { processors, worker });
            }
        }
        let visitor = |jobs: usize| Visitor {
            plan: &self.plan,
            settings: self.settings,
            shared: &self.context.shared,
            series: self.series,
            max_kib: capacity.memory_kib / MEMORY_SHARE / jobs.max(1) as u64,
        };
        let (in_lanes, alone) = (visitor(lanes.len()), visitor(1));
        let mut stored = StoredVisits::new();
        for sample in self.stored_samples()? {
            let key = (sample.round, sample.benchmark.clone().unwrap_or_default());
            stored.entry(key).or_default().push(sample);
        }
        let benchmarks = self.plan.benchmarks.values();
        let mut histories: Vec<Vec<History>> = benchmarks
            .map(|benchmark| vec![History::default(); benchmark.cells.len()])
            .collect();
        let fixed_files: BTreeSet<_> = self
            .plan
            .cells()
            .flat_map(|cell| &cell.fixed_code)
            .collect();
        // A file that has gone shows when its process fails to start.
        fixed_files.iter().for_each(|path| _ = pages::flush(path));
        let label = match self.settings.measure {
            Measure::Time => label.to_owned(),
            other => format!("{label} ({other})"),
        };
        let steps_of = |visit: &Appointment| visit.benchmark.cells.len() as u64;
        let per_round = self.plan.cells().count() as u64;
        let mut progress = None;
        for round in 1..=rounds {
            let due = self.appointments(round, &mut stored, &mut histories);
            if due.is_empty() {
                continue;
            }
            let progress = progress.get_or_insert_with(|| {
                let steps = per_round * u64::from(rounds - round + 1);
                self.progress().task(&label, Size::Steps(steps))
            });
            progress.advance(per_round - due.iter().map(steps_of).sum::<u64>());
            fixed_files.iter().for_each(|path| _ = pages::renew(path));
            let mut take = |appointment: &Appointment, visit: Visit| {
                let cells = &appointment.benchmark.cells;
                let replaces = (round, cells[0].task.name());
                let samples = self.store(visit, appointment.replaces_stored.then_some(replaces))?;
                add_to_histories(&mut histories[appointment.index], cells, &samples);
                progress.advance(steps_of(appointment));
                Ok(())
            };
            let shares = |one: &Appointment| !lanes.is_empty() && one.benchmark.may_share_machine();
            let (mut sharing, others): (Vec<_>, Vec<_>) = due.into_iter().partition(shares);
            if sharing.len() > lanes.len() {
                let typical_ns = self.typical_wall_ns()?;
                lanes::longest_first(&mut sharing, |one| {
                    typical_ns.get(one.benchmark.cells[0].task.name()).copied()
                });
            }
            let visit = |pool: &ProcessPool, one: &Appointment| in_lanes.visit(pool, one);
            lanes::spread(&lanes, &sharing, visit, &mut take)?;
            for appointment in &others {
                take(appointment, alone.visit(pool, appointment)?)?;
            }
        }
        Ok(progress.is_some())
    }

    /// Measures whatever is missing of the first `rounds` rounds.
    pub(super) fn measure(&mut self, rounds: u32, label: &str) -> Result<()> {
        let db = &self.context.db;
        if rounds > self.run.rounds {
            self.run.rounds = rounds;
            self.run.finished_at = None;
            db.transaction(|| db.put_run(&mut self.run))?;
        }
        if self.run.finished_at.is_some() || self.plan.benchmarks.is_empty() {
            return Ok(());
        }
        for warning in self.warnings() {
            self.progress().warn(&warning);
        }
        let workspace = &self.context.supplier.workspace;
        let limits = placement::prepare(workspace, &mut self.plan, self.run.placements, rounds)?;
        self.store_caveats(&limits)?;
        let pool = ProcessPool::new(workspace, self.settings.copies, self.settings.timeout)?;
        let began = Ticks::now();
        self.measured |= self.make_visits(&pool, rounds, label)?;
        self.disturbance.add([began, Ticks::now()], pool.cpu_s());
        Ok(())
    }

    /// Stores a caveat for each cell whose speed depends on its placement.
    pub(super) fn examine_placements(&self) -> Result<()> {
        if self.run.finished_at.is_some() || !self.settings.measure.is_time() {
            return Ok(());
        }
        let workspace = &self.context.supplier.workspace;
        let _task = self
            .progress()
            .task("checking placements", Size::UsuallyBrief);
        let pool = ProcessPool::new(workspace, 1, self.settings.timeout)?;
        let samples = self.stored_samples()?;
        for (name, benchmark) in &self.plan.benchmarks {
            let is_own = |sample: &&Sample| sample.benchmark.as_ref() == Some(name);
            let own: Vec<&Sample> = samples.iter().filter(is_own).collect();
            for retrial in placement::retrials(&pool, benchmark, &own)? {
                let Retrial { cell, round, .. } = retrial;
                let db = &self.context.db;
                db.transaction(|| {
                    if let Some(ratio) = retrial.gap() {
                        db.put_caveats(self.run.id, &[placement::caveat(&self.plan, cell, ratio)])?;
                        let key = (cell.engine, cell.module, name.as_str(), round);
                        db.put_metric(self.run.id, key, Timing::SLOW_AGAIN, ratio)?;
                    }
                    let mut processes = retrial.processes.iter();
                    processes.try_for_each(|process| self.put_process(process, false))
                })?;
            }
        }
        Ok(())
    }
}
