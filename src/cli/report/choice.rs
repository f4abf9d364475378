//! Which series a report shows, and which of their versions.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use anyhow::{Result, bail, ensure};

use crate::{
    analysis::{LineId, VersionKey},
    cli::{app, usage},
    model::{
        feature::FeatureSet,
        measure::Measure,
        names::{Named, some_of, unknown},
        record::{Kind, Series},
        selection::RuntimeSpec,
        version::Version,
    },
    report::{
        measures,
        sections::subject::{self, Subject, includes_host},
        words,
    },
    store::{Db, SeriesRow},
};

/// In `--features`, each date's best build among the other sets that are named, or among all.
const BEST: &str = "best";

#[derive(clap::Args, Default)]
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
    /// Only these feature sets, or all; best draws each date's best build in an svg [default: all on the page, else the one with the most figures]
    #[arg(long, value_name = "SET,…", value_delimiter = ',')]
    pub features: Vec<String>,
    /// Every series, and not only the fullest of each suite, host and measure
    #[arg(long)]
    all: bool,
    /// Every series but those whose workload has been built anew, which is what `update` continues.
    #[arg(skip)]
    pub all_current: bool,
}

/// What a report shows.
pub struct Contents {
    pub subjects: Vec<Subject>,
    /// A sentence on the series that are not shown, or nothing.
    pub footnote: String,
}

/// A series on a host.
struct Candidate {
    row: SeriesRow,
    series: Series,
    /// Its versions, other than the native build. A comparison has none.
    versions: Vec<VersionKey>,
    /// Whether its workload has since been measured in another build.
    is_outdated: bool,
}

impl Candidate {
    fn is_comparison(&self) -> bool {
        self.series.kind != Kind::Run
    }

    fn is_rebuilt_by(&self, other: &Self) -> bool {
        (&other.row.host, other.series.kind) == (&self.row.host, self.series.kind)
            && other.row.latest > self.row.latest
            && other.series.rebuilds(&self.series)
    }

    /// What the series have in common of which a report shows one.
    fn group(&self) -> impl Ord + use<'_> {
        // Two builds are compared on each runtime in a series of its own.
        let point = self.series.reference_point;
        let runtime = point.filter(|(_, feature_set)| *feature_set == FeatureSet::OldBuild);
        (
            &self.row.suite,
            &self.row.host,
            self.series.measure,
            runtime,
        )
    }

    fn has(&self, spec: &RuntimeSpec) -> bool {
        self.versions.iter().any(|key| names_version(spec, key))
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

/// Every series with figures, the fullest first.
fn candidates(db: &Db) -> Result<Vec<Candidate>> {
    ensure!(!db.is_empty()?, app::NO_RESULTS);
    let mut all = Vec::new();
    for row in db.series_with_figures()? {
        let mut versions = db.versions(&row.series, &row.host)?;
        versions.retain(|key| !key.line.is_native());
        all.push(Candidate {
            series: db.series(&row.series)?,
            row,
            versions,
            is_outdated: false,
        });
    }
    ensure!(
        !all.is_empty(),
        "no finished run counts yet; `wasmdig runs` lists what is stored"
    );
    for index in 0..all.len() {
        all[index].is_outdated = all.iter().any(|other| all[index].is_rebuilt_by(other));
    }
    Ok(all)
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

fn names_line(spec: &RuntimeSpec, line: &LineId) -> bool {
    spec.name.eq_ignore_ascii_case(&line.runtime)
        && spec
            .mode
            .as_ref()
            .is_none_or(|mode| mode.eq_ignore_ascii_case(&line.mode))
}

fn names_version(spec: &RuntimeSpec, key: &VersionKey) -> bool {
    let is_version =
        |typed: &String| *typed == key.version || Version::new(&key.version).starts_with(typed);
    names_line(spec, &key.line) && spec.version.as_ref().is_none_or(is_version)
}

/// Tells each subject which runtimes have a figure in any subject of its host.
fn name_engines(subjects: &mut [Subject]) {
    let mut by_host: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for Subject { results, .. } in subjects.iter() {
        let measured = results.runtimes().filter(|line| line.newest().is_some());
        let engines = by_host.entry(results.host.clone()).or_default();
        engines.extend(measured.map(|line| words::line(&line.id)));
    }
    for subject in subjects {
        subject.engines = by_host[&subject.results.host].clone();
    }
}

impl Choice {
    fn has_in_features(&self, word: &str) -> bool {
        let mut names = self.features.iter();
        names.any(|name| name.trim().eq_ignore_ascii_case(word))
    }

    /// The feature sets that were named. None stands for all.
    fn feature_sets(&self) -> Result<Vec<FeatureSet>> {
        if self.has_in_features("all") {
            return Ok(Vec::new());
        }
        let names = self.features.iter().map(|name| name.trim());
        let sets = names.filter(|name| !name.eq_ignore_ascii_case(BEST));
        sets.map(|name| name.parse().map_err(usage)).collect()
    }

    fn wants(&self, sets: &[FeatureSet], key: &VersionKey) -> bool {
        (sets.is_empty() || sets.contains(&key.line.feature_set))
            && (self.runtime.is_empty() || self.runtime.iter().any(|spec| names_version(spec, key)))
    }

    /// Fails if a runtime, a version or a feature set that was named has no results in `all`.
    fn check_names(&self, all: &[Candidate], sets: &[FeatureSet]) -> Result<()> {
        let keys = || all.iter().flat_map(|one| &one.versions);
        for spec in &self.runtime {
            let on_line = || keys().filter(|key| names_line(spec, &key.line));
            if on_line().next().is_none() {
                let known: BTreeSet<String> = keys().map(|key| words::line(&key.line)).collect();
                let without_version = RuntimeSpec {
                    version: None,
                    ..spec.clone()
                };
                bail!(unknown("runtime", &without_version.to_string(), known));
            }
            if !on_line().any(|key| names_version(spec, key)) {
                let known: BTreeSet<_> = on_line().map(|key| Version::new(&key.version)).collect();
                let kind = format!("version of {}", spec.name);
                let typed = spec.version.as_deref().unwrap_or_default();
                bail!(unknown(&kind, typed, known.iter().map(Version::as_str)));
            }
        }
        let stored: BTreeSet<_> = keys().map(|key| key.line.feature_set).collect();
        if let Some(set) = sets.iter().find(|set| !stored.contains(set)) {
            let stored = stored.iter().map(|set| set.name()).collect::<Vec<_>>();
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
        let stored = all
            .iter()
            .map(|one| one.series.measure)
            .collect::<BTreeSet<_>>();
        if let Some(measure) = self
            .measure
            .iter()
            .find(|measure| !stored.contains(measure))
        {
            let stored = stored
                .iter()
                .map(|measure| measure.name())
                .collect::<Vec<_>>();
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
                .for_each(|one| one.versions.retain(|key| self.wants(sets, key)));
            all.retain(|one| !one.versions.is_empty());
            ensure!(
                !all.is_empty(),
                "none of those runtimes was measured on those feature sets; leave out -r or --features"
            );
        }
        Ok(())
    }

    /// A candidate's results, without the versions that were not asked for.
    fn read(&self, db: &Db, candidate: &Candidate, title: String) -> Result<Subject> {
        let mut results = db.results_on(&candidate.series, &candidate.row.host)?;
        if !self.runtime.is_empty() || !self.features.is_empty() {
            let wanted: BTreeSet<&VersionKey> = candidate.versions.iter().collect();
            results = results.only(|version| wanted.contains(&version.key));
        }
        results.are_named = self.runtime.iter().any(|spec| spec.version.is_some());
        Ok(Subject {
            title,
            draws_best_builds: self.has_in_features(BEST),
            ..Subject::read(db, results)?
        })
    }

    /// Puts first the series most worth showing, which with `-r` has most of what was named.
    fn order(&self, all: &mut [Candidate], host: Option<&str>) {
        let is_narrowed = !self.runtime.is_empty() || !self.features.is_empty();
        all.sort_by_cached_key(|one| {
            let named = self.runtime.iter().filter(|spec| one.has(spec)).count();
            let fit = is_narrowed.then_some(Reverse((named, one.versions.len())));
            (
                one.is_comparison(),
                // A host's name also fits the shards that it ran with others.
                host.is_some_and(|host| host != one.row.host),
                one.is_outdated,
                one.series.measure,
                fit,
            )
        });
    }

    /// What a series that is left out has, and the `shown` one of its group has not.
    fn contrast(&self, other: &Candidate, shown: &Candidate) -> String {
        let mut text = String::new();
        if other.series.reference != shown.series.reference {
            text += &format!(", against {}", other.series.reference);
        }
        let only_there = self
            .runtime
            .iter()
            .filter(|spec| other.has(spec) && !shown.has(spec));
        let only_there: Vec<String> = only_there.map(RuntimeSpec::to_string).collect();
        if !only_there.is_empty() {
            text += &format!(", which alone has {}", words::and(&only_there));
        }
        text
    }

    /// With `only_one`, the first series alone is shown.
    pub fn load(&self, db: &Db, host: Option<&str>, only_one: bool) -> Result<Contents> {
        if self.has_in_features(BEST) && !only_one {
            bail!(usage(
                "--features best draws a chart; add -o FILE.svg, or leave it out for the section \
                 \"Best build by year\""
            ));
        }
        let sets = self.feature_sets()?;
        let mut fitting = candidates(db)?;
        self.narrow(&mut fitting, host, &sets)?;
        self.order(&mut fitting, host);
        let has_other_hosts = fitting
            .iter()
            .any(|one| one.row.host != fitting[0].row.host);
        let shows_comparisons = fitting[0].is_comparison();
        let mut shown: Vec<(&Candidate, String)> = Vec::new();
        let mut others = Vec::new();
        let mut firsts = BTreeMap::new();
        for one in &fitting {
            let mut title = subject::title(&one.series);
            if has_other_hosts {
                title += &format!(" on {}", one.row.host);
            }
            if one.is_outdated && !one.is_comparison() {
                title += ", an earlier build";
            }
            let first = *firsts.entry(one.group()).or_insert(one);
            let is_first = std::ptr::eq(first, one);
            let is_shown = match only_one {
                true => shown.is_empty(),
                false => {
                    let is_current = self.all_current && !one.is_outdated;
                    one.is_comparison() == shows_comparisons
                        && (self.all || is_current || self.series.is_some() || is_first)
                }
            };
            if !is_shown {
                others.push(one.mention(&title) + &self.contrast(one, first));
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
        let titles: Vec<String> = shown.iter().map(|(_, title)| title.clone()).collect();
        shown.sort_by_key(|(_, title)| titles.iter().position(|other| other == title));
        let subjects = shown
            .into_iter()
            .map(|(one, title)| self.read(db, one, title));
        let mut subjects = subjects.collect::<Result<Vec<_>>>()?;
        name_engines(&mut subjects);
        let advice = match (only_one, has_other_hosts) {
            (true, true) => "Draw one with --series ID --host NAME",
            (true, false) => "Draw one with --series ID",
            (false, _) => "Show one with --series ID",
        };
        let footnote = if others.is_empty() {
            String::new()
        } else {
            format!("Other series: {}. {advice}.", some_of(&others, 6))
        };
        Ok(Contents { subjects, footnote })
    }
}
