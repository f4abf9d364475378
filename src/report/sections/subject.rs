//! What a report is about: the results of one series on one host, and the records beside them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::{
    analysis::Results,
    model::record::{Host, Kind, Series},
    report::{measures, words},
    store::{Db, FeatureSupport, RunRow},
};

pub struct Subject {
    pub title: String,
    pub results: Results,
    /// Several, if the series was measured in shards.
    pub hosts: Vec<Host>,
    /// All runs of the series, whether they count or not, oldest first.
    pub runs: Vec<RunRow>,
    /// What the recipes of its runs say against their figures.
    pub recipe_caveats: Vec<String>,
    pub support: Vec<FeatureSupport>,
    /// What its suite is, where the suite says so.
    pub about: Option<String>,
    /// What each benchmark does, where its suite says so.
    pub descriptions: BTreeMap<String, String>,
    /// Every runtime that has a figure in the report on this host, in this series or another.
    pub engines: BTreeSet<String>,
    /// Whose figures they are and where they come from, if they are not the user's own.
    pub credit: Option<String>,
    /// Whether its image is of each date's best build, in place of a line for each feature set.
    pub draws_best_builds: bool,
}

/// The suite, and what sets this series apart from its others.
pub fn title(series: &Series) -> String {
    let mut traits = series.options.clone();
    traits.extend(series.arguments.clone());
    match series.selection.as_str() {
        "quick" => traits.push("quick".to_owned()),
        "some" => traits.push(words::count(series.benchmarks.len(), "benchmark")),
        _ => {}
    }
    if series.copies > 1 {
        traits.push(format!("{} copies", series.copies));
    }
    if traits.is_empty() {
        series.suite.clone()
    } else {
        format!("{} ({})", series.suite, traits.join(", "))
    }
}

/// Whether `label` is this host, or a list of the hosts of several shards that includes it.
pub fn includes_host(label: &str, host: &str) -> bool {
    label == host || label.split('+').any(|one| one == host)
}

impl Subject {
    /// Reads the records that go with `results`.
    pub fn read(db: &Db, results: Results) -> Result<Self> {
        let Results { series, host, .. } = &results;
        let mut hosts = db.hosts()?;
        hosts.retain(|one| includes_host(host, &one.host));
        let mut runs = db.run_rows(Some(&series.id()))?;
        runs.retain(|run| includes_host(host, &run.host));
        let mut support = db.feature_support()?;
        support.retain(|probe| includes_host(host, &probe.host));
        Ok(Self {
            title: title(series),
            hosts,
            runs,
            recipe_caveats: db.caveats(&series.id())?,
            support,
            about: None,
            descriptions: BTreeMap::new(),
            engines: BTreeSet::new(),
            credit: None,
            draws_best_builds: false,
            results,
        })
    }

    pub fn is_comparison(&self) -> bool {
        self.results.series.kind != Kind::Run
    }

    /// Where it was measured, as a sentence.
    pub fn machine(&self) -> String {
        match (&self.credit, &self.hosts[..]) {
            (Some(credit), _) => credit.clone(),
            (None, [host]) => format!("Measured on {}.", host.cpu),
            (None, hosts) => format!("Measured on {}.", words::count(hosts.len(), "host")),
        }
    }

    /// Its title and its measure.
    pub fn heading(&self) -> String {
        format!(
            "{}: {}",
            self.title,
            measures::name(self.results.series.measure)
        )
    }
}
