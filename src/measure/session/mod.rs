//! One run: begun or taken up again, measured round by round, and finished.

pub mod due;
mod rounds;
mod visitor;

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
};

use anyhow::Result;
use jiff::Timestamp;

use super::{
    context::{MeasureContext, Settings},
    lanes, placement,
    plan::{BenchmarkPlan, Cell, Plan},
};
use crate::{
    analysis::{
        RunResults,
        stats::{self, Estimate, MAX_ROUNDS},
    },
    model::{
        digest::Sha256,
        measure::Measure,
        names::Named,
        record::{Dated, Kind, Method, Run, RunData, Sample, Series, Status},
    },
    sys::{cores::Capacity, host::Disturbance, progress::Progress},
};

pub struct Session<'a> {
    context: &'a MeasureContext<'a>,
    series: &'a Series,
    plan: Plan,
    settings: &'a Settings,
    run: Run,
    /// Whether this command has started a process for it.
    pub measured: bool,
    /// How many rounds this command has seen to be whole.
    whole_rounds: u32,
    disturbance: Disturbance,
    /// The stored id of each command by its digest, as redacting one takes long and they repeat.
    command_ids: RefCell<HashMap<Sha256, i64>>,
}

/// A digest of all that a run sets out to measure.
fn plan_digest(host: &str, series: &Series, plan: &Plan, settings: &Settings) -> String {
    let Settings {
        rounds,
        precision,
        timeout,
        seed,
        shard,
        snapshot,
        purpose,
        placements,
        jobs,
        ..
    } = settings;
    let participants: Vec<_> = plan.participants.iter().map(|one| one.id()).collect();
    let cell_key = |cell: &Cell| {
        (
            cell.task.name().to_owned(),
            cell.engine,
            cell.module,
            cell.slot,
        )
    };
    let cells: Vec<_> = plan.cells().map(cell_key).collect();
    let how = (
        rounds,
        precision,
        timeout,
        seed,
        shard,
        snapshot,
        plan.method(),
        purpose.map_or("", Into::into),
        placements,
        jobs,
    );
    Sha256::of_value(&(series.id(), host, participants, cells, how))
        .short()
        .to_owned()
}

/// Keeps the cells that can be added to what a run has stored: those of its own participants and
/// modules that have run in each benchmark that it has visited.
fn fit_to_stored(plan: &mut Plan, stored: &RunData) {
    for (name, benchmark) in &mut plan.benchmarks {
        let samples: Vec<&Sample> = stored
            .samples
            .iter()
            .filter(|sample| sample.benchmark.as_ref() == Some(name))
            .collect();
        let visited = samples.iter().find(|sample| sample.round > 0);
        let is_known = |cell: &Cell| {
            let mut modules = stored.modules.iter();
            modules.any(|used| (&used.benchmark, used.module) == (name, cell.module))
        };
        benchmark.cells.retain(
            |cell| match samples.iter().find(|sample| cell.gave(sample)) {
                Some(first) => first.round > 0,
                None => visited.is_none() && is_known(cell),
            },
        );
    }
    plan.benchmarks
        .retain(|_, benchmark| !benchmark.cells.is_empty());
}

fn rounds_to_begin(plan: &Plan, settings: &Settings) -> u32 {
    settings.rounds_for(plan.method() == Method::Turns.name())
}

/// How many benchmarks a run visits at once. A runtime's memory depends on the cores that it sees.
fn jobs(plan: &Plan, settings: &Settings) -> u32 {
    let shares = |one: &&BenchmarkPlan| {
        one.may_share_machine() && !settings.measures.contains(&Measure::Memory)
    };
    let visits = plan.benchmarks.values().filter(shares).count();
    lanes::divide(&Capacity::now(), settings.jobs, visits)
        .len()
        .max(1) as u32
}

/// A resumed run keeps every round that it has begun, even if fewer are asked for now.
fn rounds_to_resume(stored: &RunData, settings: &Settings) -> u32 {
    let asked = settings.rounds_for(stored.run.method == Method::Turns.name());
    let begun = stored.samples.iter().map(|sample| sample.round);
    begun.fold(asked, u32::max)
}

impl<'a> Session<'a> {
    fn of(
        context: &'a MeasureContext<'a>,
        series: &'a Series,
        plan: Plan,
        settings: &'a Settings,
        run: Run,
    ) -> Self {
        Self {
            context,
            series,
            plan,
            settings,
            run,
            measured: false,
            whole_rounds: 0,
            disturbance: Disturbance::default(),
            command_ids: RefCell::default(),
        }
    }

    fn progress(&self) -> &'a dyn Progress {
        &*self.context.supplier.workspace.progress
    }

    /// The latest run of exactly this plan, or else a new one. A finished run is taken only if
    /// `settings.again` is unset, and no run is taken in which bad luck has cost a cell.
    pub fn open(
        context: &'a MeasureContext<'a>,
        series: &'a Series,
        plan: Plan,
        settings: &'a Settings,
    ) -> Result<Self> {
        let db = &context.db;
        let digest = plan_digest(&context.host.host, series, &plan, settings);
        let mut runs = db.reading(|| db.runs(&series.id()))?;
        runs.retain(|run| run.plan == digest && run.compared() == plan.sides);
        if let Some(run) = runs
            .pop()
            .filter(|run| run.finished_at.is_none() || !settings.again)
        {
            let RunData { run, samples, .. } = db.reading(|| db.run_data(run))?;
            let mut failures = samples.iter().filter_map(Sample::failure);
            if !failures.any(|failure| failure.status == Status::Interrupted) {
                let session = Self::of(context, series, plan, settings, run);
                session.note_if_resumed();
                return Ok(session);
            }
        }
        Self::begin(context, series, plan, settings)
    }

    /// Goes on with an unfinished run, for those of the plan's cells that it has.
    pub fn resume(
        context: &'a MeasureContext<'a>,
        series: &'a Series,
        mut plan: Plan,
        settings: &'a Settings,
        stored: RunData,
    ) -> Result<Self> {
        fit_to_stored(&mut plan, &stored);
        let run = Run {
            rounds: rounds_to_resume(&stored, settings),
            precision: settings.precision,
            pilot_rounds: settings.precision.map(|_| settings.rounds),
            // Its timeouts count as those of the shorter limit.
            timeout_s: stored.run.timeout_s.min(settings.timeout.as_secs_f64()),
            ..stored.run
        };
        let session = Self::of(context, series, plan, settings, run);
        session.note_if_resumed();
        Ok(session)
    }

    fn note_if_resumed(&self) {
        if self.run.finished_at.is_none() {
            self.progress()
                .note(&format!("resuming run {}", self.run.run_id));
        }
    }

    pub fn begin(
        context: &'a MeasureContext<'a>,
        series: &'a Series,
        plan: Plan,
        settings: &'a Settings,
    ) -> Result<Self> {
        let MeasureContext { db, host, .. } = context;
        let now = Timestamp::now();
        let run_id = format!(
            "{}-{:03}{:05x}",
            now.strftime("%Y%m%d-%H%M%S"),
            now.subsec_millisecond(),
            fastrand::u32(..1 << 20)
        );
        if let Some(asked) = settings.jobs
            && let most = Capacity::now().cores.len().max(1)
            && asked as usize > most
        {
            context.supplier.workspace.progress.note(&format!(
                "--jobs {asked} is lowered to {most}, as each job needs a core that it can be kept to"
            ));
        }
        let rounds = rounds_to_begin(&plan, settings);
        let first_look = stats::first_look(rounds)
            .filter(|_| settings.may_end_early && series.kind == Kind::Compare);
        let run = Run {
            id: Sha256::of(run_id.as_bytes()).id(),
            run_id,
            ordinal: 0,
            series: series.id(),
            host: host.host.clone(),
            plan: plan_digest(&host.host, series, &plan, settings),
            rounds: first_look.unwrap_or(rounds),
            planned_rounds: first_look.map(|_| rounds),
            placements: placement::limit(&plan, series.kind, settings),
            jobs: jobs(&plan, settings),
            precision: settings.precision,
            pilot_rounds: settings.precision.map(|_| settings.rounds),
            method: plan.method().to_owned(),
            turns_allowed: settings.allows_turns(),
            timeout_s: settings.timeout.as_secs_f64(),
            seed: settings.seed.unwrap_or_else(|| fastrand::u32(..)),
            shard: settings.shard.index,
            shards: settings.shard.count,
            snapshot: settings.snapshot.clone(),
            started_at: Run::time_text(now),
            finished_at: None,
            wasmdig_version: env!("CARGO_PKG_VERSION").to_owned(),
            host_state: serde_json::to_string(&context.state)?,
            purpose: settings.purpose,
            sides: plan.sides.as_ref().map(serde_json::to_string).transpose()?,
        };
        let mut data = RunData {
            run,
            participants: plan.participants.clone(),
            modules: plan.modules.clone(),
            compilations: plan.compilations.clone(),
            caveats: plan.caveats.iter().cloned().collect(),
            samples: plan.refusals.clone(),
            retried: Vec::new(),
        };
        db.transaction(|| {
            db.check_host(host, &*context.supplier.workspace.progress)?;
            db.put_series(series, host)?;
            db.put_run_data(&mut data, &plan.redactor)?;
            plan.probes
                .iter()
                .try_for_each(|probe| db.put_probe(&host.host, probe, &plan.redactor))
        })?;
        Ok(Self::of(context, series, plan, settings, data.run))
    }

    /// What is known to bear on its figures before it has begun.
    fn warnings(&self) -> Vec<String> {
        let caveats: BTreeSet<&String> = self.plan.caveats.iter().map(|one| &one.text).collect();
        let mut warnings = self.context.state.warnings();
        warnings.extend(caveats.into_iter().cloned());
        warnings
    }

    /// The first `rounds` rounds, measured if need be.
    pub fn look(&mut self, rounds: u32, label: &str) -> Result<RunResults> {
        self.measure(rounds, label)?;
        self.results(rounds)
    }

    /// The first `rounds` rounds, which have been measured.
    fn results(&mut self, rounds: u32) -> Result<RunResults> {
        self.whole_rounds = self.whole_rounds.max(rounds);
        let db = &self.context.db;
        let data = db.reading(|| {
            db.run_data(Run {
                rounds,
                ..self.run.clone()
            })
        })?;
        Ok(RunResults::new(self.series, data))
    }

    /// How many rounds the `estimates` of the first ones call for in all.
    fn rounds_needed(&self, first: u32, estimates: &[Estimate]) -> u32 {
        if let Some(planned) = self.run.planned_rounds {
            let is_settled = !estimates.is_empty() && estimates.iter().all(|one| one.is_settled());
            return if is_settled { first } else { planned };
        }
        let Some(precision) = self.settings.precision else {
            return first;
        };
        let needs = estimates.iter().map(|one| one.rounds_for(first, precision));
        let rounds = needs.max().unwrap_or(first);
        let limit = if rounds >= MAX_ROUNDS {
            ", the most allowed, which may fall short"
        } else {
            ""
        };
        let percent = precision * 100.0;
        self.progress()
            .note(&format!("±{percent:.1}% calls for {rounds} rounds{limit}"));
        rounds
    }

    /// All the rounds that the settings call for, which may depend on the `estimates` that the
    /// first ones give.
    pub fn complete(
        &mut self,
        label: &str,
        estimates: impl Fn(&RunResults) -> Vec<Estimate>,
    ) -> Result<RunResults> {
        let usual = self
            .settings
            .rounds_for(self.run.method == Method::Turns.name());
        let first = self.run.planned_rounds.and_then(stats::first_look);
        let first = first.unwrap_or(usual);
        let pilot = self.look(first, label)?;
        let rounds = self.rounds_needed(first, &estimates(&pilot));
        if rounds > first {
            self.measure(rounds, label)?;
        }
        self.examine_placements()?;
        self.results(rounds)
    }

    /// Marks the run complete and brings the summaries up to date, both or neither.
    pub fn finish(mut self, dates: &[Dated]) -> Result<Run> {
        // An interrupted command may have begun more rounds than this one had need of.
        if self.whole_rounds < self.run.rounds {
            self.measure(self.run.rounds, "measuring")?;
        }
        let mut warnings = Vec::new();
        if self.measured {
            warnings = [self.warnings(), self.disturbance.warnings()].concat();
            warnings
                .iter()
                .for_each(|warning| self.progress().warn(warning));
        }
        let db = &self.context.db;
        db.transaction(|| {
            if self.run.finished_at.is_none() {
                self.run.finished_at = Some(Run::time_text(Timestamp::now()));
                db.put_run(&mut self.run)?;
            }
            db.put_warnings(self.run.id, &warnings, &self.plan.redactor)?;
            db.put_dates(&self.run.series, dates)?;
            db.summarise(&self.run.series)
        })?;
        Ok(self.run)
    }
}
