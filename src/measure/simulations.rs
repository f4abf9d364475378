//! Seeded simulations of whole runs on a machine that drifts and spikes.

use fastrand::Rng;

use super::{
    polish::polish,
    schedule::{generator, shuffled},
};
use crate::{
    analysis::{
        Results, RunResults, VersionResult,
        stats::{ALPHA, Estimate, first_look, mean},
    },
    model::{
        digest::Sha256,
        feature::FeatureSet,
        record::{
            Aggregate, EngineIdentity, Kind, Method, ModuleUse, Participant, Run, RunData, Sample,
            Series, Slot, Timing,
        },
        selection::Shard,
    },
    testing::normal,
};

const TRUE_SLOWDOWN: f64 = 2.0;
const TRIALS: u32 = 600;
const ROUNDS: u32 = 6;
const PASSES: usize = 9;

fn series() -> Series {
    Series {
        kind: Kind::Run,
        suite: "simulated".into(),
        build: Sha256::of(b""),
        options: Vec::new(),
        selection: "all".into(),
        benchmarks: (0..10).map(|index| format!("b{index}")).collect(),
        aside: Default::default(),
        pairs: Vec::new(),
        aggregate: Aggregate::Common,
        copies: 1,
        reference: "native".into(),
        reference_point: None,
        measure: Default::default(),
        arguments: None,
        timed_build: None,
    }
}

/// Gives the log of the factor by which the machine slows the n-th timing of a run.
type Disturbance<'a> = &'a dyn Fn(&mut Rng, f64) -> f64;

struct Machine<'a> {
    random: Rng,
    disturbance: Disturbance<'a>,
    timings: f64,
}

impl Machine<'_> {
    fn time(&mut self, true_ns: f64) -> f64 {
        self.timings += 1.0;
        true_ns * (self.disturbance)(&mut self.random, self.timings).exp()
    }

    /// The times of one visit's two processes, each of which has a speed of its own.
    fn visit(&mut self, true_ns: [f64; 2], method: Method) -> Vec<f64> {
        let true_ns = true_ns.map(|ns| ns * (0.02 * normal(&mut self.random)).exp());
        let passes = if method == Method::Turns { PASSES } else { 1 };
        let mut times = vec![Vec::new(); 2];
        for _ in 0..passes {
            for side in shuffled(2, &mut self.random) {
                times[side].push(Some(self.time(true_ns[side])));
            }
        }
        polish(&times)
            .into_iter()
            .map(|steady| steady.unwrap().ns_per_op)
            .collect()
    }
}

fn participants() -> Vec<Participant> {
    let runtime = EngineIdentity {
        runtime: "simulated".into(),
        version: "1.0.0".into(),
        ..EngineIdentity::native()
    };
    let participant = |(engine, feature_set)| Participant {
        engine,
        feature_set,
        is_neighbour: false,
    };
    [
        (EngineIdentity::native(), FeatureSet::Native),
        (runtime, FeatureSet::Baseline),
    ]
    .map(participant)
    .into()
}

struct Simulation<'a> {
    shard: Shard,
    method: Method,
    rounds: u32,
    disturbance: Disturbance<'a>,
    /// The log of the factor by which a run's luck slows the runtime on a benchmark in a round.
    luck: &'a dyn Fn(u32, usize, u32) -> f64,
}

const QUIET: Simulation = Simulation {
    shard: Shard::WHOLE,
    method: Method::Sequential,
    rounds: ROUNDS,
    disturbance: &|_, _| 0.0,
    luck: &|_, _, _| 0.0,
};

impl Simulation<'_> {
    /// A run in the product's own order. With more rounds, the first ones stay the same.
    fn data(&self, seed: u32) -> RunData {
        let shard = self.shard;
        let mut machine = Machine {
            random: generator(seed, shard.index),
            disturbance: self.disturbance,
            timings: 0.0,
        };
        let names = series().benchmarks.into_iter().enumerate();
        let names: Vec<String> = names
            .filter(|(place, _)| shard.owns(*place))
            .map(|(_, name)| name)
            .collect();
        let participants = participants();
        let engines: Vec<i64> = participants.iter().map(|one| one.engine.id()).collect();
        let mut samples = Vec::new();
        for round in 1..=self.rounds {
            for benchmark in shuffled(names.len(), &mut machine.random) {
                // Each shard's machine has another speed.
                let native_ns = 1000.0 * f64::from(shard.index) * (benchmark + 1) as f64;
                let luck = (self.luck)(seed, benchmark, round).exp();
                let runtime_ns = native_ns * TRUE_SLOWDOWN * luck;
                let times = machine.visit([native_ns, runtime_ns], self.method);
                samples.extend(engines.iter().zip(times).map(|(engine, ns_per_op)| Sample {
                    engine: *engine,
                    benchmark: Some(names[benchmark].clone()),
                    module: Some(0),
                    round,
                    slot: Slot::Main,
                    method: self.method,
                    outcome: Ok(Timing {
                        ns_per_op,
                        settled: true,
                        ..Timing::default()
                    }),
                    usage: None,
                    batches: Vec::new(),
                }));
            }
        }
        let sha256 = Sha256::of(b"");
        let module = |feature_set, name: &String| ModuleUse {
            feature_set,
            benchmark: name.clone(),
            module: 0,
            sha256: sha256.clone(),
            needs: String::new(),
        };
        let modules = participants
            .iter()
            .flat_map(|one| names.iter().map(|name| module(one.feature_set, name)))
            .collect();
        let run = Run {
            id: shard.index.into(),
            run_id: shard.to_string(),
            host: format!("host{}", shard.index),
            rounds: self.rounds,
            shard: shard.index,
            shards: shard.count,
            snapshot: Some("s".into()),
            ..Run::default()
        };
        RunData {
            run,
            participants,
            modules,
            samples,
            ..RunData::default()
        }
    }

    fn run(&self, seed: u32) -> RunResults {
        RunResults::new(&series(), self.data(seed))
    }
}

fn figure(runs: &[RunResults]) -> VersionResult {
    let mut rows = Results::of(&series(), runs.to_vec(), &[]).remove(0).lines;
    rows.retain(|line| !line.id.is_native());
    assert_eq!(rows.len(), 1);
    rows.remove(0).versions.remove(0)
}

/// The share of `trials` in which the interval covers the truth.
fn coverage(trials: u32, runs: impl Fn(u32) -> Vec<RunResults>) -> f64 {
    let covers = |seed: &u32| {
        let amount = figure(&runs(*seed)).figure.amount.unwrap();
        let (low, high) = amount.interval.unwrap();
        (low..=high).contains(&TRUE_SLOWDOWN)
    };
    (0..trials).filter(covers).count() as f64 / f64::from(trials)
}

#[track_caller]
fn assert_covers(runs: impl Fn(u32) -> Vec<RunResults>) {
    let share = coverage(TRIALS, runs);
    assert!(
        (0.925..=0.98).contains(&share),
        "the interval covered the truth in {share} of the runs"
    );
}

fn drift(_: &mut Rng, timing: f64) -> f64 {
    0.001 * timing + 0.2 * (timing / 7.0).sin()
}

fn spikes(random: &mut Rng, _: f64) -> f64 {
    if random.f64() < 0.05 {
        random.f64()
    } else {
        0.0
    }
}

#[test]
fn the_interval_holds_on_a_quiet_machine() {
    assert_covers(|seed| vec![QUIET.run(seed)]);
}

#[test]
fn the_interval_holds_while_the_machine_drifts() {
    assert_covers(|seed| {
        vec![
            Simulation {
                disturbance: &drift,
                ..QUIET
            }
            .run(seed),
        ]
    });
}

#[test]
fn the_interval_holds_under_spikes() {
    assert_covers(|seed| {
        vec![
            Simulation {
                disturbance: &spikes,
                ..QUIET
            }
            .run(seed),
        ]
    });
}

#[test]
fn the_interval_holds_in_turns_under_drift_and_spikes() {
    let disturbance = &|random: &mut Rng, timing| drift(random, timing) + spikes(random, timing);
    let in_turns = Simulation {
        method: Method::Turns,
        disturbance,
        ..QUIET
    };
    assert_covers(|seed| vec![in_turns.run(seed)]);
}

#[test]
fn the_interval_holds_when_a_pilot_chooses_the_rounds() {
    let with_precision = |seed| {
        let pilot = QUIET.run(seed).slowdowns(&series())[1];
        let rounds = pilot.rounds_for(ROUNDS, 0.008);
        let mut data = Simulation { rounds, ..QUIET }.data(seed);
        data.run.pilot_rounds = Some(ROUNDS);
        vec![RunResults::new(&series(), data)]
    };
    let share = coverage(2 * TRIALS, with_precision);
    assert!(
        (0.945..=0.985).contains(&share),
        "it covered the truth in {share} of the runs"
    );
}

/// The coverage of some estimates, their mean error and their mean margin.
fn quality(estimates: impl Iterator<Item = Estimate>) -> [f64; 3] {
    let judge = |one: Estimate| {
        let (error, margin) = (one.log - TRUE_SLOWDOWN.ln(), one.margin(ALPHA).unwrap());
        [f64::from(error.abs() <= margin), error, margin]
    };
    let all: Vec<[f64; 3]> = estimates.map(judge).collect();
    [0, 1, 2].map(|place| mean(&all.iter().map(|one| one[place]).collect::<Vec<_>>()))
}

/// The runtime's slowdown on the benchmark `b0` alone, as wasmdig estimates it.
fn of_first_benchmark(data: RunData) -> Estimate {
    let series = Series {
        benchmarks: vec!["b0".into()],
        ..series()
    };
    RunResults::new(&series, data).slowdowns(&series)[1]
}

/// The logarithm of that slowdown in each round.
fn rounds_of_first_benchmark(data: &RunData) -> Vec<f64> {
    let samples = data.samples.iter();
    let own = samples.filter(|sample| sample.benchmark.as_deref() == Some("b0"));
    let logs: Vec<f64> = own
        .map(|one| one.outcome.as_ref().unwrap().ns_per_op.ln())
        .collect();
    logs.chunks(2).map(|pair| pair[1] - pair[0]).collect()
}

/// Leaving the wild round out is set beside the plain mean, and beside dropping the two extreme rounds.
#[test]
fn a_wild_round_costs_neither_coverage_nor_precision() {
    for rounds in [4, 6, 12] {
        let wild = Simulation {
            rounds,
            luck: &|seed, _, round| f64::from(round == 1 + seed % rounds) * 2.1f64.ln(),
            ..QUIET
        };
        let runs: Vec<RunData> = (0..TRIALS).map(|seed| wild.data(seed)).collect();
        let of_rounds = |keep: fn(&[f64]) -> &[f64]| {
            quality(runs.iter().map(|data| {
                let mut logs = rounds_of_first_benchmark(data);
                logs.sort_by(f64::total_cmp);
                Estimate::of_rounds(keep(&logs)).unwrap()
            }))
        };
        let plain = of_rounds(|logs| logs);
        let trimmed = of_rounds(|logs| &logs[1..logs.len() - 1]);
        let [coverage, error, margin] = quality(runs.iter().cloned().map(of_first_benchmark));
        println!("{rounds}: {coverage} {error} {margin}; plain {plain:?}; trimmed {trimmed:?}");
        assert!(coverage >= 0.93, "{rounds} rounds: {coverage}");
        assert!(error.abs() < plain[1] / 10.0 && margin < plain[2] / 4.0);
        assert!(trimmed[0] < coverage);
    }
}

#[test]
fn the_interval_holds_when_placements_repeat() {
    let luck = |seed: u32, benchmark: usize, round: u32| {
        let mut random = generator(seed, 100 * (1 + benchmark as u32) + round % 4);
        0.05 * normal(&mut random)
    };
    let coverage = |placements| {
        let estimate = |seed| {
            let mut data = Simulation {
                rounds: 12,
                luck: &luck,
                ..QUIET
            }
            .data(seed);
            data.run.placements = placements;
            of_first_benchmark(data)
        };
        quality((0..TRIALS).map(estimate))[0]
    };
    assert!((0.925..=0.98).contains(&coverage(Some(4))));
    // Taking the twelve rounds for independent would not do.
    assert!(coverage(None) < 0.85);
}

#[test]
fn the_interval_holds_when_places_in_a_line_differ() {
    let in_phases = Simulation {
        rounds: 10,
        luck: &|_, _, round| [0.2, -0.1, -0.1, 0.0][round as usize % 4],
        ..QUIET
    };
    let estimate = |seed| {
        let mut data = in_phases.data(seed);
        data.run.placements = Some(64);
        of_first_benchmark(data)
    };
    let [coverage, _, margin] = quality((0..TRIALS).map(estimate));
    assert!((0.925..=0.98).contains(&coverage) && margin < 0.03);
}

#[test]
fn the_interval_holds_when_a_clear_change_ends_the_run() {
    let mut ended_early = 0;
    let estimate = |seed| {
        let with = |rounds| {
            let mut data = Simulation { rounds, ..QUIET }.data(seed);
            data.run.planned_rounds = Some(10);
            of_first_benchmark(data)
        };
        let first = with(first_look(10).unwrap());
        ended_early += u32::from(first.is_settled());
        if first.is_settled() { first } else { with(10) }
    };
    let [coverage, ..] = quality((0..2 * TRIALS).map(estimate));
    assert!((0.945..=0.985).contains(&coverage), "{coverage}");
    // The bias is worst where some runs end early and some do not.
    assert!(
        (TRIALS / 2..3 * TRIALS / 2).contains(&ended_early),
        "{ended_early}"
    );
}

#[test]
fn shards_on_machines_of_different_speeds_add_up() {
    let shards = |seed| {
        let of_shard = |index| Simulation {
            shard: Shard { index, count: 3 },
            disturbance: &|_, timing| 0.005 * timing,
            ..QUIET
        };
        (1..=3)
            .map(|index| of_shard(index).run(seed))
            .collect::<Vec<_>>()
    };
    assert_covers(shards);
    let whole = figure(&shards(0));
    assert_eq!(
        (whole.origin.hosts, whole.figure.coverage.benchmarks),
        (3, 10)
    );
    assert!(whole.origin.missing_shards.is_empty());
    let missing = figure(&shards(0)[..2]).origin.missing_shards;
    assert_eq!(
        missing.iter().map(|shard| shard.index).collect::<Vec<_>>(),
        [3]
    );
}
