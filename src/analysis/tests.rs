//! The rules of the tree, on runs that are written out by hand.

use std::collections::BTreeMap;

use super::{stats::Verdict, *};
use crate::model::{
    digest::Sha256,
    feature::FeatureSet,
    measure::Measure,
    record::{
        Aggregate, Dated, EngineIdentity, Failure, Kind, Method, ModuleUse, NATIVE, Participant,
        Run, RunData, Sample, Series, Slot, Status, Timing,
    },
};

const BENCHMARKS: [&str; 4] = ["a", "b", "c", "d"];

fn series(measure: Measure) -> Series {
    let of_time = Series {
        kind: Kind::Run,
        suite: "suite".to_owned(),
        build: Sha256::of_value(&0),
        options: Vec::new(),
        selection: "all".to_owned(),
        benchmarks: BENCHMARKS.map(String::from).to_vec(),
        aside: BTreeMap::new(),
        pairs: Vec::new(),
        aggregate: Aggregate::Common,
        copies: 1,
        reference: NATIVE.to_owned(),
        reference_point: None,
        measure: Measure::Time,
        arguments: None,
        timed_build: None,
    };
    of_time.measuring(measure)
}

/// `name` is `native` or `RUNTIME@VERSION`.
fn engine(name: &str) -> (EngineIdentity, FeatureSet) {
    let Some((runtime, version)) = name.split_once('@') else {
        return (EngineIdentity::native(), FeatureSet::Native);
    };
    let identity = EngineIdentity {
        runtime: runtime.to_owned(),
        version: format!("{version}.0.0"),
        ..EngineIdentity::native()
    };
    (identity, FeatureSet::Baseline)
}

/// A run of native at 1 and of these engines at these costs, in which nothing fails or varies.
fn run(ordinal: i64, rounds: u32, costs: &[(&str, f64)]) -> RunData {
    let run = Run {
        id: ordinal,
        ordinal,
        run_id: ordinal.to_string(),
        host: "host".to_owned(),
        rounds,
        shard: 1,
        shards: 1,
        ..Run::default()
    };
    let mut data = RunData {
        run,
        ..RunData::default()
    };
    for feature_set in [FeatureSet::Native, FeatureSet::Baseline] {
        data.modules.extend(BENCHMARKS.map(|name| ModuleUse {
            feature_set,
            benchmark: name.to_owned(),
            module: 1,
            sha256: Sha256::of_value(&0),
            needs: String::new(),
        }));
    }
    for (name, cost) in [(NATIVE, 1.0)].iter().chain(costs) {
        let (engine, feature_set) = engine(name);
        let id = engine.id();
        for round in 1..=rounds {
            data.samples.extend(BENCHMARKS.map(|benchmark| Sample {
                engine: id,
                benchmark: Some(benchmark.to_owned()),
                module: Some(1),
                round,
                slot: Slot::Main,
                method: Method::Turns,
                outcome: Ok(Timing {
                    ns_per_op: *cost,
                    settled: true,
                    ..Timing::default()
                }),
                usage: None,
                batches: Vec::new(),
            }));
        }
        data.participants.push(Participant {
            engine,
            feature_set,
            is_neighbour: false,
        });
    }
    data
}

/// The run with an engine failing some benchmarks, whose names are the letters of `benchmarks`.
fn failing(mut data: RunData, name: &str, benchmarks: &str, status: Status) -> RunData {
    let id = engine(name).0.id();
    for sample in data.samples.iter_mut().filter(|one| one.engine == id) {
        if sample
            .benchmark
            .as_ref()
            .is_some_and(|one| benchmarks.contains(one))
        {
            sample.outcome = Err(Failure::new(status, "it failed"));
        }
    }
    data
}

fn all_hosts(measure: Measure, runs: Vec<RunData>, dates: &[Dated]) -> Vec<Results> {
    let series = series(measure);
    let runs = runs.into_iter().map(|data| RunResults::new(&series, data));
    Results::of(&series, runs.collect(), dates)
}

fn results(measure: Measure, runs: Vec<RunData>) -> Results {
    all_hosts(measure, runs, &[]).remove(0)
}

fn version<'a>(results: &'a Results, name: &str) -> &'a VersionResult {
    let (engine, feature_set) = engine(name);
    results
        .version(&VersionKey::of(&engine, feature_set))
        .unwrap()
}

fn rounded(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

fn value(results: &Results, name: &str) -> Option<f64> {
    Some(rounded(version(results, name).figure.amount?.value))
}

fn change(results: &Results, from: &str, to: &str) -> (f64, Route, Option<Verdict>) {
    let change = Change::between(version(results, from), version(results, to)).unwrap();
    (rounded(change.cost.ratio()), change.route, change.verdict())
}

#[test]
fn a_failure_is_lasting_only_if_it_is_the_runtimes_own() {
    let standing = |own: Option<Status>, of_native: Option<Status>| {
        let mut data = run(1, 2, &[("r@1", 2.0)]);
        for (name, status) in [("r@1", own), (NATIVE, of_native)] {
            if let Some(status) = status {
                data = failing(data, name, "a", status);
            }
        }
        let results = RunResults::new(&series(Measure::Time), data);
        results.measurements[1].standing("a").unwrap()
    };
    let [crash, interrupted, unsupported] =
        [Status::Crash, Status::Interrupted, Status::Unsupported].map(Some);
    assert_eq!(standing(None, None), Standing::Good);
    assert_eq!(standing(crash, None), Standing::Lasting);
    assert_eq!(standing(interrupted, None), Standing::Unsettled);
    assert_eq!(standing(None, crash), Standing::Unsettled);
    assert_eq!(standing(crash, crash), Standing::Unsettled);
    assert_eq!(standing(unsupported, crash), Standing::Lasting);
}

#[test]
fn a_time_is_a_mean_only_if_every_process_was_uneven() {
    for (uneven_rounds, expected) in [(3, 12.0), (2, 2.0)] {
        let mut data = run(1, 3, &[("x@1", 2.0)]);
        let id = engine("x@1").0.id();
        for sample in &mut data.samples {
            if let Ok(timing) = &mut sample.outcome
                && sample.engine == id
                && sample.round <= uneven_rounds
            {
                timing.metrics = [(Timing::MEAN_OVER_MEDIAN.to_owned(), 6.0)].into();
            }
        }
        let results = results(Measure::Time, vec![data]);
        assert_eq!(value(&results, "x@1"), Some(expected));
    }
}

#[test]
fn a_later_run_displaces_an_earlier_one_unless_it_shows_less() {
    let after = |later: RunData| {
        let runs = vec![run(1, 4, &[("r@1", 2.0)]), later];
        value(&results(Measure::Time, runs), "r@1")
    };
    let beside = |rounds| {
        let mut data = run(2, rounds, &[("r@1", 3.0)]);
        data.participants[1].is_neighbour = true;
        data
    };
    assert_eq!(after(run(2, 2, &[("r@1", 3.0)])), Some(3.0));
    assert_eq!(after(beside(4)), Some(3.0));
    assert_eq!(after(beside(2)), Some(2.0));
    assert_eq!(
        after(failing(beside(4), "r@1", "abcd", Status::Crash)),
        Some(2.0)
    );
}

#[test]
fn only_a_lasting_failure_of_a_version_with_a_mean_shrinks_its_line() {
    let covered = |benchmarks, status| {
        let data = failing(
            run(1, 2, &[("r@1", 2.0), ("r@2", 2.0)]),
            "r@2",
            benchmarks,
            status,
        );
        let results = results(Measure::Time, vec![data]);
        ["r@1", "r@2"].map(|name| version(&results, name).figure.coverage.benchmarks)
    };
    assert_eq!(covered("a", Status::Crash), [3, 3]);
    assert_eq!(covered("a", Status::Interrupted), [4, 3]);
    assert_eq!(covered("ab", Status::Crash), [2, 2]);
    assert_eq!(covered("abc", Status::Crash), [4, 0]);
}

#[test]
fn hosts_stay_apart_unless_they_ran_shards_of_one_snapshot() {
    let hosts = |snapshot: Option<&str>, shards: &[(&str, u32)]| -> Vec<String> {
        let shard = |((host, shard), ordinal): (&(&str, u32), i64)| {
            let mut data = run(ordinal, 2, &[("r@1", 2.0)]);
            data.run.host = host.to_string();
            (data.run.shard, data.run.shards) = (*shard, 2);
            data.run.snapshot = snapshot.map(str::to_owned);
            data
        };
        let all = all_hosts(
            Measure::Time,
            shards.iter().zip(1..).map(shard).collect(),
            &[],
        );
        all.into_iter().map(|results| results.host).collect()
    };
    assert_eq!(hosts(None, &[("x", 1), ("y", 2)]), ["x", "y"]);
    assert_eq!(hosts(Some("s"), &[("x", 1), ("y", 2)]), ["x+y"]);
    assert_eq!(
        hosts(Some("s"), &[("x", 1), ("x", 2), ("y", 2)]),
        ["x", "y"]
    );
    assert_eq!(
        hosts(Some("s"), &[("x", 1), ("y", 2), ("z", 1), ("w", 2)]),
        ["w+z", "x+y"]
    );
}

#[test]
fn absolute_figures_are_scaled_to_the_quietest_run_that_they_are_linked_to() {
    let runs = vec![
        run(1, 2, &[("r@1", 30.0), ("r@2", 15.0)]),
        run(2, 2, &[("r@2", 10.0), ("r@3", 8.0)]),
        run(3, 2, &[("r@3", 16.0), ("r@4", 8.0)]),
        run(4, 2, &[("r@5", 2.0)]),
    ];
    let results = results(Measure::Startup, runs);
    let values = ["r@1", "r@2", "r@3", "r@4", "r@5"].map(|name| value(&results, name).unwrap());
    assert_eq!(values, [20.0, 10.0, 8.0, 4.0, 2.0]);
    assert!(
        matches!(version(&results, "r@4").figure.caveats[0], Caveat::Scaled(factor) if rounded(factor) == 2.0)
    );
    assert_eq!(change(&results, "r@4", "r@5"), (0.5, Route::Apart, None));
}

#[test]
fn a_change_takes_the_most_direct_route() {
    // The second run was under a load that doubled every slowdown.
    let runs = vec![
        run(1, 2, &[("r@1", 4.0), ("r@2", 3.0), ("s@1", 5.0)]),
        run(2, 2, &[("r@2", 6.0), ("r@3", 3.0)]),
    ];
    let results = results(Measure::Time, runs);
    let [faster, slower] = [Verdict::Faster, Verdict::Slower].map(Some);
    assert_eq!(
        change(&results, "r@1", "r@2"),
        (0.75, Route::Together, faster)
    );
    assert_eq!(
        change(&results, "r@1", "r@3"),
        (0.375, Route::Chained, faster)
    );
    assert_eq!(
        change(&results, "r@3", "r@1"),
        (2.666667, Route::Chained, slower)
    );
    assert_eq!(change(&results, "s@1", "r@3"), (0.6, Route::Apart, faster));

    let ends = results.only(|one| one.key.version != "2.0.0");
    let line = ends.runtimes().next().unwrap();
    let only_change = &line.changes(ChangeKind::Version).next().unwrap().change;
    assert_eq!(
        rounded(only_change.cost.ratio()),
        0.375,
        "it is still chained"
    );
}

#[test]
fn ranks_follow_the_changes_and_not_the_figures() {
    // A later run under load has doubled the figure of the faster runtime alone.
    let runs = vec![
        run(1, 2, &[("r@1", 2.0), ("s@1", 3.0)]),
        run(2, 2, &[("r@1", 4.0)]),
    ];
    let results = results(Measure::Time, runs);
    let ranking = Ranking::of(&results.entrants(FeatureSet::Baseline));
    assert_eq!(value(&results, "r@1"), Some(4.0));
    assert_eq!(ranking.entrants[0].version.key.line.runtime, "r");
    assert_eq!([ranking.ranks(0), ranking.ranks(1)], [(1, 1), (2, 2)]);
}

#[test]
fn equal_runtimes_are_seldom_ranked_apart_however_many_pairs_they_make() {
    let mut random = fastrand::Rng::with_seed(1);
    let equals = ["r@1", "s@1", "t@1", "u@1", "v@1", "w@1"].map(|name| (name, 2.0));
    let has_false_rank = |_: &u32| {
        let mut data = run(1, 6, &equals);
        for timing in data.samples.iter_mut().flat_map(|one| &mut one.outcome) {
            timing.ns_per_op *= (0.2 * crate::testing::normal(&mut random)).exp();
        }
        let results = results(Measure::Time, vec![data]);
        let ranking = Ranking::of(&results.entrants(FeatureSet::Baseline));
        ranking.entrants.iter().any(|one| !one.behind.is_empty())
    };
    // At 5% for each of the 15 pairs, it would be over a third.
    let false_ranks = (0..200).filter(has_false_rank).count();
    assert!(false_ranks <= 16, "{false_ranks} of 200");
}

#[test]
fn a_wanted_version_displaces_its_stand_in_once_it_has_a_mean() {
    let dated = Dated {
        host: "host".to_owned(),
        engine: engine("r@1").0.id(),
        runtime: "r".to_owned(),
        mode: NATIVE.to_owned(),
        feature_set: FeatureSet::Baseline,
        as_of: jiff::civil::date(2026, 6, 23),
        wanted_version: "2.0.0".to_owned(),
    };
    let dates_of = |failed: &str| {
        let data = failing(
            run(1, 2, &[("r@1", 2.0), ("r@2", 2.0)]),
            "r@2",
            failed,
            Status::Crash,
        );
        let results = all_hosts(Measure::Time, vec![data], std::slice::from_ref(&dated)).remove(0);
        ["r@1", "r@2"].map(|name| {
            version(&results, name)
                .dates
                .first()
                .map(|when| when.stand_in)
        })
    };
    assert_eq!(dates_of(""), [None, Some(false)]);
    assert_eq!(dates_of("abc"), [Some(true), None]);
}
