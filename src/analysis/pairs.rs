//! Any two versions of a series against each other, overall and on each benchmark.

use std::collections::BTreeMap;

use super::{
    basis::Basis,
    cell::Names,
    changes,
    cohort::{self, Cohort},
    figures::{Change, ConfigurationKey, Coverage, Line},
    measured_line::MeasuredLine,
    measurement::RunResults,
    point::{Point, Ratio},
    scale,
    stats::ALPHA,
};
use crate::model::record::Series;

/// How a change was arrived at, the most direct first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    /// Both versions ran in one run, and were compared round by round.
    Together,
    /// It is the product of the changes from version to version, each taken within one run.
    Chained,
    /// It is the quotient of two figures from different runs.
    Apart,
}

/// A change in the measure's own terms.
#[derive(Debug, Clone, Copy)]
pub struct BothWays {
    /// The second version over the first.
    pub forward: Change,
    pub backward: Change,
    pub route: Route,
}

#[derive(Debug, Clone)]
pub struct VersionPair {
    pub overall: BothWays,
    pub coverage: Coverage,
    pub notes: Vec<String>,
    /// In the order of the series' benchmarks. As in a comparison, these intervals are widened for
    /// how many there are.
    pub benchmarks: Vec<Option<BothWays>>,
}

/// A point, by its line and its index there.
type Index<'a> = (&'a Line, usize);

struct Lines<'a> {
    cohort: &'a Cohort<'a>,
    lines: BTreeMap<&'a Line, MeasuredLine<'a>>,
    /// The ratio of each point of a line to the one before it. Many pairs are chained from these.
    links: BTreeMap<(&'a Line, Names<'a>), Vec<Option<Ratio>>>,
}

impl<'a> Lines<'a> {
    fn of(cohort: &'a Cohort<'a>) -> Self {
        let lines = MeasuredLine::all(cohort).into_iter();
        Self {
            cohort,
            lines: lines.map(|one| (one.line, one)).collect(),
            links: BTreeMap::new(),
        }
    }

    fn find(&self, place: &ConfigurationKey) -> Option<(Index<'a>, &'a Point)> {
        let (line, MeasuredLine { points, .. }) = self.lines.get_key_value(&place.line)?;
        let index = points.iter().position(|point| point.place == *place)?;
        Some(((line, index), points[index]))
    }

    fn chained(
        &mut self,
        [(line, from), (other, to)]: [Index<'a>; 2],
        names: &Names<'a>,
    ) -> Option<Ratio> {
        let points = &self.lines.get(line).filter(|_| line == other)?.points;
        let links = self.links.entry((line, names.clone())).or_insert_with(|| {
            Vec::from_iter(points.windows(2).map(|pair| pair[1].over(pair[0], names)))
        });
        changes::chain(links.get(from..to)?.iter().copied())
    }

    fn pair(&mut self, [first, second]: [&ConfigurationKey; 2]) -> Option<VersionPair> {
        let cohort = self.cohort;
        let (from, before) = self.find(first)?;
        let (to, after) = self.find(second)?;
        // Along a line the benchmarks are those of the view `changes`, so that the two agree.
        let of_two = Basis::of(cohort, [before, after]);
        let basis = if from.0 == to.0 {
            self.lines[from.0].basis.clone()
        } else {
            of_two
        };
        let names = basis.shared(before, after);
        let mut ratio_on = |names: &Names<'a>| {
            let direct = after.over(before, names)?;
            if direct.side_by_side {
                return Some((direct, Route::Together));
            }
            let chained = self.chained([from, to], names);
            Some(chained.map_or((direct, Route::Apart), |ratio| (ratio, Route::Chained)))
        };
        let is_on_one_scale = before.anchor() == after.anchor();
        let both_ways = |(ratio, route): (Ratio, Route), alpha: f64| {
            let is_judged = ratio.side_by_side || is_on_one_scale;
            let [forward, backward] = [ratio.estimate, ratio.estimate.inverse()].map(|estimate| {
                let mut change = Change::at(Some(estimate), alpha);
                change.verdict = change.verdict.filter(|_| is_judged);
                change.in_terms_of(cohort.series.measure)
            });
            BothWays {
                forward,
                backward,
                route,
            }
        };
        let overall = ratio_on(&names)?;
        let each = cohort.series.benchmarks.iter();
        let each = Vec::from_iter(each.map(|name| ratio_on(&[name.as_str()].into())));
        let alpha = ALPHA / each.iter().flatten().count().max(1) as f64;
        Some(VersionPair {
            overall: both_ways(overall, ALPHA),
            coverage: basis.coverage(&names),
            notes: changes::judged(before, after, &basis, overall.0).1,
            benchmarks: each
                .into_iter()
                .map(|ratio| Some(both_ways(ratio?, alpha)))
                .collect(),
        })
    }
}

/// An item for each of `wanted`, which is none if the two have no benchmark in common. Of two
/// versions of one line, the older comes first.
pub fn between(
    series: &Series,
    runs: Vec<RunResults>,
    wanted: &[[&ConfigurationKey; 2]],
) -> Vec<Option<VersionPair>> {
    let cohorts = cohort::cohorts(series, &scale::on_one_scale(series, runs));
    let mut all = Vec::from_iter(cohorts.iter().map(Lines::of));
    let pair = |pair: &[&ConfigurationKey; 2]| all.iter_mut().find_map(|lines| lines.pair(*pair));
    wanted.iter().map(pair).collect()
}
