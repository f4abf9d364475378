//! Helpers that the unit tests share.

use crate::sys::progress::{Progress, ProgressTask, Size};

/// Property tests draw the same cases on every run.
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A standard normal variate, by Box and Muller's transform.
pub fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// Takes no notice of progress.
pub struct Silent;

impl Progress for Silent {
    fn note(&self, _message: &str) {}
    fn warn(&self, _message: &str) {}
    fn task(&self, _label: &str, _size: Size) -> Box<dyn ProgressTask> {
        Box::new(Self)
    }
}

impl ProgressTask for Silent {
    fn advance(&self, _amount: u64) {}
}
