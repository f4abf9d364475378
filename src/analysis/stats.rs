//! Ratios with intervals. All arithmetic is on logarithms, and the unit of replication is the round.

use std::{cell::RefCell, collections::BTreeMap};

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};
use strum::{Display, IntoStaticStr, VariantArray};

/// The error rate of every printed interval.
pub const ALPHA: f64 = 0.05;
/// The least change that counts as one.
pub const MIN_CHANGE: f64 = 0.02;
/// A wild round takes at least this many times as long as the next slowest, which is more than an
/// ordinary placement adds.
pub const WILD_RATIO: f64 = 1.25;
/// Placements go round this many places in a cache line, one after another.
pub const PHASES: u32 = 4;
/// The most rounds that `--precision` will ask for.
pub const MAX_ROUNDS: u32 = 100;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Faster,
    Slower,
    Same,
    Inconclusive,
    /// What `faster` is called for a size.
    Smaller,
    /// What `slower` is called for a size.
    Larger,
}

impl Verdict {
    pub fn is_better(self) -> bool {
        matches!(self, Self::Faster | Self::Smaller)
    }

    pub fn is_worse(self) -> bool {
        matches!(self, Self::Slower | Self::Larger)
    }

    /// Whether it says that something has changed.
    pub fn is_change(self) -> bool {
        self.is_better() || self.is_worse()
    }
}

/// An estimate of the logarithm of a ratio.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub log: f64,
    /// The variance of `log`.
    pub variance: f64,
    /// Degrees of freedom; 0 when a single round leaves the variance unknown.
    df: f64,
    /// An error that no number of rounds averages out, such as a clock's rounding.
    slack: f64,
}

/// The error rate of the interval of a comparison that has ended early.
const EARLY_ALPHA: f64 = 0.01;
/// A change is settled once its margin is at most this share of it.
const SETTLED_SHARE: f64 = 0.1;

/// After how many of its `planned` rounds a comparison may end, if it has enough to spare any.
pub fn first_look(planned: u32) -> Option<u32> {
    (planned >= 8).then_some(if planned < 20 { 4 } else { 8 })
}

/// A value rounded to so many significant digits.
pub fn to_digits(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The values that are `step` apart, from each of the first `step` on.
pub fn every_nth(values: &[f64], step: usize) -> Vec<Vec<f64>> {
    let from = |first: usize| values[first..].iter().step_by(step).copied().collect();
    (0..step).map(from).collect()
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    let upper = *sorted.get(sorted.len() / 2)?;
    Some(upper.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// Finding a quantile takes a search, and most intervals ask for the same few, so they are kept.
fn t_quantile(alpha: f64, df: f64) -> Option<f64> {
    const MAX_KEPT: usize = 4096;
    thread_local! {
        static KEPT: RefCell<BTreeMap<[u64; 2], Option<f64>>> = const { RefCell::new(BTreeMap::new()) };
    }
    KEPT.with_borrow_mut(|kept| {
        if kept.len() == MAX_KEPT {
            kept.clear();
        }
        *kept
            .entry([alpha, df].map(f64::to_bits))
            .or_insert_with(|| {
                let distribution = StudentsT::new(0.0, 1.0, df).ok()?;
                Some(distribution.inverse_cdf(1.0 - alpha / 2.0))
            })
    })
}

impl Estimate {
    /// From one log ratio per round.
    pub fn of_rounds(logs: &[f64]) -> Option<Self> {
        let rounds = logs.len() as f64;
        let log = mean(logs);
        let squares: f64 = logs.iter().map(|one| (one - log).powi(2)).sum();
        let variance = if logs.len() > 1 {
            squares / (rounds - 1.0) / rounds
        } else {
            0.0
        };
        log.is_finite().then_some(Self {
            log,
            variance,
            df: rounds - 1.0,
            slack: 0.0,
        })
    }

    /// From rounds whose number was chosen by the spread of the first `pilot` of them. A calm pilot
    /// ends a run early and makes the usual interval too narrow. Stein's interval, which takes the
    /// spread from the pilot alone, is exact. The wider of the two is used, so that noise that came
    /// after the pilot still shows.
    pub fn of_two_stages(
        logs: &[f64],
        pilot: usize,
        of_stage: fn(&[f64]) -> Option<Self>,
    ) -> Option<Self> {
        let usual = of_stage(logs)?;
        let first = of_stage(logs.get(..pilot).unwrap_or(logs))?;
        let share = (pilot as f64 / logs.len() as f64).min(1.0);
        let stein = Self {
            log: usual.log,
            variance: first.variance * share,
            ..first
        };
        Some(if stein.margin(ALPHA) > usual.margin(ALPHA) {
            stein
        } else {
            usual
        })
    }

    /// From one log ratio per placement. Every place in a cache line is visited in turn, so what those
    /// places add is no chance: with two of each, the spread is taken within them.
    pub fn of_placements(logs: &[f64]) -> Option<Self> {
        let phases = PHASES as usize;
        if logs.len() < 2 * phases {
            return Self::of_rounds(logs);
        }
        let groups = every_nth(logs, phases);
        let means: Vec<f64> = groups.iter().map(|group| mean(group)).collect();
        let residual = |(round, log): (usize, &f64)| (log - means[round % phases]).powi(2);
        let df = (logs.len() - phases) as f64;
        let spread = logs.iter().enumerate().map(residual).sum::<f64>() / df;
        let shares = groups.iter().map(|group| spread / group.len() as f64);
        Some(Self {
            log: Self::of_rounds(&means)?.log,
            variance: shares.sum::<f64>() / (phases * phases) as f64,
            df,
            slack: 0.0,
        })
    }

    /// Widened for `lost` of its rounds holding only the mean of the others.
    pub fn less_rounds(self, lost: f64) -> Self {
        if lost == 0.0 || self.df == 0.0 {
            return self;
        }
        let df = (self.df - lost).max(1.0);
        Self {
            variance: self.variance * self.df * (self.df + 1.0) / (df * (df + 1.0)),
            df,
            ..self
        }
    }

    /// Widened for having been chosen by its narrowness, as in a run that has ended early.
    pub fn ended_early(self) -> Self {
        self.widened_to(EARLY_ALPHA)
    }

    /// Widened so that its interval and those of the others, `count` in all, hold together
    /// (Bonferroni). A gate, a precision and an early end then all go by the wider interval.
    pub fn among(self, count: usize) -> Self {
        self.widened_to(ALPHA / count as f64)
    }

    /// With its usual interval as wide as the one of this error rate.
    fn widened_to(self, alpha: f64) -> Self {
        let quantiles = t_quantile(alpha, self.df).zip(t_quantile(ALPHA, self.df));
        Self {
            variance: self.variance * quantiles.map_or(1.0, |(wide, usual)| wide / usual).powi(2),
            ..self
        }
    }

    /// Whether more rounds would tell nothing new of a change.
    pub fn is_settled(self) -> bool {
        let is_narrow = |margin| margin <= SETTLED_SHARE * self.log.abs();
        self.verdict(ALPHA).is_change() && self.margin(ALPHA).is_some_and(is_narrow)
    }

    pub fn with_slack(self, slack: f64) -> Self {
        Self { slack, ..self }
    }

    /// A weighted sum of independent estimates, with Welch and Satterthwaite's degrees of freedom.
    pub fn sum(terms: &[(f64, Self)]) -> Self {
        let shares = || {
            terms
                .iter()
                .map(|(weight, term)| (weight * weight * term.variance, term.df))
        };
        let variance: f64 = shares().map(|(share, _)| share).sum();
        let least = terms
            .iter()
            .map(|(_, term)| term.df)
            .fold(f64::INFINITY, f64::min);
        let df = if least == 0.0 || variance == 0.0 || terms.len() == 1 {
            least
        } else {
            variance.powi(2) / shares().map(|(share, df)| share * share / df).sum::<f64>()
        };
        Self {
            log: terms.iter().map(|(weight, term)| weight * term.log).sum(),
            variance,
            df,
            slack: terms
                .iter()
                .map(|(weight, term)| weight.abs() * term.slack)
                .sum(),
        }
    }

    /// With its degrees of freedom rounded down, as a table of t does. That widens the interval a
    /// little, and lets thousands of intervals share a few quantiles.
    pub fn with_whole_degrees(self) -> Self {
        Self {
            df: (self.df + 1e-9).floor(),
            ..self
        }
    }

    /// The same ratio the other way round.
    pub fn inverse(self) -> Self {
        Self {
            log: -self.log,
            ..self
        }
    }

    /// This ratio over another that was measured apart from it.
    pub fn over(self, other: Self) -> Self {
        Self::sum(&[(1.0, self), (-1.0, other)])
    }

    pub fn ratio(self) -> f64 {
        self.log.exp()
    }

    /// Half the width of the interval, in logs.
    pub fn margin(self, alpha: f64) -> Option<f64> {
        Some(t_quantile(alpha, self.df)? * self.variance.sqrt() + self.slack)
    }

    pub fn interval(self, alpha: f64) -> Option<(f64, f64)> {
        let margin = self.margin(alpha)?;
        Some(((self.log - margin).exp(), (self.log + margin).exp()))
            .filter(|(_, high)| high.is_finite())
    }

    pub fn verdict(self, alpha: f64) -> Verdict {
        match self.interval(alpha) {
            Some((low, _)) if low > 1.0 && self.ratio() >= 1.0 + MIN_CHANGE => Verdict::Slower,
            Some((_, high)) if high < 1.0 && self.ratio() <= 1.0 - MIN_CHANGE => Verdict::Faster,
            Some((low, high)) if low >= 1.0 - MIN_CHANGE && high <= 1.0 + MIN_CHANGE => {
                Verdict::Same
            }
            _ => Verdict::Inconclusive,
        }
    }

    /// The rounds that a pilot of `pilot` rounds calls for to reach ± `precision`. Only the spread
    /// decides, never the mean, so this is no early stop (Stein's two-stage rule).
    pub fn rounds_for(self, pilot: u32, precision: f64) -> u32 {
        let shrink = self.with_slack(0.0).margin(ALPHA).unwrap_or(0.0) / precision.ln_1p();
        ((f64::from(pilot) * shrink * shrink).ceil() as u32).clamp(pilot, MAX_ROUNDS.max(pilot))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interval_matches_the_t_table() {
        // Standard error 0.1 / √3, and t(0.975, 2) = 4.3027.
        let (low, high) = Estimate::of_rounds(&[0.1, 0.2, 0.3])
            .unwrap()
            .interval(ALPHA)
            .unwrap();
        assert!((low.ln() + 0.048_414).abs() < 1e-5 && (high.ln() - 0.448_414).abs() < 1e-5);
    }

    #[test]
    fn one_round_has_no_interval_and_no_verdict() {
        let single = Estimate::of_rounds(&[0.5]).unwrap();
        assert_eq!(
            (single.interval(ALPHA), single.verdict(ALPHA)),
            (None, Verdict::Inconclusive)
        );
        assert_eq!(
            single
                .over(Estimate::of_rounds(&[0.1, 0.2]).unwrap())
                .interval(ALPHA),
            None
        );
        assert_eq!(Estimate::of_rounds(&[]), None);
    }

    #[test]
    fn a_verdict_needs_both_certainty_and_size() {
        let verdict = |centre: f64, spread: f64| {
            Estimate::of_rounds(&[centre - spread, centre, centre + spread])
                .unwrap()
                .verdict(ALPHA)
        };
        assert_eq!(verdict(0.05, 0.001), Verdict::Slower);
        assert_eq!(verdict(-0.05, 0.001), Verdict::Faster);
        assert_eq!(verdict(0.01, 0.001), Verdict::Same);
        assert_eq!(verdict(0.05, 0.1), Verdict::Inconclusive);
    }

    #[test]
    fn the_swing_between_places_in_a_line_is_not_taken_for_noise() {
        // Two sides that are slow in opposite places, with 14% more work on one.
        let logs = |rounds: usize| -> Vec<f64> {
            let log = |round: usize| 0.13 + [0.5, -0.5][round % 2] + 0.001 * (round % 3) as f64;
            (0..rounds).map(log).collect()
        };
        for rounds in [8, 11, 24] {
            let change = Estimate::of_placements(&logs(rounds)).unwrap();
            assert!((change.log - 0.131).abs() < 0.001 && change.margin(ALPHA) < Some(0.002));
        }
        let few = Estimate::of_placements(&logs(6)).unwrap();
        assert_eq!(few.verdict(ALPHA), Verdict::Inconclusive);
    }

    #[test]
    fn halving_the_margin_takes_four_times_the_rounds() {
        let pilot = Estimate::of_rounds(&[0.0, 0.02, 0.04, 0.01, 0.03]).unwrap();
        let half = (pilot.margin(ALPHA).unwrap() / 2.0).exp_m1();
        assert_eq!(pilot.rounds_for(5, half * 1.001), 20);
        assert_eq!(pilot.rounds_for(5, 0.5), 5);
    }
}
