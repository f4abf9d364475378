//! Binary search for a change when some candidates cannot be judged.

use super::stats::{ALPHA, Estimate};

/// How many times a midpoint is looked at, with twice the rounds each time, before giving up on it.
pub const MAX_LOOKS: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Before,
    After,
    /// It cannot be had or run, or it lies too near the threshold to tell.
    Unknown,
}

/// The last index known to be before the change and the first known to be after it, given that
/// the first of `count` candidates is before and the last is after. Everything between the two is
/// unknown. No index is judged twice.
pub fn narrow<E>(
    count: usize,
    mut judge: impl FnMut(usize) -> Result<Position, E>,
) -> Result<(usize, usize), E> {
    let (mut before, mut after) = (0, count - 1);
    let mut open: Vec<usize> = (1..after).collect();
    while !open.is_empty() {
        let middle = open.remove(open.len() / 2);
        match judge(middle)? {
            Position::Before => before = middle,
            Position::After => after = middle,
            Position::Unknown => {}
        }
        open.retain(|index| (before..after).contains(index));
    }
    Ok((before, after))
}

/// The error rate for one look, so that a search over `count` candidates keeps [`ALPHA`] in all.
pub fn alpha_per_look(count: usize) -> f64 {
    ALPHA / ((count.max(2) as f64).log2().ceil() * f64::from(MAX_LOOKS))
}

/// A release that was measured beside both ends. Both fields are in logs.
#[derive(Debug, Clone, Copy)]
pub struct Midpoint {
    /// Its distance from the point halfway between the ends.
    pub offset: Estimate,
    /// The distance from the first end to the last.
    pub gap: f64,
}

impl Midpoint {
    /// Whether it lies, beyond doubt, in the middle half of the gap. It then belongs to neither
    /// end: the speed changed both before it and after it.
    pub fn is_on_a_plateau(self, alpha: f64) -> bool {
        let margin = self.offset.margin(alpha);
        margin.is_some_and(|margin| self.offset.log.abs() + margin < self.gap.abs() / 4.0)
    }
}

/// Which end a midpoint belongs to. `offset` is its distance from the point halfway between the
/// ends, and `gap` runs from the first end to the last, both in logs.
pub fn side(offset: Estimate, gap: f64, alpha: f64) -> Position {
    match offset.margin(alpha) {
        Some(margin) if offset.log.abs() > margin && offset.log * gap > 0.0 => Position::After,
        Some(margin) if offset.log.abs() > margin => Position::Before,
        _ => Position::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn finds_the_tightest_range(unusable in proptest::collection::vec(any::<bool>(), 2..60), place: prop::sample::Index) {
            let count = unusable.len();
            let change = 1 + place.index(count - 1);
            let mut asked = Vec::new();
            let Ok(found) = narrow::<Infallible>(count, |index| {
                assert!(!asked.contains(&index) && index > 0 && index < count - 1);
                asked.push(index);
                Ok(if unusable[index] { Position::Unknown } else if index < change { Position::Before } else { Position::After })
            });
            let before = (0..change).rev().find(|index| *index == 0 || !unusable[*index]).unwrap();
            let after = (change..count).find(|index| *index == count - 1 || !unusable[*index]).unwrap();
            prop_assert_eq!(found, (before, after));
            let judged = asked.iter().filter(|index| !unusable[**index]).count();
            prop_assert!(judged <= count.ilog2() as usize + 1);
        }
    }

    #[test]
    fn noisy_searches_rarely_miss_the_step() {
        let (count, gap, trials) = (32, -0.08, 500);
        let (mut missed, mut exact) = (0, 0);
        for seed in 0..trials {
            let mut random = fastrand::Rng::with_seed(seed);
            let change = random.usize(1..count);
            let Ok((before, after)) = narrow::<Infallible>(count, |index| {
                if random.f64() < 0.1 {
                    return Ok(Position::Unknown);
                }
                let mut noise = || {
                    0.03 * crate::testing::normal(&mut random)
                        + if random.f64() < 0.03 { 0.2 } else { 0.0 }
                };
                let level = if index < change { 0.0 } else { gap };
                let rounds: Vec<f64> = (0..6 << (MAX_LOOKS - 1))
                    .map(|_| level + noise() - (noise() + gap + noise()) / 2.0)
                    .collect();
                let look = |look: u32| {
                    side(
                        Estimate::of_rounds(&rounds[..6 << look]).unwrap(),
                        gap,
                        alpha_per_look(count),
                    )
                };
                Ok((0..MAX_LOOKS)
                    .map(look)
                    .find(|side| *side != Position::Unknown)
                    .unwrap_or(Position::Unknown))
            });
            missed += u64::from(!(before < change && change <= after));
            exact += u64::from(after - before == 1);
        }
        assert!(missed * 20 < trials, "{missed} of {trials} missed");
        assert!(
            exact * 4 > trials,
            "only {exact} of {trials} named a single pair"
        );
    }
}
