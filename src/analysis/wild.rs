//! Rounds in which one process took far longer than it did in any other, as when its code lay in
//! unlucky pages. That process is left out, and its benchmark is flagged.

use super::stats::{WILD_RATIO, mean, median};

/// Fewer rounds cannot show that one is unlike the rest.
const MIN_ROUNDS: usize = 4;
/// One round in this many may be wild, and one in any run. More are a part of the program's speed.
const ROUNDS_PER_WILD: usize = 8;
/// Besides [`WILD_RATIO`], a wild round's lead over the next slowest is this many times the range of the rest.
const MIN_RANGES: f64 = 2.0;

fn centred(logs: &[f64]) -> Vec<f64> {
    let middle = median(logs.iter().copied()).unwrap_or(0.0);
    logs.iter().map(|log| log - middle).collect()
}

/// For each cell of one benchmark, given as the logarithms of its times, what to take off each of
/// its wild rounds to make it the mean of the rest. A round that is as slow for another cell is the machine's doing or the placement's, and stays.
pub fn excesses(cells: &[&[f64]]) -> Vec<Vec<(usize, f64)>> {
    let cells: Vec<Vec<f64>> = cells.iter().map(|logs| centred(logs)).collect();
    let of_cell = |(index, own): (usize, &Vec<f64>)| {
        let others = |round: usize| {
            let others = cells
                .iter()
                .enumerate()
                .filter(move |(other, _)| *other != index);
            others.map(move |(_, logs)| logs[round])
        };
        let stands_out = |round: usize| {
            let is_far_above = |level: f64| own[round] - level >= WILD_RATIO.ln();
            is_far_above(0.0) && others(round).all(is_far_above)
        };
        if own.len() < MIN_ROUNDS || !(0..own.len()).any(stands_out) {
            return Vec::new();
        }
        let beside_others =
            |round: usize| (round, own[round] - median(others(round)).unwrap_or(0.0));
        let mut slowest_first: Vec<_> = (0..own.len()).map(beside_others).collect();
        slowest_first.sort_by(|one, other| other.1.total_cmp(&one.1));
        let fastest = slowest_first[own.len() - 1].1;
        let are_wild = |count: &usize| {
            let ((round, last), (_, next)) = (slowest_first[count - 1], slowest_first[*count]);
            stands_out(round) && last - next >= WILD_RATIO.ln().max(MIN_RANGES * (next - fastest))
        };
        let most = (own.len() / ROUNDS_PER_WILD).max(1);
        let count = (1..=most).rev().find(are_wild).unwrap_or(0);
        let (wild, rest) = slowest_first.split_at(count);
        let usual = mean(&rest.iter().map(|(_, log)| *log).collect::<Vec<_>>());
        wild.iter()
            .map(|(round, log)| (*round, log - usual))
            .collect()
    };
    cells.iter().enumerate().map(of_cell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The wild rounds of each cell, given its times.
    fn wild(times: &[&[f64]]) -> Vec<Vec<usize>> {
        let logs = |times: &&[f64]| times.iter().map(|time| time.ln()).collect::<Vec<_>>();
        let logs: Vec<_> = times.iter().map(logs).collect();
        let cells: Vec<&[f64]> = logs.iter().map(Vec::as_slice).collect();
        let rounds = |wild: Vec<(usize, f64)>| wild.into_iter().map(|one| one.0).collect();
        excesses(&cells).into_iter().map(rounds).collect()
    }

    #[test]
    fn only_a_round_that_is_slow_for_one_cell_alone_is_wild() {
        let calm = [5.0, 5.1, 5.0, 4.9];
        assert_eq!(wild(&[&[1.0, 2.1, 1.0, 1.0], &calm]), [vec![1], vec![]]);
        assert_eq!(wild(&[&[1.0, 2.1, 1.0, 1.0]]), [[1]]);
        let none = [[0; 0]; 2];
        assert_eq!(wild(&[&[1.0, 2.0, 1.0, 1.0], &[5.0, 9.9, 5.0, 5.0]]), none);
        let twins = wild(&[&[1.0, 2.0, 1.0, 1.0], &[1.0, 2.0, 1.0, 1.0], &calm]);
        assert_eq!(twins, [[0; 0]; 3]);
        assert_eq!(wild(&[&[1.0, 2.0, 1.0, 2.0], &calm]), none);
        assert_eq!(wild(&[&[1.0, 1.16, 1.0, 1.0], &calm]), none);
        assert_eq!(wild(&[&[1.0, 2.1, 1.0], &calm[..3]]), none);
    }
}
