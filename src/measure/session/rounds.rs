//! The rounds of a run: making each visit that is not stored yet, and storing it.

use std::collections::HashMap;

use anyhow::Result;

use super::Session;
use crate::{
    measure::{
        phases,
        plan::{BenchmarkPlan, Cell},
        pool::{Order, ProcessPool},
        schedule::{History, generator, shuffled},
        together, turns,
        visit::{self, Recorded, Visit},
    },
    model::{
        measure::Measure,
        record::{Method, Sample},
    },
    sys::progress::Size,
};

/// The processes that are alive at once may take this share of the machine's memory.
const MEMORY_SHARE: u64 = 4;

/// A visit that is still to be made, or one that is stored and only has to be recalled.
enum Step {
    Make { replaces_stored: bool },
    Recall(Vec<Sample>),
}

impl Step {
    /// A stored visit stands if it has a sample of every cell that is still worth running.
    fn after(stored: Vec<Sample>, cells: &[Cell], histories: &[History]) -> Self {
        let mut due = cells
            .iter()
            .zip(histories)
            .filter(|(_, history)| history.is_worth_running());
        if due.all(|(cell, _)| stored.iter().any(|sample| cell.gave(sample))) {
            Self::Recall(stored)
        } else {
            Self::Make {
                replaces_stored: !stored.is_empty(),
            }
        }
    }
}

impl Session<'_> {
    /// Runs the cells that are still worth running.
    fn visit(
        &self,
        pool: &ProcessPool,
        benchmark: &BenchmarkPlan,
        histories: &[History],
        round: u32,
        random: fastrand::Rng,
    ) -> Result<Visit> {
        let orders: Vec<Order> = (benchmark.cells.iter().zip(histories).enumerate())
            .filter(|(_, (_, history))| history.is_worth_running())
            .map(|(folder, (cell, history))| Order {
                cell,
                folder,
                round,
                warmup_ns: history.warmup_ns(cell.warmup_ms()),
            })
            .collect();
        let make = || self.run_cells(pool, benchmark.method, orders.clone(), random);
        let mut visit = self
            .context
            .shared
            .get_or_make(self.settings, &orders, make)?;
        for Recorded { process, .. } in &mut visit.processes {
            if let Some(cell) = benchmark
                .cells
                .iter()
                .find(|cell| cell.gave(&process.sample))
            {
                phases::read(self.settings.measure, cell, &mut process.sample);
            }
        }
        Ok(visit)
    }

    fn run_cells(
        &self,
        pool: &ProcessPool,
        method: Method,
        mut orders: Vec<Order>,
        mut random: fastrand::Rng,
    ) -> Result<Visit> {
        // The leader gives the answer that the others are held to, and anchors every group.
        let cells: Vec<&Cell> = orders.iter().map(|order| order.cell).collect();
        let Some(leader) = self.plan.leader(&cells, self.series.reference_id()) else {
            return Ok(Visit::default());
        };
        let follows = |order: &Order| !std::ptr::eq(order.cell, leader);
        if method == Method::Sequential {
            random.shuffle(&mut orders);
            if !pool.knows_answer(leader) {
                orders.sort_by_key(follows);
            }
            return Visit::sequential(pool, &orders);
        }
        // Rotating keeps a runtime's versions together, and moves the borders between groups.
        let shift = random.usize(..orders.len());
        orders.rotate_left(shift);
        orders.sort_by_key(|order| (order.cell.is_apart, follows(order)));
        let max_kib = (u64::from(self.context.host.memory_gib.max(1)) << 20) / MEMORY_SHARE;
        Visit::in_groups(&orders, |orders| match method {
            Method::Together => together::run_group(pool, orders, &mut random),
            _ if orders.iter().any(|order| order.cell.is_apart) => {
                visit::run_apart(pool, orders, &mut random)
            }
            _ => turns::run_group(pool, orders, max_kib, &mut random),
        })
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
                db.put_sample(
                    self.run.id,
                    &process.sample,
                    Some(&process.command),
                    !*counts,
                    &self.plan.redactor,
                )?;
            }
            Ok(())
        })?;
        let counted = visit.processes.into_iter().filter(|one| one.counts);
        Ok(counted.map(|one| one.process.sample).collect())
    }

    /// The stored samples, by round and benchmark.
    fn stored_visits(&self) -> Result<HashMap<(u32, String), Vec<Sample>>> {
        let db = &self.context.db;
        let mut visits: HashMap<_, Vec<Sample>> = HashMap::new();
        for sample in db.reading(|| db.run_data(self.run.clone()))?.samples {
            let key = (sample.round, sample.benchmark.clone().unwrap_or_default());
            visits.entry(key).or_default().push(sample);
        }
        Ok(visits)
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
        let pool = ProcessPool::new(workspace, self.settings.copies, self.settings.timeout)?;
        let mut stored = self.stored_visits()?;
        let benchmarks: Vec<(&String, &BenchmarkPlan)> = self.plan.benchmarks.iter().collect();
        let mut histories: Vec<Vec<History>> = benchmarks
            .iter()
            .map(|(_, benchmark)| vec![History::default(); benchmark.cells.len()])
            .collect();
        let mut steps_left = self.plan.cells().count() as u64 * u64::from(rounds);
        let mut progress = None;
        let label = match self.settings.measure {
            Measure::Time => label.to_owned(),
            other => format!("{label} ({other})"),
        };
        for round in 1..=rounds {
            let mut random = generator(self.run.seed, round);
            for index in shuffled(benchmarks.len(), &mut random) {
                let (name, benchmark) = benchmarks[index];
                let histories = &mut histories[index];
                let steps = benchmark.cells.len() as u64;
                let random = random.fork();
                let earlier = stored.remove(&(round, name.clone())).unwrap_or_default();
                let samples = match Step::after(earlier, &benchmark.cells, histories) {
                    Step::Recall(samples) => samples,
                    Step::Make { replaces_stored } => {
                        progress.get_or_insert_with(|| {
                            workspace.progress.task(&label, Size::Steps(steps_left))
                        });
                        let visit = self.visit(&pool, benchmark, histories, round, random)?;
                        self.measured = true;
                        self.store(visit, replaces_stored.then_some((round, name)))?
                    }
                };
                for (cell, history) in benchmark.cells.iter().zip(histories) {
                    samples
                        .iter()
                        .filter(|sample| cell.gave(sample))
                        .for_each(|sample| history.add(sample));
                }
                steps_left -= steps;
                progress.iter().for_each(|progress| progress.advance(steps));
            }
        }
        self.cpu_s += pool.cpu_s();
        Ok(())
    }
}
