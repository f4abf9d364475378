//! The benchmarks that a group of points is compared on.

use super::{
    cell::{Names, Time},
    cohort::Cohort,
    figures::{Coverage, Slowdown},
    point::{Point, Ratio},
    standing::Standing,
    stats::Estimate,
};
use crate::model::record::Aggregate;

#[derive(Clone)]
pub struct Basis<'a> {
    counted: &'a Names<'a>,
    /// Those of `counted` that a point's mean covers, if it has completed them.
    common: Names<'a>,
}

impl<'a> Basis<'a> {
    /// Leaves out each benchmark on which one of the points has a standing that `excludes` it.
    /// Points that get no figure at all leave nothing out.
    fn without<'p>(
        cohort: &'a Cohort,
        points: impl IntoIterator<Item = &'p Point>,
        excludes: &[Standing],
    ) -> Self {
        let counted = &cohort.counted;
        let mut common = counted.clone();
        if cohort.series.aggregate == Aggregate::Common {
            for point in points
                .into_iter()
                .filter(|point| !point.completed(counted).is_empty())
            {
                common.retain(|name| {
                    point
                        .standing(name)
                        .is_none_or(|one| !excludes.contains(&one))
                });
            }
        }
        Self { counted, common }
    }

    /// Only lasting failures count. One point's bad luck, or its missing shard, must not change the
    /// figures of the others.
    pub fn of<'p>(cohort: &'a Cohort, points: impl IntoIterator<Item = &'p Point>) -> Self {
        Self::without(cohort, points, &[Standing::Lasting])
    }

    /// Every failure counts, for figures that mean nothing unless they cover the same benchmarks.
    pub fn strict<'p>(cohort: &'a Cohort, points: impl IntoIterator<Item = &'p Point>) -> Self {
        Self::without(cohort, points, &[Standing::Lasting, Standing::Unsettled])
    }

    pub fn names(&self, point: &Point) -> Names<'a> {
        &point.completed(self.counted) & &self.common
    }

    /// The benchmarks that count and that the point's mean does not cover.
    pub fn left_out(&self, point: &Point) -> Vec<&'a str> {
        self.counted
            .difference(&self.names(point))
            .copied()
            .collect()
    }

    /// The benchmarks that the point's mean will cover once they have been measured again.
    pub fn pending(&self, point: &Point) -> Vec<&'a str> {
        let unmeasured = point.unmeasured(&self.common);
        let is_pending = |name: &&str| {
            point.standing(name) == Some(Standing::Unsettled) || unmeasured.contains(name)
        };
        self.common.iter().copied().filter(is_pending).collect()
    }

    pub fn slowdown(&self, point: &Point, time: Time) -> Option<Estimate> {
        point.slowdown(&self.names(point), time)
    }

    pub fn figure(&self, point: &Point) -> Slowdown {
        Slowdown::of(self.slowdown(point, Time::Steady))
    }

    pub fn coverage(&self, names: &Names) -> Coverage {
        Coverage {
            benchmarks: names.len(),
            benchmarks_total: self.counted.len(),
        }
    }

    /// A ratio between two points is always over benchmarks that both have.
    pub fn shared(&self, one: &Point, other: &Point) -> Names<'a> {
        &self.names(one) & &self.names(other)
    }

    pub fn over(&self, point: &Point, other: &Point) -> Option<Ratio> {
        point.over(other, &self.shared(point, other))
    }
}
