//! A function's machine code on two sides, and how it differs.

pub mod counts;
pub mod instruction;
pub mod listing;
mod loops;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use similar::{Algorithm, DiffTag};

use self::{
    counts::Parts,
    instruction::{Flow, Instruction},
    listing::Listing,
    loops::Loop,
};

const PAGE_BYTES: u64 = 4096;
/// Aligning two long and unlike functions takes quadratic time. After this it is done more coarsely.
const ALIGNING: Duration = Duration::from_secs(5);
/// A loop may be the other side's counterpart of a hot one if it has this part of that side's
/// hottest loop's samples.
const WARM_SHARE: f64 = 0.2;

/// The lines that stay in view on each side of a difference.
const CONTEXT_LINES: usize = 3;

/// How far the code of two sides is the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Likeness {
    /// The same code, at the same place in a page.
    Identical,
    PlacedDifferently,
    /// The same code, at places that are not known.
    Same,
    /// The same operations in the same order, on other registers or at other displacements.
    OtherOperands,
    Different,
}

/// An instruction of each side, or of one side only.
pub struct Line<'a> {
    pub sides: [Option<&'a Instruction>; 2],
    /// Whether both are there and have one shape.
    pub is_alike: bool,
}

pub struct Contrast {
    pub listings: [Listing; 2],
    /// The indices of the hottest loop's instructions on each side. None if a side has no loop, or
    /// if the function spends more time outside its loops.
    loops: Option<[Vec<usize>; 2]>,
}

fn pick<'a>(listing: &'a Listing, indices: &[usize]) -> Vec<&'a Instruction> {
    let instructions = indices.iter().map(|index| &listing.instructions[*index]);
    instructions.collect()
}

/// The hottest loop of either side, and the loop of the other side that is most like it. With no
/// samples, the longest inner loop stands for the hottest.
fn pair_of_loops(listings: &[Listing; 2]) -> Option<[Vec<usize>; 2]> {
    let all = listings.each_ref().map(loops::find);
    let samples = listings.each_ref().map(Listing::samples);
    let weight = |side: usize, one: &Loop| match samples {
        [0, 0] => (usize::from(one.is_innermost) * one.body.len()) as f64,
        _ => one.own_samples as f64 / samples[side].max(1) as f64,
    };
    let heaviest = |side: usize| {
        let weighed = all[side].iter().map(|one| (weight(side, one), one));
        weighed.max_by(|a, b| a.0.total_cmp(&b.0))
    };
    let heaviest = [heaviest(0)?, heaviest(1)?];
    let side = usize::from(heaviest[1].0 > heaviest[0].0);
    let (other, hottest) = (1 - side, heaviest[side].1);
    let in_loops: usize = all[side].iter().map(|one| one.own_samples).sum();
    if samples[side] - in_loops > hottest.own_samples {
        return None;
    }
    let is_warm =
        |one: &&Loop| samples[other] == 0 || weight(other, one) >= heaviest[other].0 * WARM_SHARE;
    let scored = all[other].iter().filter(is_warm).map(|one| {
        let parts = [(side, hottest), (other, one)].map(|(at, it)| pick(&listings[at], &it.body));
        ((Parts(parts).likeness(), one.own_samples), one)
    });
    let (_, partner) = scored.max_by(|a, b| a.0.partial_cmp(&b.0).expect("no loop is empty"))?;
    let mut pair = [hottest.body.clone(), partner.body.clone()];
    pair.rotate_left(side);
    Some(pair)
}

impl Contrast {
    pub fn of(listings: [Listing; 2]) -> Self {
        Self {
            loops: pair_of_loops(&listings),
            listings,
        }
    }

    pub fn whole(&self) -> Parts<'_> {
        let sides = self.listings.each_ref();
        Parts(sides.map(|listing| listing.instructions.iter().collect()))
    }

    pub fn hottest_loop(&self) -> Option<Parts<'_>> {
        let loops = self.loops.as_ref()?;
        let part = |side: usize| pick(&self.listings[side], &loops[side]);
        Some(Parts([0, 1].map(part)))
    }

    /// How many of a loop's instructions are a rare path: they lie after the function's last return,
    /// where compilers put such paths, and had none of the loop's samples.
    pub fn rare_paths(&self, parts: &Parts) -> [usize; 2] {
        [0, 1].map(|side| {
            let mut all = self.listings[side].instructions.iter();
            let last_return = all.rfind(|one| one.flow == Flow::Return);
            let end = last_return.map_or(usize::MAX, |one| one.offset);
            let after = &parts.0[side][parts.0[side].partition_point(|one| one.offset < end)..];
            let is_cold = parts.samples()[side] > 0 && after.iter().all(|one| one.samples == 0);
            if is_cold { after.len() } else { 0 }
        })
    }

    /// How far into a page each side's code begins.
    pub fn places(&self) -> Option<[u64; 2]> {
        let [a, b] = &self.listings;
        Some([a.start? % PAGE_BYTES, b.start? % PAGE_BYTES])
    }

    /// For each instruction, a number that only those of the same shape have.
    fn shapes(&self, parts: &Parts) -> [Vec<usize>; 2] {
        let mut numbers = HashMap::new();
        let mut number = |one: &&Instruction| {
            let next = numbers.len();
            let shape = one.shape(self.listings[0].architecture);
            *numbers.entry(shape).or_insert(next)
        };
        let sides = parts.0.each_ref();
        sides.map(|side| side.iter().map(&mut number).collect())
    }

    pub fn has_same_shapes(&self, parts: &Parts) -> bool {
        let [a, b] = self.shapes(parts);
        a == b
    }

    pub fn likeness(&self) -> Likeness {
        let [a, b] = &self.listings;
        match self.places() {
            _ if !self.has_same_shapes(&self.whole()) => Likeness::Different,
            _ if !a.is_same(b) => Likeness::OtherOperands,
            _ if !a.is_spaced_as(b) => Likeness::PlacedDifferently,
            Some([a, b]) if a == b => Likeness::Identical,
            Some(_) => Likeness::PlacedDifferently,
            None => Likeness::Same,
        }
    }

    /// The parts side by side, with instructions of the same shape on one line.
    pub fn aligned<'a>(&self, parts: &Parts<'a>) -> Vec<Line<'a>> {
        let [a, b] = self.shapes(parts);
        let deadline = Some(Instant::now() + ALIGNING);
        let mut lines = Vec::new();
        for step in similar::capture_diff_slices_deadline(Algorithm::Myers, &a, &b, deadline) {
            let (tag, in_a, in_b) = step.as_tag_tuple();
            let runs = [&parts.0[0][in_a], &parts.0[1][in_b]];
            lines.extend((0..runs[0].len().max(runs[1].len())).map(|index| Line {
                sides: runs.map(|run| run.get(index).copied()),
                is_alike: tag == DiffTag::Equal,
            }));
        }
        lines
    }
}

/// A line, or several lines in a row that are alike and that are shown as one.
pub type Fold<'a> = &'a [Line<'a>];

/// At most `count` folds that show the lines best, and whether they leave any line out. Lines that
/// are alike are folded first, and then the stretch is taken that has most samples.
pub fn excerpt<'a>(lines: &'a [Line<'a>], count: usize) -> (Vec<Fold<'a>>, bool) {
    let must_fold = lines.len() > count && lines.iter().any(|line| !line.is_alike);
    let mut folds: Vec<Fold> = Vec::new();
    for run in lines.chunk_by(|a, b| a.is_alike == b.is_alike) {
        if must_fold && run[0].is_alike && run.len() > 2 * CONTEXT_LINES + 1 {
            let (before, rest) = run.split_at(CONTEXT_LINES);
            let (middle, after) = rest.split_at(rest.len() - CONTEXT_LINES);
            folds.extend(before.chunks(1).chain([middle]).chain(after.chunks(1)));
        } else {
            folds.extend(run.chunks(1));
        }
    }
    let heat = |window: &&[Fold]| {
        let shown = || window.iter().filter(|it| it.len() == 1).map(|it| &it[0]);
        let instructions = shown().flat_map(|line| line.sides).flatten();
        let samples: usize = instructions.map(|one| one.samples).sum();
        (samples, shown().filter(|line| !line.is_alike).count())
    };
    let hottest = folds.windows(count).rev().max_by_key(heat);
    (hottest.unwrap_or(&folds).to_vec(), folds.len() > count)
}
