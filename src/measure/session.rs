//! One run: found again or begun, measured round by round, and finished.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use jiff::Timestamp;

use super::{
    Cell, Loaded, ProcessPool,
    context::{MeasureContext, Plan, Settings},
    schedule::{History, generator, shuffled},
};
use crate::{
    analysis::{RunResults, stats::MAX_ROUNDS},
    model::{
        digest::Sha256,
        record::{Dated, Run, RunData, Sample, Series},
    },
    store::Command,
    sys::{host::HostState, progress::Size},
};

pub struct Session<'a> {
    context: &'a MeasureContext<'a>,
    series: &'a Series,
    plan: &'a Plan,
    settings: &'a Settings,
    pub run: Run,
    /// Whether this command has started a process for it.
    pub measured: bool,
    /// How many rounds this command has seen to be whole.
    whole: u32,
    since: HostState,
    cpu_s: f64,
}

/// A cell, with what its past says and the jobs that it last ran.
struct Track<'a> {
    cell: &'a Cell,
    history: History,
    loaded: Option<(Loaded, i64)>,
}

fn digest(
    context: &MeasureContext,
    series: &Series,
    plan: &Plan,
    settings: &Settings,
    purpose: &str,
) -> String {
    let Settings {
        rounds,
        precision,
        timeout,
        seed,
        shard,
        snapshot,
        ..
    } = settings;
    let points: Vec<_> = plan
        .points
        .iter()
        .map(|(engine, feature_set)| (engine.id(), feature_set))
        .collect();
    let cells: Vec<_> = plan
        .cells
        .iter()
        .flat_map(|(name, cells)| {
            cells
                .iter()
                .map(move |cell| (name, cell.engine, cell.module, cell.slot))
        })
        .collect();
    let how = (rounds, precision, timeout, seed, shard, snapshot, purpose);
    Sha256::of_value(&(series.id(), &context.host.host, points, cells, how))
        .short()
        .to_owned()
}

impl<'a> Session<'a> {
    /// The unfinished run of this plan, or a finished one unless `settings.again`, or else a new one.
    pub fn open(
        context: &'a MeasureContext<'a>,
        series: &'a Series,
        plan: &'a Plan,
        settings: &'a Settings,
        purpose: &str,
    ) -> Result<Self> {
        let digest = digest(context, series, plan, settings, purpose);
        let found = context
            .db
            .reading(|| context.db.run_with_plan(&digest))?
            .filter(|run| run.finished_at.is_none() || !settings.again);
        if let Some(run) = found.as_ref().filter(|run| run.finished_at.is_none()) {
            context
                .supplier
                .workspace
                .progress
                .note(&format!("resuming run {}", run.run_id));
        }
        let run = found.map_or_else(|| Self::begin(context, series, plan, settings, digest), Ok)?;
        Ok(Self {
            context,
            series,
            plan,
            settings,
            run,
            measured: false,
            whole: 0,
            since: HostState::now(),
            cpu_s: 0.0,
        })
    }

    fn begin(
        context: &MeasureContext,
        series: &Series,
        plan: &Plan,
        settings: &Settings,
        digest: String,
    ) -> Result<Run> {
        let now = Timestamp::now();
        let run_id = format!(
            "{}-{:03}{:05x}",
            now.strftime("%Y%m%d-%H%M%S"),
            now.subsec_millisecond(),
            fastrand::u32(..1 << 20)
        );
        let run = Run {
            id: Sha256::of(run_id.as_bytes()).id(),
            run_id,
            series: series.id(),
            host: context.host.host.clone(),
            plan: digest,
            rounds: settings.rounds,
            precision: settings.precision,
            timeout_s: settings.timeout.as_secs_f64(),
            seed: settings.seed.unwrap_or_else(|| fastrand::u32(..)),
            shard: settings.shard.index,
            shards: settings.shard.count,
            snapshot: settings.snapshot.clone(),
            started_at: now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            finished_at: None,
            wasmdig_version: env!("CARGO_PKG_VERSION").to_owned(),
            host_state: serde_json::to_string(&context.state)?,
        };
        let (points, modules) = (plan.points.clone(), plan.modules.clone());
        let samples = plan
            .known
            .iter()
            .map(|sample| context.to_store(sample.clone()))
            .collect();
        let data = RunData {
            run,
            points,
            modules,
            compilations: plan.compilations.clone(),
            samples,
        };
        context.db.transaction(|| {
            context
                .db
                .check_host(&context.host, &*context.supplier.workspace.progress)?;
            context.db.put_series(series, &context.host)?;
            context.db.put_run(&data)?;
            plan.probes
                .iter()
                .try_for_each(|probe| context.db.put_probe(&context.host.host, probe))
        })?;
        Ok(data.run)
    }

    fn warnings(&self) -> Vec<String> {
        self.context
            .state
            .warnings()
            .into_iter()
            .chain(self.plan.caveats.iter().cloned())
            .collect()
    }

    /// Runs one process, or one set of copies, and commits it.
    fn sample(&mut self, pool: &ProcessPool, track: &mut Track, round: u32) -> Result<()> {
        let (db, cell) = (&self.context.db, track.cell);
        let warmup_ns = track
            .history
            .warmup_ns(cell.launch.recipe().warmup_ms.unwrap_or(0));
        let (loaded, command) = match track
            .loaded
            .take()
            .filter(|(loaded, _)| loaded.warmup_ns == warmup_ns)
        {
            Some(ready) => ready,
            None => {
                let loaded = pool.load(&self.context.supplier.workspace, cell, warmup_ns)?;
                let command = Command {
                    command: loaded.jobs[0].argv.clone(),
                    environment: loaded.jobs[0].env.clone(),
                };
                (loaded, db.transaction(|| db.put_command(&command))?)
            }
        };
        let sample = self.context.to_store(pool.run(cell, &loaded, round)?);
        db.transaction(|| db.put_sample(self.run.id, &sample, Some(command)))?;
        track.history.add(&sample);
        track.loaded = Some((loaded, command));
        self.cpu_s += sample.usage.map_or(0.0, |usage| usage.cpu_ns as f64 / 1e9);
        Ok(())
    }

    /// Measures whatever is missing of the first `rounds` rounds.
    fn measure(&mut self, rounds: u32, label: &str) -> Result<()> {
        let (context, plan) = (self.context, self.plan);
        if rounds > self.run.rounds {
            context
                .db
                .transaction(|| context.db.extend_run(self.run.id, rounds))?;
            (self.run.rounds, self.run.finished_at) = (rounds, None);
        }
        if self.run.finished_at.is_some() || plan.cells.is_empty() {
            return Ok(());
        }
        self.warnings()
            .iter()
            .for_each(|warning| context.supplier.workspace.progress.warn(warning));
        let mut stored: HashMap<(u32, String), Vec<Sample>> = HashMap::new();
        for sample in context.db.reading(|| context.db.samples(self.run.id))? {
            stored
                .entry((sample.round, sample.benchmark.clone().unwrap_or_default()))
                .or_default()
                .push(sample);
        }
        let track = |cell| Track {
            cell,
            history: History::default(),
            loaded: None,
        };
        let mut tracks: Vec<(&String, Vec<Track>)> = plan
            .cells
            .iter()
            .map(|(name, cells)| (name, cells.iter().map(track).collect()))
            .collect();
        let pool = ProcessPool::new(
            &context.supplier.workspace,
            self.settings.copies,
            self.settings.timeout,
        )?;
        let per_round: usize = plan.cells.values().map(Vec::len).sum();
        let (mut progress, mut left) = (None, per_round as u64 * u64::from(rounds));
        for round in 1..=rounds {
            let mut random = generator(self.run.seed, round);
            for index in shuffled(tracks.len(), &mut random) {
                let (name, tracks) = &mut tracks[index];
                let order = shuffled(tracks.len(), &mut random);
                let earlier = stored.remove(&(round, (*name).clone())).unwrap_or_default();
                if earlier.len()
                    == tracks
                        .iter()
                        .filter(|track| track.history.is_worth_running())
                        .count()
                {
                    let by_cell: BTreeMap<_, _> = earlier
                        .iter()
                        .map(|one| ((one.engine, one.module, one.slot), one))
                        .collect();
                    for Track { cell, history, .. } in tracks.iter_mut() {
                        by_cell
                            .get(&(cell.engine, Some(cell.module), cell.slot))
                            .inspect(|sample| history.add(sample));
                    }
                    left -= order.len() as u64;
                    continue;
                }
                if !earlier.is_empty() {
                    // The two sides of a ratio must be close in time, so half a visit is no use.
                    context
                        .db
                        .transaction(|| context.db.supersede(self.run.id, round, name))?;
                }
                let progress = progress.get_or_insert_with(|| {
                    context
                        .supplier
                        .workspace
                        .progress
                        .task(label, Size::Steps(left))
                });
                self.measured = true;
                for index in order {
                    if tracks[index].history.is_worth_running() {
                        self.sample(&pool, &mut tracks[index], round)?;
                    }
                    progress.advance(1);
                }
            }
        }
        Ok(())
    }

    /// The first `rounds` rounds, measured if need be.
    pub fn look(&mut self, rounds: u32, label: &str) -> Result<RunResults> {
        self.measure(rounds, label)?;
        self.whole = self.whole.max(rounds);
        let data = self.context.db.reading(|| {
            self.context.db.run_data(Run {
                rounds,
                ..self.run.clone()
            })
        })?;
        Ok(RunResults::new(self.series, data))
    }

    /// All the rounds that the settings call for. With a precision, the usual rounds are its pilot.
    pub fn complete(
        &mut self,
        label: &str,
        needed: impl Fn(&RunResults, u32, f64) -> u32,
    ) -> Result<RunResults> {
        let pilot = self.look(self.settings.rounds, label)?;
        let Some(precision) = self.settings.precision else {
            return Ok(pilot);
        };
        let rounds = needed(&pilot, self.settings.rounds, precision);
        let limit = if rounds >= MAX_ROUNDS {
            ", the most allowed, which may fall short"
        } else {
            ""
        };
        self.context.supplier.workspace.progress.note(&format!(
            "±{:.1}% calls for {rounds} rounds{limit}",
            precision * 100.0
        ));
        self.look(rounds, label)
    }

    /// Marks the run complete and brings the summaries up to date, both or neither.
    pub fn finish(mut self, dates: &[Dated]) -> Result<Run> {
        // An interrupted command may have begun more rounds than this one had need of.
        if self.whole < self.run.rounds {
            self.measure(self.run.rounds, "measuring")?;
        }
        let (db, id) = (&self.context.db, &self.run.series);
        let disturbed = if self.measured {
            self.since.warnings_since(self.cpu_s)
        } else {
            Vec::new()
        };
        disturbed
            .iter()
            .for_each(|warning| self.context.supplier.workspace.progress.warn(warning));
        let warnings = if self.measured {
            [self.warnings(), disturbed].concat()
        } else {
            Vec::new()
        };
        db.transaction(|| {
            db.finish_run(self.run.id, &warnings)?;
            dates.iter().try_for_each(|dated| db.put_date(id, dated))?;
            db.summarise(id)
        })?;
        Ok(self.run)
    }
}
