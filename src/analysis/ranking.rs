//! The one way to rank versions: by the change between each two of them.

use std::collections::HashMap;

use super::{
    basis::Basis,
    caveat::{Beside, Caveat},
    cell::Names,
    change::Change,
    figure::{Amount, Figure},
    quotient::Side,
    stats::ALPHA,
    version::VersionResult,
};
use crate::model::measure::Measure;

pub struct Ranking<'a> {
    /// The best first. None comes before one that it is behind.
    pub entrants: Vec<Entrant<'a>>,
    /// How many benchmarks all the entrants completed, on which they are ranked.
    pub shared: usize,
}

pub struct Entrant<'a> {
    pub version: &'a VersionResult,
    /// Its figure without the benchmarks that any entrant failed, as far as the suite's rule says.
    pub figure: Figure,
    /// Its mean over the shared benchmarks.
    pub on_shared: Option<Amount>,
    /// The entrants that are clearly better, by their index.
    pub behind: Vec<usize>,
    /// The earlier entrants that it cannot be ranked against, by their index.
    pub doubts: Vec<(usize, Doubt)>,
}

/// Why two entrants are neither ranked nor known to be close.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    FewRounds,
    NotLinked,
    OnePlacement,
    FailedControl,
}

/// Two entrants do not tie if one may take this many times as long as the other.
const WIDEST_TIE: f64 = 2.0;

/// What the change between each two of some sides shows, by their indexes.
struct Gaps {
    /// For each side, those that are clearly better, in order.
    behind: Vec<Vec<usize>>,
    /// The lower index comes first.
    doubts: HashMap<[usize; 2], Doubt>,
}

impl Gaps {
    fn between<'a>(sides: &[&Side<'a>], measure: Measure) -> Self {
        let pairs = sides.len() * sides.len().saturating_sub(1) / 2;
        let alpha = ALPHA / pairs as f64;
        let mut behind = vec![Vec::new(); sides.len()];
        let mut doubts = HashMap::new();
        for (second, to) in sides.iter().enumerate() {
            for (first, from) in sides[..second].iter().enumerate() {
                let Some(change) = Change::of_sides(measure, from, to, alpha) else {
                    continue;
                };
                let (worse, better, mut gap) = if change.cost.log >= 0.0 {
                    (second, first, change)
                } else {
                    (first, second, change.reversed())
                };
                gap.cost = gap.cost.with_whole_degrees();
                let is_wide = || {
                    gap.cost
                        .interval(ALPHA)
                        .is_none_or(|(_, high)| high >= WIDEST_TIE)
                };
                let doubt = match gap.verdict() {
                    Some(verdict) if verdict.is_worse() => {
                        behind[worse].push(better);
                        None
                    }
                    Some(_) => is_wide().then_some(Doubt::FewRounds),
                    None if gap.caveats.contains(&Caveat::NotLinked) => Some(Doubt::NotLinked),
                    None if gap.caveats.contains(&Caveat::OnePlacement) => {
                        Some(Doubt::OnePlacement)
                    }
                    None => Some(Doubt::FailedControl),
                };
                doubts.extend(doubt.map(|doubt| ([first, second], doubt)));
            }
        }
        Self { behind, doubts }
    }
}

/// The entrants in an order in which each follows all that it is behind, and otherwise as they are.
/// Changes from different runs can contradict each other in a circle, which is broken at its first
/// member.
fn in_order(behind: &[Vec<usize>]) -> Vec<usize> {
    let mut waiting_for: Vec<usize> = behind.iter().map(Vec::len).collect();
    let mut left: Vec<usize> = (0..behind.len()).collect();
    let mut order = Vec::new();
    while !left.is_empty() {
        let free = left.iter().position(|index| waiting_for[*index] == 0);
        let next = left.remove(free.unwrap_or(0));
        for index in &left {
            waiting_for[*index] -= usize::from(behind[*index].binary_search(&next).is_ok());
        }
        order.push(next);
    }
    order
}

impl<'a> Ranking<'a> {
    /// One is behind another if the change between the two is clear, with an interval that is
    /// widened for the number of pairs (Bonferroni). Versions that have no mean are left out, and
    /// so are those that lack a shard, as they have tried other benchmarks than the rest.
    pub fn of(versions: &[&'a VersionResult]) -> Self {
        let mut versions = versions.to_vec();
        versions.retain(|one| one.point.has_mean());
        let fullest = versions
            .iter()
            .map(|one| one.point.tried())
            .max_by_key(Names::len);
        versions.retain(|one| Some(one.point.tried()) == fullest);
        let points = || versions.iter().map(|one| &*one.point);
        let basis = Basis::strict(points());
        let each_names: Vec<Names> = points().map(|point| basis.names(point)).collect();
        let are_alike = each_names.windows(2).all(|pair| pair[0] == pair[1]);
        let names = each_names.into_iter().reduce(|one, other| &one & &other);
        let names = names.unwrap_or_default();

        let measure = points().next().map(|point| point.series().measure);
        let mut rows = Vec::new();
        for version in &versions {
            let mut figure = basis.figure(&version.point);
            let caveats = &mut figure.caveats;
            caveats.extend(version.point.earlier_run(points(), Beside::Rival));
            caveats.extend((!are_alike).then_some(Caveat::OtherBenchmarks));
            let Some(own) = figure.amount else { continue };
            let side = version.side(&names);
            let entrant = Entrant {
                version,
                figure,
                on_shared: side.cost().map(|cost| Amount::of(own.measure, cost)),
                behind: Vec::new(),
                doubts: Vec::new(),
            };
            // A measure's value and its cost are each other's inverse, or the same.
            let cost = own.measure.value_of(entrant.on_shared.unwrap_or(own).value);
            rows.push((cost, side, entrant));
        }
        rows.sort_by(|one, other| one.0.total_cmp(&other.0));

        let sides: Vec<&Side> = rows.iter().map(|(_, side, _)| side).collect();
        let Gaps { behind, doubts } = Gaps::between(&sides, measure.unwrap_or_default());
        let order = in_order(&behind);
        let mut entrants = Vec::new();
        let mut rows: Vec<_> = rows
            .into_iter()
            .map(|(.., entrant)| Some(entrant))
            .collect();
        for (rank, &own) in order.iter().enumerate() {
            let earlier = order[..rank].iter().copied().enumerate();
            let is_ahead = |other: usize| behind[own].binary_search(&other).is_ok();
            let doubt = |(index, other): (usize, usize)| {
                Some((index, *doubts.get(&[own.min(other), own.max(other)])?))
            };
            entrants.extend(rows[own].take().map(|entrant| {
                Entrant {
                    behind: earlier
                        .clone()
                        .filter_map(|(index, other)| is_ahead(other).then_some(index))
                        .collect(),
                    doubts: earlier.filter_map(doubt).collect(),
                    ..entrant
                }
            }));
        }
        Self {
            entrants,
            shared: names.len(),
        }
    }

    /// The best and the worst rank that the entrant at `index` may have, which differ in a tie.
    pub fn ranks(&self, index: usize) -> (usize, usize) {
        let is_beaten = |other: &&Entrant| other.behind.binary_search(&index).is_ok();
        let beaten = self.entrants.iter().filter(is_beaten).count();
        (
            1 + self.entrants[index].behind.len(),
            self.entrants.len() - beaten,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_follows_the_changes_and_survives_a_circle() {
        assert_eq!(in_order(&[vec![2], vec![], vec![]]), [1, 2, 0]);
        assert_eq!(in_order(&[vec![2], vec![0], vec![1]]), [0, 1, 2]);
    }
}
