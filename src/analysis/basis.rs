//! The benchmarks that a group of points is compared on, and each point's figure on them.

use std::collections::BTreeSet;

use super::{
    caveat::Caveat,
    cell::{Names, Time},
    figure::{Amount, Coverage, Figure},
    point::Point,
    standing::Standing,
    stats::MIN_CHANGE,
};
use crate::model::{record::Aggregate, selection::Shard};

#[derive(Debug, Clone)]
pub struct Basis {
    /// The benchmarks that some point of the group failed, and that no point's mean covers.
    excluded: BTreeSet<String>,
}

impl Basis {
    /// Points that get no mean at all exclude nothing.
    fn without<'p>(points: impl IntoIterator<Item = &'p Point>, failures: &[Standing]) -> Self {
        let mut excluded = BTreeSet::new();
        for point in points {
            if point.has_mean() && point.series().aggregate == Aggregate::Common {
                let failed = point.cells().filter(|(from, name, _)| {
                    from.standing(name)
                        .is_some_and(|one| failures.contains(&one))
                });
                excluded.extend(failed.map(|(_, name, _)| name.clone()));
            }
        }
        Self { excluded }
    }

    /// Only lasting failures exclude a benchmark. One point's bad luck, or its missing shard, must
    /// not change the figures of the others.
    pub fn of<'p>(points: impl IntoIterator<Item = &'p Point>) -> Self {
        Self::without(points, &[Standing::Lasting])
    }

    /// Every failure excludes its benchmark, for figures that must cover the same benchmarks.
    pub fn strict<'p>(points: impl IntoIterator<Item = &'p Point>) -> Self {
        Self::without(points, &[Standing::Lasting, Standing::Unsettled])
    }

    /// The benchmarks that a point's mean covers.
    pub fn names<'p>(&self, point: &'p Point) -> Names<'p> {
        let completed = point.completed();
        completed
            .filter(|name| !self.excluded.contains(*name))
            .collect()
    }

    /// The benchmarks that the means of both points cover.
    pub fn shared<'p>(&self, one: &'p Point, other: &'p Point) -> Names<'p> {
        &self.names(one) & &self.names(other)
    }

    /// The benchmarks that a point's mean will cover once they have been measured again.
    pub fn pending(&self, point: &Point) -> Vec<String> {
        let mut names = point.tried();
        names.retain(|name| point.standing(name) == Some(Standing::Unsettled));
        names.extend(point.unmeasured());
        names.retain(|name| !self.excluded.contains(*name));
        names.into_iter().map(str::to_owned).collect()
    }

    /// A point's mean, with the caveats that it has wherever it is shown.
    pub fn figure(&self, point: &Point) -> Figure {
        let series = point.series();
        let names = self.names(point);
        let counted: Names = series.counted().into_iter().collect();
        let mut caveats = point.flagged(|name| counted.contains(name));
        let pending = self.pending(point);
        if !names.is_empty() && !pending.is_empty() {
            caveats.push(Caveat::Pending(pending));
        }
        let count = point.main_run().shards;
        let missing = point.missing_shards().into_iter();
        let missing: Vec<_> = missing
            .map(|index| Shard { index, count }.to_string())
            .collect();
        if !names.is_empty() && !missing.is_empty() {
            caveats.push(Caveat::Partial(missing));
        }
        let of_recipes = point.recipe_caveats(&names).into_iter();
        caveats.extend(of_recipes.map(|text| Caveat::Recipe(text.to_owned())));
        let shares = point.shares(&names);
        let failed_control = shares.iter().find_map(|(from, _)| from.failed_control);
        caveats.extend(failed_control.map(Caveat::FailedControl));
        let factors = shares
            .iter()
            .filter_map(|(from, _)| Some(from.scale?.factor));
        let factor = factors.reduce(f64::max);
        let notable_factor = factor.filter(|factor| *factor >= 1.0 + MIN_CHANGE);
        caveats.extend(notable_factor.map(Caveat::Scaled));
        let cost = point.cost(&names, Time::Steady);
        let left_out = counted.difference(&names).filter(|_| cost.is_some());
        Figure {
            amount: cost.map(|cost| Amount::of(series.measure, cost)),
            coverage: Coverage::of(names.len(), counted.len()),
            left_out: left_out.map(|name| (*name).to_owned()).collect(),
            caveats,
        }
    }
}
