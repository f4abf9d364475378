//! Which series a report shows, and which of their versions.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};

use crate::{
    analysis::{
        figures::{ConfigurationKey, FeatureSupport, Line, RunRow},
        measure_rows::ChangeKind,
    },
    cli::{app, usage},
    model::{
        feature::FeatureSet,
        measure::Measure,
        names::{Named, some_of, unknown},
        record::{Host, Kind, NATIVE, Series},
        selection::RuntimeSpec,
        version::Version,
    },
    report::{measures, sections, sections::StoredSeries, words},
    store::{Db, SeriesRow},
};

#[derive(clap::Args)]
pub struct Choice {
    /// Only this suite
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    /// Only this series or comparison, by its id or the start of it
    #[arg(long, value_name = "ID")]
    series: Option<String>,
    /// Only these runtimes or versions, ranked among themselves
    #[arg(
        short,
        long,
        value_name = "NAME[@VERSION][:MODE],…",
        value_delimiter = ','
    )]
    runtime: Vec<RuntimeSpec>,
    /// Only these measures
    #[arg(
        long,
        value_name = "NAME,…",
        value_delimiter = ',',
        ignore_case = true,
        hide_possible_values = true
    )]
    measure: Vec<Measure>,
    /// Only these feature sets, or all [default: all on the page, else the one with the most figures]
    #[arg(long, value_name = "SET,…", value_delimiter = ',')]
    pub features: Vec<String>,
    /// Every series, and not only the fullest of each suite, host and measure
    #[arg(long)]
    all: bool,
}

/// What a report shows.
pub struct Contents {
    pub all_series: Vec<StoredSeries>,
    /// A sentence on the series that are not shown, or nothing.
    pub footnote: String,
}

/// A series on a host.
#[derive(Clone)]
struct Candidate {
    row: SeriesRow,
    series: Series,
    /// Its versions, other than the native build. A comparison has none.
    places: Vec<ConfigurationKey>,
}

impl Candidate {
    fn is_comparison(&self) -> bool {
        self.series.kind != Kind::Run
    }

    /// Whether its workload has since been rebuilt.
    fn is_outdated(&self, all: &[Self]) -> bool {
        all.iter().any(|other| {
            (&other.row.host, other.series.kind) == (&self.row.host, self.series.kind)
                && other.row.last_run > self.row.last_run
                && other.series.rebuilds(&self.series)
        })
    }

    fn is_total_of(&self, other: &Self) -> bool {
        other.series.measure.is_time()
            && !other.is_comparison()
            && self.row.host == other.row.host
            && self.series == other.series.clone().measuring(Measure::Total)
    }

    /// How it is named among the series that are not shown.
    fn mention(&self, title: &str) -> String {
        let measure = self.series.measure;
        let what = if measure.is_time() {
            String::new()
        } else {
            format!(": {}", measures::name(measure))
        };
        let kind = if self.is_comparison() {
            ", compared"
        } else {
            ""
        };
        format!("{} {title}{what}{kind}", self.row.series)
    }
}

/// Every series with figures, the one most worth showing first.
fn candidates(db: &Db) -> Result<Vec<Candidate>> {
    ensure!(!db.is_empty()?, app::NO_RESULTS);
    let mut all = Vec::new();
    for row in db.series_with_figures()? {
        let mut places = db.places(&row.series, &row.host)?;
        places.retain(|place| place.line.runtime != NATIVE);
        all.push(Candidate {
            series: db.series(&row.series)?,
            row,
            places,
        });
    }
    ensure!(
        !all.is_empty(),
        "no finished run counts yet; `wasmdig runs` lists what is stored"
    );
    let mut ordered = all.clone();
    ordered.sort_by_cached_key(|one| {
        (
            one.is_comparison(),
            one.is_outdated(&all),
            one.series.measure,
        )
    });
    Ok(ordered)
}

/// Whether `label` is this host, or a list of the hosts of several shards that includes it.
fn includes_host(label: &str, host: &str) -> bool {
    label == host || label.split('+').any(|one| one == host)
}

/// Keeps the candidates whose `field` fits what was typed, if anything was. An error calls it a `kind`.
fn keep_matching(
    all: &mut Vec<Candidate>,
    kind: &str,
    typed: Option<&str>,
    field: fn(&SeriesRow) -> &String,
    fits: fn(&str, &str) -> bool,
) -> Result<()> {
    let Some(typed) = typed else { return Ok(()) };
    let known: BTreeSet<String> = all.iter().map(|one| field(&one.row)).cloned().collect();
    all.retain(|one| fits(field(&one.row), typed));
    ensure!(!all.is_empty(), unknown(kind, typed, known));
    Ok(())
}

fn names_line(spec: &RuntimeSpec, line: &Line) -> bool {
    spec.name.eq_ignore_ascii_case(&line.runtime)
        && spec
            .mode
            .as_ref()
            .is_none_or(|mode| mode.eq_ignore_ascii_case(&line.mode))
}

fn names_place(spec: &RuntimeSpec, place: &ConfigurationKey) -> bool {
    let is_version =
        |typed: &String| *typed == place.version || Version::new(&place.version).starts_with(typed);
    names_line(spec, &place.line) && spec.version.as_ref().is_none_or(is_version)
}

/// The rows that belong to no one series, which are read once for all of them.
struct SharedRows {
    hosts: Vec<Host>,
    runs: Vec<RunRow>,
    support: Vec<FeatureSupport>,
}

impl SharedRows {
    fn read(db: &Db) -> Result<Self> {
        Ok(Self {
            hosts: db.hosts()?,
            runs: db.all_rows()?,
            support: db.all_rows()?,
        })
    }

    fn stored_series(&self, db: &Db, candidate: &Candidate, title: String) -> Result<StoredSeries> {
        let Candidate { row, series, .. } = candidate;
        let ran_on = |host: &str| includes_host(&row.host, host);
        let hosts = self.hosts.iter().filter(|host| ran_on(&host.host));
        let runs = self
            .runs
            .iter()
            .filter(|run| run.series == row.series && ran_on(&run.host));
        let support = self.support.iter().filter(|probe| ran_on(&probe.host));
        Ok(StoredSeries {
            title,
            series: series.clone(),
            hosts: hosts.cloned().collect(),
            figures: db.figures(&row.series, &row.host)?,
            total: None,
            runs: runs.cloned().collect(),
            caveats: db.caveats(&row.series)?.into_iter().collect(),
            support: support.cloned().collect(),
            about: None,
            descriptions: BTreeMap::new(),
            engines: BTreeSet::new(),
            has_named_versions: false,
        })
    }
}

/// Tells each series which runtimes have a figure in any of those of its host.
fn name_engines(all_series: &mut [StoredSeries]) {
    let mut by_host: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for row in all_series
        .iter()
        .flat_map(|stored| &stored.figures.measures)
    {
        let line = &row.place.line;
        if row.amount.value.is_some() && line.runtime != NATIVE {
            by_host
                .entry(line.host.clone())
                .or_default()
                .insert(words::line(line));
        }
    }
    for stored in all_series {
        let host = stored
            .figures
            .measures
            .first()
            .map(|row| &row.place.line.host);
        stored.engines = host
            .and_then(|host| by_host.get(host))
            .cloned()
            .unwrap_or_default();
    }
}

impl Choice {
    /// The feature sets that were named. None stands for all.
    fn feature_sets(&self) -> Result<Vec<FeatureSet>> {
        if self
            .features
            .iter()
            .any(|name| name.trim().eq_ignore_ascii_case("all"))
        {
            return Ok(Vec::new());
        }
        self.features
            .iter()
            .map(|name| name.trim().parse().map_err(usage))
            .collect()
    }

    fn wants(&self, sets: &[FeatureSet], place: &ConfigurationKey) -> bool {
        (sets.is_empty() || sets.contains(&place.line.feature_set))
            && (self.runtime.is_empty() || self.runtime.iter().any(|spec| names_place(spec, place)))
    }

    /// Fails if a runtime, a version or a feature set that was named has no results in `all`.
    fn check_names(&self, all: &[Candidate], sets: &[FeatureSet]) -> Result<()> {
        let places = || all.iter().flat_map(|one| &one.places);
        for spec in &self.runtime {
            let on_line = Vec::from_iter(places().filter(|place| names_line(spec, &place.line)));
            if on_line.is_empty() {
                let known = BTreeSet::from_iter(places().map(|place| words::line(&place.line)));
                bail!(unknown(
                    "runtime",
                    &RuntimeSpec {
                        version: None,
                        ..spec.clone()
                    }
                    .to_string(),
                    known
                ));
            }
            if !on_line.iter().any(|place| names_place(spec, place)) {
                let known =
                    BTreeSet::from_iter(on_line.iter().map(|place| Version::new(&place.version)));
                let kind = format!("version of {}", spec.name);
                bail!(unknown(
                    &kind,
                    spec.version.as_deref().unwrap_or_default(),
                    known.iter().map(Version::as_str)
                ));
            }
        }
        let stored = BTreeSet::from_iter(places().map(|place| place.line.feature_set));
        if let Some(set) = sets.iter().find(|set| !stored.contains(set)) {
            let stored = Vec::from_iter(stored.iter().map(|set| set.name()));
            bail!(
                "nothing here was built for {set}, only for {}; `wasmdig run --features {set}` measures it",
                words::and(&stored)
            );
        }
        Ok(())
    }

    /// Keeps the series that fit the flags.
    fn narrow(
        &self,
        all: &mut Vec<Candidate>,
        host: Option<&str>,
        sets: &[FeatureSet],
    ) -> Result<()> {
        keep_matching(all, "host", host, |row| &row.host, includes_host)?;
        keep_matching(
            all,
            "suite",
            self.suite.as_deref(),
            |row| &row.suite,
            str::eq_ignore_ascii_case,
        )?;
        keep_matching(
            all,
            "series",
            self.series.as_deref(),
            |row| &row.series,
            |id, typed| id.starts_with(typed),
        )?;
        let stored = BTreeSet::from_iter(all.iter().map(|one| one.series.measure));
        if let Some(measure) = self
            .measure
            .iter()
            .find(|measure| !stored.contains(measure))
        {
            let stored = Vec::from_iter(stored.iter().map(|measure| measure.name()));
            bail!(
                "{measure} has not been measured here, only {}; `wasmdig run --measure {measure}` measures it",
                words::and(&stored)
            );
        }
        all.retain(|one| self.measure.is_empty() || self.measure.contains(&one.series.measure));
        if !self.runtime.is_empty() || !sets.is_empty() {
            ensure!(
                !all.iter().all(Candidate::is_comparison),
                "a comparison is shown whole; leave out -r and --features"
            );
            self.check_names(all, sets)?;
            all.iter_mut()
                .for_each(|one| one.places.retain(|place| self.wants(sets, place)));
            all.retain(|one| !one.places.is_empty());
            ensure!(
                !all.is_empty(),
                "none of those runtimes was measured on those feature sets; leave out -r or --features"
            );
        }
        Ok(())
    }

    /// Drops the versions that were not asked for.
    fn keep_wanted(&self, db: &Db, stored: &mut StoredSeries, candidate: &Candidate) -> Result<()> {
        let places = BTreeSet::from_iter(&candidate.places);
        let wanted = |place: &ConfigurationKey| places.contains(place);
        stored.has_named_versions = self.runtime.iter().any(|spec| spec.version.is_some());
        if stored.has_named_versions {
            // The versions that remain have other neighbours, and their lines other ends.
            let changes = &mut stored.figures.changes;
            changes.retain(|row| matches!(row.kind, ChangeKind::Year | ChangeKind::Step));
            changes.extend(db.changes_among(&stored.series, &wanted)?);
        }
        stored.narrow(wanted);
        Ok(())
    }

    /// With `only_one`, the first series alone is shown.
    pub fn load(&self, db: &Db, host: Option<&str>, only_one: bool) -> Result<Contents> {
        let sets = self.feature_sets()?;
        let everything = candidates(db)?;
        let mut fitting = everything.clone();
        self.narrow(&mut fitting, host, &sets)?;
        let has_other_hosts = fitting
            .iter()
            .any(|one| one.row.host != fitting[0].row.host);
        let shows_comparisons = fitting[0].is_comparison();
        let mut shown: Vec<(&Candidate, String)> = Vec::new();
        let mut others = Vec::new();
        let mut seen = BTreeSet::new();
        for one in &fitting {
            let mut title = sections::title(&one.series);
            if has_other_hosts {
                title += &format!(" on {}", one.row.host);
            }
            let is_first = seen.insert((&one.row.suite, &one.row.host, one.series.measure));
            let is_shown = match only_one {
                true => shown.is_empty(),
                false => {
                    one.is_comparison() == shows_comparisons
                        && (self.all || self.series.is_some() || is_first)
                }
            };
            if !is_shown {
                others.push(one.mention(&title));
                continue;
            }
            if shown
                .iter()
                .any(|(other, taken)| *taken == title && other.series.measure == one.series.measure)
            {
                title += &format!(", series {}", one.row.series);
            }
            shown.push((one, title));
        }
        // The measures of one suite stand together.
        let titles = Vec::from_iter(shown.iter().map(|(_, title)| title.clone()));
        shown.sort_by_key(|(_, title)| titles.iter().position(|other| other == title));
        let shared = SharedRows::read(db)?;
        let mut all_series = Vec::new();
        for (one, title) in &shown {
            let mut stored = shared.stored_series(db, one, title.clone())?;
            if !one.is_comparison() {
                self.keep_wanted(db, &mut stored, one)?;
            }
            if let Some(total) = everything.iter().find(|other| other.is_total_of(one)) {
                stored.total = Some((
                    total.series.clone(),
                    db.figures(&total.row.series, &total.row.host)?,
                ));
            }
            all_series.push(stored);
        }
        name_engines(&mut all_series);
        let advice = if only_one {
            "Draw one with --series ID"
        } else {
            "Show one with --series ID"
        };
        let footnote = if others.is_empty() {
            String::new()
        } else {
            format!("Other series: {}. {advice}.", some_of(&others, 6))
        };
        Ok(Contents {
            all_series,
            footnote,
        })
    }
}
