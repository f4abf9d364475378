//! Finding where a series of log ratios changes level.

use super::stats::{MIN_CHANGE, mean, median};

/// Fewer points than this cannot tell a step from scatter.
pub const MIN_POINTS: usize = 10;

/// The indexes at which a new level begins, by a least-squares piecewise-constant fit with a
/// penalty per step. `variance` is the typical measuring variance of one point.
pub fn find(logs: &[f64], variance: f64) -> Vec<usize> {
    if logs.len() < MIN_POINTS {
        return Vec::new();
    }
    // Releases scatter by more than they are mismeasured. For normal noise the median gap between
    // neighbours is 0.954 of its deviation, and a few true steps barely move a median.
    let scatter =
        median(logs.windows(2).map(|pair| (pair[1] - pair[0]).abs())).unwrap_or(0.0) / 0.954;
    let penalty = 4.0 * (logs.len() as f64).ln() * variance.max(scatter * scatter).max(1e-6);
    let cost = |run: &[f64]| {
        let level = mean(run);
        run.iter().map(|log| (log - level).powi(2)).sum::<f64>()
    };

    // best[end] is the cheapest fit of logs[..end], and where its last level begins.
    let mut best = vec![(0.0, 0)];
    for end in 1..=logs.len() {
        let fits = (0..end).map(|start| (best[start].0 + cost(&logs[start..end]) + penalty, start));
        best.push(fits.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default());
    }
    let mut edges: Vec<usize> =
        std::iter::successors(Some(logs.len()), |end| (*end > 0).then(|| best[*end].1)).collect();
    edges.reverse();
    let matters = |edge: &&[usize]| {
        (mean(&logs[edge[1]..edge[2]]) - mean(&logs[edge[0]..edge[1]])).abs() >= MIN_CHANGE
    };
    edges
        .windows(3)
        .filter(matters)
        .map(|edge| edge[1])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noisy(seed: u64, level: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..30)
            .map(|index| level(index) + 0.015 * crate::testing::normal(&mut random))
            .collect()
    }

    #[test]
    fn steps_are_found_where_they_are() {
        let level = |index| {
            if index < 8 {
                1.0
            } else if index < 21 {
                0.8
            } else {
                0.95
            }
        };
        let exact = (0..100)
            .filter(|seed| find(&noisy(*seed, level), 0.015f64.powi(2)) == [8, 21])
            .count();
        assert!(exact >= 95, "{exact}");
    }

    #[test]
    fn noise_is_not_a_step() {
        let false_alarms = (0..200)
            .filter(|seed| !find(&noisy(*seed, |_| 1.0), 0.015f64.powi(2)).is_empty())
            .count();
        assert!(false_alarms <= 6, "{false_alarms}");
    }
}
