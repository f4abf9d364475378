//! The order of a run, and what each cell's past says about its next round. All of it follows from
//! the seed and the stored samples, so a resumed run decides as the first would have.

use crate::model::{digest::Sha256, record::Sample};

/// The least warm-up of a cell that has once failed to settle.
const MIN_RAISED_WARMUP_NS: u64 = 50_000_000;

/// The source of one round's order. The seed is hashed, as the generator's streams from near seeds
/// are alike.
pub fn generator(seed: u32, round: u32) -> fastrand::Rng {
    fastrand::Rng::with_seed(Sha256::of_value(&(seed, round)).id() as u64)
}

pub fn shuffled(count: usize, random: &mut fastrand::Rng) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    random.shuffle(&mut order);
    order
}

#[derive(Debug, Clone, Copy, Default)]
pub struct History {
    has_failed: bool,
    unsettled: u32,
}

impl History {
    pub fn add(&mut self, sample: &Sample) {
        match &sample.outcome {
            Ok(timing) => self.unsettled += u32::from(!timing.settled),
            Err(_) => self.has_failed = true,
        }
    }

    /// A cell that lacks one round gets no figure from this run, so its other rounds are spared.
    pub fn is_worth_running(self) -> bool {
        !self.has_failed
    }

    /// The recipe's warm-up, doubled for each of the first two processes that never settled.
    pub fn warmup_ns(self, recipe_ms: u32) -> u64 {
        let base = u64::from(recipe_ms) * 1_000_000;
        if self.unsettled == 0 {
            base
        } else {
            base.max(MIN_RAISED_WARMUP_NS) << self.unsettled.min(2)
        }
    }
}
