//! Which runs add up: those of one host, or the shards of one snapshot on several hosts.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::measurement::RunResults;
use crate::model::record::Run;

fn are_shards_of_one(one: &Run, other: &Run) -> bool {
    (&one.snapshot, one.shards) == (&other.snapshot, other.shards)
}

/// Whether a run's figures stand under its own host's name, and need no other host's.
fn stands_alone(run: &Run, runs: &[&Run]) -> bool {
    let own = runs
        .iter()
        .filter(|other| are_shards_of_one(run, other) && other.host == run.host);
    run.snapshot.is_none()
        || own.map(|other| other.shard).collect::<BTreeSet<_>>().len() == run.shards as usize
}

/// The name under which each run's figures stand, by its id. Hosts are never pooled, but a set of
/// shards of one snapshot adds up, under all its hosts' names, unless one host ran every shard.
fn labels(runs: &[&Run]) -> HashMap<i64, String> {
    let mut sets: Vec<Vec<&Run>> = Vec::new();
    let mut labels = HashMap::new();
    for run in runs {
        if stands_alone(run, runs) {
            labels.insert(run.id, run.host.clone());
            continue;
        }
        // It joins a set in which its host has run this shard, or else the latest that lacks the shard.
        let latest_with = |host: Option<&String>| {
            sets.iter().rposition(|set| {
                let holder = set.iter().find(|one| one.shard == run.shard);
                are_shards_of_one(run, set[0]) && holder.map(|one| &one.host) == host
            })
        };
        match latest_with(Some(&run.host)).or_else(|| latest_with(None)) {
            Some(index) => sets[index].push(run),
            None => sets.push(vec![run]),
        }
    }
    for set in sets {
        let hosts: BTreeSet<&str> = set.iter().map(|run| run.host.as_str()).collect();
        let label = hosts.into_iter().collect::<Vec<_>>().join("+");
        labels.extend(set.iter().map(|run| (run.id, label.clone())));
    }
    labels
}

/// The runs by the name under which their figures stand, in their given order.
pub fn grouped(runs: Vec<RunResults>) -> BTreeMap<String, Vec<RunResults>> {
    let labels = labels(&runs.iter().map(|one| &*one.run).collect::<Vec<_>>());
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for results in runs {
        let label = labels[&results.run.id].clone();
        groups.entry(label).or_default().push(results);
    }
    groups
}
