//! Seeded simulations of whole runs on a machine that drifts and spikes.

use crate::{
    analysis::{RunResults, figures::ByVersion, summarise},
    measure::schedule::{generator, shuffled},
    model::{
        digest::Sha256,
        feature::FeatureSet,
        record::{
            Aggregate, EngineIdentity, Kind, ModuleUse, Run, RunData, Sample, Series, Slot, Timing,
        },
        selection::Shard,
    },
};

const TRUE_SLOWDOWN: f64 = 2.0;
const TRIALS: u32 = 600;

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
    }
}

/// A run in the product's own order. `disturb` gives the log of the factor by which the machine
/// slows the n-th process.
fn simulate(
    seed: u32,
    shard: Shard,
    speed: f64,
    disturb: &impl Fn(&mut fastrand::Rng, f64) -> f64,
) -> RunResults {
    let (series, mut random) = (series(), generator(seed, shard.index));
    let runtime = EngineIdentity {
        runtime: "simulated".into(),
        version: "1.0.0".into(),
        ..EngineIdentity::native()
    };
    let points = vec![
        (EngineIdentity::native(), FeatureSet::Native),
        (runtime, FeatureSet::Baseline),
    ];
    let names: Vec<&String> = series
        .benchmarks
        .iter()
        .enumerate()
        .filter(|(place, _)| shard.owns(*place))
        .map(|(_, name)| name)
        .collect();
    let mut samples = Vec::new();
    for round in 1..=6 {
        for benchmark in shuffled(names.len(), &mut random) {
            for side in shuffled(2, &mut random) {
                let noise = 0.02 * crate::testing::normal(&mut random)
                    + disturb(&mut random, samples.len() as f64);
                let ns_per_op = speed
                    * 1000.0
                    * (benchmark + 1) as f64
                    * [1.0, TRUE_SLOWDOWN][side]
                    * noise.exp();
                let outcome = Ok(Timing {
                    ns_per_op,
                    settled: true,
                    ..Timing::default()
                });
                let benchmark = Some(names[benchmark].clone());
                samples.push(Sample {
                    engine: points[side].0.id(),
                    benchmark,
                    module: Some(0),
                    round,
                    slot: Slot::Main,
                    outcome,
                    usage: None,
                    batches: Vec::new(),
                });
            }
        }
    }
    let module = |feature_set, name: &String| ModuleUse {
        feature_set,
        benchmark: name.clone(),
        module: 0,
        sha256: Sha256::of(b""),
        needs: String::new(),
    };
    let modules = points
        .iter()
        .flat_map(|(_, set)| names.iter().map(|name| module(*set, name)))
        .collect();
    let run: Run = serde_json::from_value(serde_json::json!({
        "id": shard.index, "run_id": shard.to_string(), "series": "", "host": format!("host{}", shard.index), "plan": "", "rounds": 6,
        "timeout_s": 1, "seed": 0, "shard": shard.index, "shards": shard.count, "snapshot": "s", "started_at": "", "wasmdig_version": "", "host_state": "",
    }))
    .unwrap();
    RunResults::new(
        &series,
        RunData {
            run,
            points,
            modules,
            compilations: Vec::new(),
            samples,
        },
    )
}

fn figure(runs: &[RunResults]) -> ByVersion {
    let mut rows = summarise(&series(), runs, &[]).by_version;
    assert_eq!(rows.len(), 1);
    rows.remove(0)
}

fn assert_covers(runs: impl Fn(u32) -> Vec<RunResults>) {
    let covers = |row: ByVersion| {
        (row.figure.low.unwrap()..=row.figure.high.unwrap()).contains(&TRUE_SLOWDOWN)
    };
    let share = (0..TRIALS)
        .filter(|seed| covers(figure(&runs(*seed))))
        .count() as f64
        / TRIALS as f64;
    assert!(
        (0.925..=0.98).contains(&share),
        "the interval covered the truth in {share} of the runs"
    );
}

#[test]
fn the_interval_holds_on_a_quiet_machine() {
    assert_covers(|seed| vec![simulate(seed, Shard::WHOLE, 1.0, &|_, _| 0.0)]);
}

#[test]
fn the_interval_holds_while_the_machine_drifts() {
    assert_covers(|seed| {
        vec![simulate(seed, Shard::WHOLE, 1.0, &|_, n| {
            0.01 * n + 0.2 * (n / 7.0).sin()
        })]
    });
}

#[test]
fn the_interval_holds_under_spikes() {
    assert_covers(|seed| {
        vec![simulate(seed, Shard::WHOLE, 1.0, &|random, _| {
            if random.f64() < 0.05 {
                random.f64()
            } else {
                0.0
            }
        })]
    });
}

#[test]
fn shards_on_machines_of_different_speeds_add_up() {
    let shards = |seed| {
        (1..=3)
            .map(|index| {
                simulate(
                    seed,
                    Shard { index, count: 3 },
                    f64::from(index),
                    &|_, n| 0.005 * n,
                )
            })
            .collect::<Vec<_>>()
    };
    assert_covers(shards);
    let whole = figure(&shards(0));
    assert_eq!(
        (whole.hosts, whole.coverage.benchmarks, whole.missing_shards),
        (3, 10, None)
    );
    assert_eq!(
        figure(&shards(0)[..2]).missing_shards.as_deref(),
        Some("3/3")
    );
}
