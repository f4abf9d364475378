//! Which version stands for a runtime on each date.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::{
    caveat::Caveat,
    point::{LineId, Point},
};
use crate::model::{
    date::{Date, days_between},
    record::{Dated, EngineIdentity},
};

/// How far from 365 days apart two dates may be and still make a year.
const YEAR_SLACK_DAYS: i64 = 15;

/// When a version stood for its runtime, and for which version if not itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct AsOf {
    pub as_of: Option<Date>,
    pub year: Option<i16>,
    pub stand_in: bool,
    pub wanted_version: Option<String>,
}

impl AsOf {
    /// With nothing else `wanted`, a version stands for itself.
    pub fn new(as_of: Option<Date>, version: &str, wanted: Option<&str>) -> Self {
        let wanted = wanted.unwrap_or(version);
        Self {
            as_of,
            year: as_of.map(Date::year),
            stand_in: wanted != version,
            wanted_version: Some(wanted.to_owned()),
        }
    }
}

/// The caveat on a change between two dates, each with its version, if either is a stand-in.
pub fn stand_ins(ends: [(&str, &AsOf); 2]) -> Option<Caveat> {
    let [(old, then), (new, now)] = ends;
    let stand_ins = ends.into_iter().filter(|(_, when)| when.stand_in);
    let mut pairs: Vec<[String; 2]> = stand_ins
        .filter_map(|(version, when)| Some([version.to_owned(), when.wanted_version.clone()?]))
        .collect();
    pairs.dedup();
    (!pairs.is_empty()).then(|| Caveat::StandIns {
        pairs,
        hide_change: old == new && then.wanted_version != now.wanted_version,
    })
}

fn days_off_a_year(earlier: Date, later: Date) -> i64 {
    (days_between(earlier, later) - 365).abs()
}

pub fn are_a_year_apart(one: Date, other: Date) -> bool {
    days_off_a_year(one.min(other), one.max(other)) <= YEAR_SLACK_DAYS
}

/// The entry whose date is nearest to a year before `date`, if any is about a year before.
pub fn year_before<T>(date: Date, entries: &BTreeMap<Date, T>) -> Option<&T> {
    let days_before = |days: i64| date.saturating_sub(jiff::Span::new().days(days));
    let near =
        entries.range(days_before(365 + YEAR_SLACK_DAYS)..=days_before(365 - YEAR_SLACK_DAYS));
    let nearest = near.min_by_key(|(earlier, _)| days_off_a_year(**earlier, date))?;
    Some(nearest.1)
}

/// The dates of the points of one host.
pub struct Calendar {
    /// For each point, by its index, the dates that it stood for, oldest first.
    pub dates: Vec<Vec<AsOf>>,
    /// The dates whose stand-in has given way to the version that was wanted, with that engine's id.
    pub successors: Vec<(Dated, i64)>,
}

impl Calendar {
    /// `asked` is oldest request first, and `engines` has the engines of all hosts by their ids.
    pub fn of(points: &[Point], asked: &[Dated], engines: &HashMap<i64, EngineIdentity>) -> Self {
        let mut by_version: BTreeMap<(&LineId, &str), Vec<usize>> = BTreeMap::new();
        for (index, Point { key, .. }) in points.iter().enumerate() {
            let same_version = by_version.entry((&key.line, &key.version));
            same_version.or_default().push(index);
        }
        let mut chosen = BTreeMap::new();
        let mut successors = Vec::new();
        for dated in asked {
            let line = LineId {
                runtime: dated.runtime.clone(),
                mode: dated.mode.clone(),
                feature_set: dated.feature_set,
            };
            let resolved = engines.get(&dated.engine);
            let find = |version: &str, needs_mean: bool| {
                let indexes = by_version.get(&(&line, version))?.iter().copied();
                indexes
                    .filter(|index| points[*index].ran_on(&dated.host))
                    .filter(|index| points[*index].has_mean() || !needs_mean)
                    .max_by_key(|index| {
                        resolved.is_some_and(|one| one.source == points[*index].key.source)
                    })
            };
            // The version that was wanted displaces its stand-in, whichever command measured it.
            let found = find(&dated.wanted_version, true);
            let Some(index) = found.or_else(|| find(&resolved?.version, false)) else {
                continue;
            };
            let point = &points[index];
            if resolved.is_none_or(|engine| engine.version != point.key.version) {
                successors.push((dated.clone(), point.latest().id.0));
            }
            chosen.insert((&point.key.line, dated.as_of), (index, dated));
        }
        let mut dates = vec![Vec::new(); points.len()];
        for (index, dated) in chosen.into_values() {
            let version = &points[index].key.version;
            let wanted = Some(dated.wanted_version.as_str());
            dates[index].push(AsOf::new(Some(dated.as_of), version, wanted));
        }
        Self { dates, successors }
    }
}
