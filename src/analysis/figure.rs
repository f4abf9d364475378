//! Estimates as they are shown: amounts and ratios with their intervals, and what a mean covers.

use serde::Serialize;

use super::{
    caveat::Caveat,
    stats::{ALPHA, Estimate, Verdict},
};
use crate::model::measure::{Measure, Quantity};

/// A mean covers `benchmarks` of the `benchmarks_total` that count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Coverage {
    pub benchmarks: usize,
    pub benchmarks_total: usize,
}

impl Coverage {
    pub fn of(benchmarks: usize, benchmarks_total: usize) -> Self {
        Self {
            benchmarks,
            benchmarks_total,
        }
    }

    pub fn is_partial(self) -> bool {
        self.benchmarks < self.benchmarks_total
    }

    /// A mean of under half of the benchmarks says too little about the suite to be given.
    pub fn is_enough(self) -> bool {
        self.benchmarks * 2 >= self.benchmarks_total
    }
}

/// A measure's value with its 95% interval. The value of `time` is a slowdown.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Amount {
    pub measure: Measure,
    pub value: f64,
    /// One round gives none.
    pub interval: Option<(f64, f64)>,
}

impl Amount {
    /// `cost` is over the reference's, or over 1 in a series with no reference.
    pub fn of(measure: Measure, cost: Estimate) -> Self {
        let in_order = |(low, high)| {
            let [one, other] = [low, high].map(|end| measure.value_of(end));
            (one.min(other), one.max(other))
        };
        Self {
            measure,
            value: measure.value_of(cost.ratio()),
            interval: cost.interval(ALPHA).map(in_order),
        }
    }

    pub fn low(self) -> Option<f64> {
        Some(self.interval?.0)
    }

    pub fn high(self) -> Option<f64> {
        Some(self.interval?.1)
    }
}

/// A version's geometric mean over some benchmarks.
#[derive(Debug, Clone)]
pub struct Figure {
    /// None if it covers no benchmark.
    pub amount: Option<Amount>,
    pub coverage: Coverage,
    /// The benchmarks that count and that the amount does not cover.
    pub left_out: Vec<String>,
    pub caveats: Vec<Caveat>,
}

/// One value over another, with its interval and verdict.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Ratio {
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub verdict: Option<Verdict>,
}

impl Ratio {
    pub fn at(estimate: Option<Estimate>, alpha: f64) -> Self {
        let (low, high) = estimate
            .and_then(|estimate| estimate.interval(alpha))
            .unzip();
        Self {
            ratio: estimate.map(Estimate::ratio),
            low,
            high,
            verdict: estimate.map(|estimate| estimate.verdict(alpha)),
        }
    }

    pub fn of(estimate: Option<Estimate>) -> Self {
        Self::at(estimate, ALPHA)
    }

    /// A ratio of costs as a ratio of the measure's own values, with its own words.
    pub fn in_terms_of(self, measure: Measure) -> Self {
        match measure.quantity() {
            Quantity::Nanoseconds => self,
            Quantity::RequestsPerSecond => Self {
                ratio: self.ratio.map(f64::recip),
                low: self.high.map(f64::recip),
                high: self.low.map(f64::recip),
                ..self
            },
            Quantity::Bytes => {
                let verdict = self.verdict.map(|verdict| match verdict {
                    Verdict::Faster => Verdict::Smaller,
                    Verdict::Slower => Verdict::Larger,
                    other => other,
                });
                Self { verdict, ..self }
            }
        }
    }

    /// Whether it is beyond doubt, and large enough to count.
    pub fn is_clear(&self) -> bool {
        self.verdict.is_some_and(Verdict::is_change)
    }
}
