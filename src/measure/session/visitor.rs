//! Making one visit, by the method of its benchmark. Several lanes may do so at once.

use anyhow::Result;

use crate::{
    measure::{
        context::Settings,
        phases,
        plan::{BenchmarkPlan, Cell, Plan},
        pool::{Order, ProcessPool},
        schedule::History,
        shared::SharedVisits,
        together, turns,
        visit::{self, Recorded, Visit},
    },
    model::record::{Method, Series},
};

/// A visit that is still to be made.
pub struct Appointment<'a> {
    /// Its benchmark's place in the plan.
    pub index: usize,
    pub benchmark: &'a BenchmarkPlan,
    /// An order for each cell that is still worth running.
    pub orders: Vec<Order<'a>>,
    pub random: fastrand::Rng,
    /// Whether an interrupted command has stored a part of it.
    pub replaces_stored: bool,
}

/// The orders of one round for the cells that are still worth running.
pub fn orders<'a>(cells: &'a [Cell], histories: &[History], round: u32) -> Vec<Order<'a>> {
    (cells.iter().zip(histories).enumerate())
        .filter(|(_, (_, history))| history.is_worth_running())
        .map(|(folder, (cell, history))| Order {
            cell,
            folder,
            round,
            warmup_ns: history.warmup_ns(cell.warmup_ms()),
        })
        .collect()
}

pub struct Visitor<'a> {
    pub plan: &'a Plan,
    pub series: &'a Series,
    pub settings: &'a Settings,
    pub shared: &'a SharedVisits,
    /// The memory that the processes of one group may take.
    pub max_kib: u64,
}

impl Visitor<'_> {
    pub fn visit(&self, pool: &ProcessPool, appointment: &Appointment) -> Result<Visit> {
        let Appointment {
            benchmark,
            orders,
            random,
            ..
        } = appointment;
        let make = || self.run_cells(pool, benchmark.method, orders.clone(), random.clone());
        let mut visit = self
            .shared
            .get_or_make(self.series, self.settings, orders, make)?;
        for Recorded { process, .. } in &mut visit.processes {
            let mut cells = benchmark.cells.iter();
            if let Some(cell) = cells.find(|cell| cell.gave(&process.sample)) {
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
        Visit::in_groups(&orders, |orders| match method {
            Method::Together => together::run_group(pool, orders, &mut random),
            _ if orders.iter().any(|order| order.cell.is_apart) => {
                visit::run_apart(pool, orders, &mut random)
            }
            _ => turns::run_group(pool, orders, self.max_kib, &mut random),
        })
    }
}
