//! The measures other than `time`: the processes that each is read from, and the reading.

use std::sync::Arc;

use anyhow::Result;

use super::{
    plan::Cell,
    pool::{Order, Process, ProcessPool},
};
use crate::{
    engine::{
        Engine,
        failure::{failure_of, paused},
        launch::Launch,
    },
    model::{
        feature::ModuleKind,
        measure::{Measure, Phase},
        record::{Failure, Method, Sample, Status, Timing, Usage},
    },
    store::Command,
    suite::{
        adapt,
        manifest::Blob,
        module::{self, Module},
    },
    sys::cache::Cache,
};

/// What is done for one sample of a cell.
#[derive(Clone)]
pub enum Action {
    /// Its program runs to its end.
    Run,
    /// Its program is a server, which is put under load and then stopped.
    Serve {
        with_latency: bool,
    },
    /// Nothing runs, as the size of this module's file is the figure.
    Weigh(Arc<Module>),
    Compile(Arc<Engine>),
    /// Its module, changed to announce its first instruction, runs until then.
    Start,
    FirstResult {
        /// What compiles the module first, if anything does.
        compiler: Option<Arc<Engine>>,
        /// Whether the program stops after its first call, to ask for a turn.
        takes_turns: bool,
    },
}

impl Action {
    /// What gives a measure of `launch`, or why it has none.
    pub fn giving(
        measure: Measure,
        engine: Option<&Engine>,
        module: &Module,
        launch: &Launch,
        takes_turns: bool,
    ) -> Result<Self, Failure> {
        let compiler = || {
            engine
                .filter(|_| launch.is_prepared())
                .cloned()
                .map(Arc::new)
        };
        match measure.phase() {
            Phase::File => Ok(Self::Weigh(Arc::new(module.clone()))),
            Phase::Run => Ok(Self::Run),
            Phase::Start => Ok(Self::Start),
            Phase::FirstResult => Ok(Self::FirstResult {
                compiler: compiler(),
                takes_turns,
            }),
            Phase::Compile => {
                let compiler = compiler().filter(|_| launch.is_precompiled());
                compiler.map(Self::Compile).ok_or_else(|| {
                    Failure::new(
                        Status::Unsupported,
                        "it has no compile step, as it does that work while it runs; \
                         `--measure total` counts it there",
                    )
                })
            }
        }
    }
}

/// The module that is run to take a measure of `module`, or why there can be none.
pub fn module_for(
    measure: Measure,
    cache: &Cache,
    module: &Module,
) -> Result<Result<Module, Failure>> {
    // The code that calls and times a module may be many times the module's own.
    if let (Phase::Compile, Some(original)) = (measure.phase(), &module.original) {
        let bytes = adapt::calling_nothing(&fs_err::read(original)?)?;
        return Ok(Ok(module::load(cache, &Blob::of(bytes))?));
    }
    if measure.phase() != Phase::Start {
        return Ok(Ok(module.clone()));
    }
    if module.facts.kind != ModuleKind::Core {
        let message = format!(
            "the first instruction of {} cannot be marked; `--measure total` includes its start-up",
            module.facts.kind.phrase()
        );
        return Ok(Err(Failure::new(Status::Unsupported, message)));
    }
    Ok(match adapt::until_start(&fs_err::read(&module.path)?) {
        Ok(bytes) => Ok(module::load(cache, &Blob::of(bytes))?),
        Err(error) => {
            let message = format!("its first instruction cannot be marked: {error:#}");
            Err(Failure::new(Status::Unsupported, message))
        }
    })
}

fn lasting(ns: f64) -> Timing {
    Timing {
        ns_per_op: ns,
        settled: true,
        ..Timing::default()
    }
}

fn process_of(
    pool: &ProcessPool,
    order: Order,
    outcome: Result<Timing, Failure>,
    usage: Option<Usage>,
    command: Command,
) -> Process {
    let sample = order.sample(Method::Sequential, outcome, usage);
    pool.learn_from(&sample);
    Process { sample, command }
}

fn compile(pool: &ProcessPool, order: Order, engine: &Engine) -> Result<Process> {
    let cost = engine.compile_afresh(pool.workspace, &order.cell.launch)?;
    order.cell.check_files(cost.is_err())?;
    let mut command = Command::default();
    let usage = cost.as_ref().ok().map(|cost| cost.usage);
    let outcome = cost.map(|cost| {
        command.command = cost.command;
        Timing {
            metrics: [(Timing::SIZE_BYTES.to_owned(), cost.size_bytes as f64)].into(),
            ..lasting(cost.usage.wall_ns as f64)
        }
    });
    Ok(process_of(pool, order, outcome, usage, command))
}

fn start(pool: &ProcessPool, order: Order) -> Result<Process> {
    let mut loaded = pool.load(order, 0, Method::Sequential)?;
    let mut supervisor = pool.supervisor(0);
    let (child, answer) = supervisor.hold(&loaded.job, "started")?;
    let elapsed = supervisor.status(child)?.elapsed;
    let finished = supervisor.release(child, "")?;
    pool.unload(&mut loaded)?;
    let silence = || {
        let message = format!("it ended before the guest began; {}", finished.summary());
        answer
            .is_none()
            .then(|| Failure::new(Status::Crash, message))
    };
    let failure = paused(&finished)
        .or_else(|| failure_of(&order.cell.launch.recipe(), &finished, Status::Crash))
        .or_else(silence);
    order.cell.check_files(failure.is_some())?;
    let outcome = failure.map_or(Ok(lasting(elapsed.as_nanos() as f64)), Err);
    let command = Command {
        command: loaded.job.argv,
        environment: loaded.job.env,
    };
    Ok(process_of(
        pool,
        order,
        outcome,
        Some(finished.usage),
        command,
    ))
}

/// Runs a program, and gives the time until it had done its work once.
fn run_once(pool: &ProcessPool, order: Order, takes_turns: bool) -> Result<(Process, f64)> {
    let order = Order {
        warmup_ns: 0,
        ..order
    };
    if !takes_turns {
        let process = pool.run(order)?;
        let Sample { usage, batches, .. } = &process.sample;
        // The only batch of a one-shot program is its first result, and no repeat of it.
        let repeats = batches.iter().filter(|_| !order.cell.task.is_one_shot());
        let repeats_ns: f64 = repeats.map(|batch| batch.1).sum();
        let ns = usage.unwrap_or_default().wall_ns as f64 - repeats_ns;
        return Ok((process, ns));
    }
    let loaded = pool.load(order, 0, Method::Turns)?;
    let mut supervisor = pool.supervisor(0);
    let (child, _) = supervisor.hold(&loaded.job, "ready")?;
    let ns = supervisor.status(child)?.elapsed.as_nanos() as f64;
    let finished = supervisor.release(child, "0\n")?;
    Ok((
        pool.judge(order, loaded, &finished, Method::Sequential)?,
        ns,
    ))
}

fn first_result(
    pool: &ProcessPool,
    order: Order,
    compiler: Option<&Engine>,
    takes_turns: bool,
) -> Result<Process> {
    let mut compiling = Usage::default();
    if let Some(engine) = compiler {
        let compiled = compile(pool, order, engine)?;
        match compiled.sample.usage {
            Some(usage) => compiling = usage,
            None => return Ok(compiled),
        }
    }
    let (mut process, run_ns) = run_once(pool, order, takes_turns)?;
    let sample = &mut process.sample;
    sample.usage = sample.usage.map(|usage| compiling.then(usage));
    // The program's own clock is not read, so it does not matter if that was too coarse.
    let has_worked = sample
        .failure()
        .is_none_or(|failure| failure.status == Status::BelowResolution);
    if has_worked && run_ns > 0.0 {
        let timing = sample.outcome.as_ref().ok();
        sample.outcome = Ok(Timing {
            output: timing.and_then(|timing| timing.output.clone()),
            ..lasting(compiling.wall_ns as f64 + run_ns)
        });
    } else if has_worked {
        let message = "the batches that it reported add up to more time than it ran for";
        sample.outcome = Err(Failure::new(Status::WrongOutput, message));
    }
    Ok(process)
}

/// Runs a cell's trials, unless it has passed them. Gives the process of one that failed.
pub fn failed_trial(pool: &ProcessPool, order: Order) -> Result<Option<Process>> {
    if pool.has_tried(order.cell) {
        return Ok(None);
    }
    for cell in &order.cell.trials {
        let mut process = act(
            pool,
            Order {
                cell,
                warmup_ns: 0,
                ..order
            },
        )?;
        // A trial's time is not wanted, so it may be too short to take.
        if process
            .sample
            .failure()
            .is_some_and(|failure| failure.status != Status::BelowResolution)
        {
            process.sample.slot = order.cell.slot;
            return Ok(Some(process));
        }
    }
    pool.mark_tried(order.cell);
    Ok(None)
}

/// Does a cell's action once, with nothing else running. A trial that fails takes its place.
pub fn run(pool: &ProcessPool, order: Order) -> Result<Process> {
    failed_trial(pool, order)?.map_or_else(|| act(pool, order), Ok)
}

fn act(pool: &ProcessPool, order: Order) -> Result<Process> {
    match &order.cell.action {
        Action::Run => pool.run(order),
        Action::Serve { with_latency } => {
            let demand = order
                .cell
                .task
                .demand
                .as_ref()
                .expect("only a server serves");
            demand.sample(pool, order, *with_latency)
        }
        Action::Weigh(module) => {
            let size = Ok(lasting(module.file_bytes()? as f64));
            Ok(process_of(pool, order, size, None, Command::default()))
        }
        Action::Compile(engine) => compile(pool, order, engine),
        Action::Start => start(pool, order),
        Action::FirstResult {
            compiler,
            takes_turns,
        } => first_result(pool, order, compiler.as_deref(), *takes_turns),
    }
}

/// Puts a measure's cost in the place of a sample's time.
pub fn read(measure: Measure, cell: &Cell, sample: &mut Sample) {
    let peak_bytes = sample.usage.map(|usage| usage.max_rss_kib as f64 * 1024.0);
    let (false, Ok(timing)) = (measure.is_time(), &sample.outcome) else {
        return;
    };
    let metric = |name: &str| timing.metrics.get(name).copied();
    let cost = match measure {
        Measure::Time
        | Measure::WasmSize
        | Measure::Compile
        | Measure::Startup
        | Measure::Total
        | Measure::Throughput => Some(timing.ns_per_op),
        Measure::CompileMemory | Measure::Memory => peak_bytes,
        Measure::Size => metric(Timing::SIZE_BYTES),
        Measure::P50 => metric(Timing::P50_NS),
        Measure::P99 => metric(Timing::P99_NS),
    };
    let mut metrics = timing.metrics.clone();
    metrics.extend(
        cell.idle_bytes
            .map(|bytes| (Timing::IDLE_BYTES.to_owned(), bytes)),
    );
    metrics.remove(Timing::MEAN_OVER_MEDIAN);
    let busy_at_rate = metrics.remove(Timing::GENERATOR_BUSY_AT_RATE);
    if !measure.is_speed() {
        metrics.remove(Timing::GENERATOR_BUSY);
        let busy = busy_at_rate.filter(|_| measure.is_latency());
        metrics.extend(busy.map(|share| (Timing::GENERATOR_BUSY.to_owned(), share)));
    }
    sample.batches.clear();
    sample.outcome = match cost.filter(|cost| *cost > 0.0) {
        Some(cost) => Ok(Timing {
            metrics,
            output: timing.output.clone(),
            ..lasting(cost)
        }),
        None => Err(match &cell.task.demand {
            Some(demand) if measure.is_latency() => demand.too_slow(timing),
            _ => Failure::new(
                Status::Unsupported,
                format!("its process gives no `{measure}`"),
            ),
        }),
    };
}
