//! The host names that a merged file's runs get. Like machines derive the same name from their
//! hardware, and one's figures must not displace another's.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::Db;
use crate::{model::digest::Sha256, sys::host};

#[derive(Deserialize)]
struct RunOrigin {
    id: i64,
    host: String,
    /// Runs of earlier releases did not record it.
    machine: Option<String>,
}

/// The names in the merged database, by what they were in the file.
#[derive(Default)]
pub struct HostNames {
    of_run: HashMap<i64, String>,
    /// One name in the file may cover several machines.
    pub of_host: BTreeMap<String, BTreeSet<String>>,
    /// By a name in the file and an engine that ran under it.
    of_engine: HashMap<(String, i64), BTreeSet<String>>,
}

impl HostNames {
    /// The names for a row of the file that has this host, and perhaps a run or an engine.
    pub(super) fn for_row(&self, host: &str, run: Option<i64>, engine: Option<i64>) -> Vec<String> {
        if let Some(name) = run.and_then(|run| self.of_run.get(&run)) {
            return vec![name.clone()];
        }
        let of_engine = engine.and_then(|engine| self.of_engine.get(&(host.to_owned(), engine)));
        match of_engine.or(self.of_host.get(host)) {
            Some(names) => names.iter().cloned().collect(),
            None => vec![host.to_owned()],
        }
    }
}

impl Db {
    fn run_origins(&self) -> Result<Vec<RunOrigin>> {
        let sql = "SELECT id, host,
                       CASE WHEN json_valid(host_state) THEN host_state ->> 'machine' END AS machine
                   FROM raw_runs ORDER BY ordinal, run_id";
        self.get(sql, [])
    }

    /// A run that is here already keeps its name here. Each other run is `named`, or else follows
    /// the runs of its machine that are here. Failing that it keeps its name, with a suffix if that
    /// is a derived name and the run is another machine's. Shards of one snapshot add up under
    /// any names.
    pub fn host_names(&self, from: &Self, named: Option<&str>) -> Result<HostNames> {
        let own = self.run_origins()?;
        let known: HashMap<i64, &String> = own.iter().map(|run| (run.id, &run.host)).collect();
        let runs = from.run_origins()?;
        let mut derived = from.hosts()?;
        derived.retain(host::has_derived_name);
        let new_runs = runs.iter().filter(|run| !known.contains_key(&run.id));
        let new_hosts: BTreeSet<&String> = new_runs.map(|run| &run.host).collect();
        ensure!(
            named.is_none() || new_hosts.len() <= 1,
            "{} has new runs of {} hosts, which one name would mix; leave out --host",
            from.path.display(),
            new_hosts.len()
        );
        let mut by_machine: BTreeMap<_, Vec<&RunOrigin>> = BTreeMap::new();
        for run in &runs {
            let machine = (&run.host, &run.machine);
            by_machine.entry(machine).or_default().push(run);
        }
        let mut names = HostNames::default();
        for ((host, machine), runs) in by_machine {
            let suffix = match machine {
                _ if derived.iter().all(|one| one.host != *host) => None,
                Some(machine) => (*machine != host::machine()).then(|| machine.clone()),
                None => (own.iter().any(|run| run.host == *host))
                    .then(|| Sha256::of_value(&runs[0].id).as_str()[..6].to_owned()),
            };
            let by_itself = suffix.map_or(host.clone(), |suffix| format!("{host}-{suffix}"));
            let followed = runs.iter().rev().find_map(|run| known.get(&run.id));
            let name = named
                .or(followed.map(|name| name.as_str()))
                .unwrap_or(&by_itself);
            for run in runs {
                let name = known.get(&run.id).map_or(name, |name| name);
                names.of_run.insert(run.id, name.to_owned());
                names
                    .of_host
                    .entry(host.clone())
                    .or_default()
                    .insert(name.to_owned());
            }
        }
        let points =
            "SELECT DISTINCT run, host, engine FROM raw_points JOIN raw_runs r ON r.id = run";
        for (run, host, engine) in from.get::<(i64, String, i64)>(points, [])? {
            let of_engine = names.of_engine.entry((host, engine)).or_default();
            of_engine.insert(names.of_run[&run].clone());
        }
        Ok(names)
    }
}
