//! Instructions by kind.

use std::collections::BTreeMap;

use super::instruction::{Flow, Instruction, Memory};

/// What is counted. One instruction may be of several kinds, as `add rax, [rsp]` is also a load.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Bytes,
    Instructions,
    StackLoads,
    StackStores,
    OtherLoads,
    OtherStores,
    Calls,
    Branches,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::Bytes,
        Self::Instructions,
        Self::StackLoads,
        Self::StackStores,
        Self::OtherLoads,
        Self::OtherStores,
        Self::Calls,
        Self::Branches,
    ];

    fn in_one(self, one: &Instruction) -> usize {
        usize::from(match self {
            Self::Bytes => return one.size_bytes,
            Self::Instructions => true,
            Self::StackLoads => one.load == Some(Memory::Stack),
            Self::StackStores => one.store == Some(Memory::Stack),
            Self::OtherLoads => one.load == Some(Memory::Other),
            Self::OtherStores => one.store == Some(Memory::Other),
            Self::Calls => one.flow == Flow::Call,
            Self::Branches => matches!(one.flow, Flow::Branch | Flow::Jump | Flow::IndirectJump),
        })
    }
}

/// Some instructions of each side.
pub struct Parts<'a>(pub [Vec<&'a Instruction>; 2]);

impl<'a> Parts<'a> {
    pub fn count(&self, kind: Kind) -> [usize; 2] {
        let sides = self.0.each_ref();
        sides.map(|side| side.iter().map(|one| kind.in_one(one)).sum())
    }

    pub fn samples(&self) -> [usize; 2] {
        let sides = self.0.each_ref();
        sides.map(|side| side.iter().map(|one| one.samples).sum())
    }

    /// How often each side has each mnemonic, from the biggest difference on.
    pub fn mnemonics(&self) -> Vec<(&'a str, [usize; 2])> {
        let mut counts: BTreeMap<&str, [usize; 2]> = BTreeMap::new();
        for (side, instructions) in self.0.iter().enumerate() {
            for one in instructions {
                counts.entry(&one.mnemonic).or_default()[side] += 1;
            }
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, [a, b])| std::cmp::Reverse((a.abs_diff(*b), a + b)));
        counts
    }

    /// From 0 to 1, how alike the sides are in their mnemonics. Copies of one body, as in an
    /// unrolled loop, have the same mnemonics but not the same counts, so each gives half.
    pub(super) fn likeness(&self) -> f64 {
        let counts = self.mnemonics();
        let shared: usize = counts.iter().map(|(_, [a, b])| a.min(b)).sum();
        let either: usize = counts.iter().map(|(_, [a, b])| a.max(b)).sum();
        let on_both = counts.iter().filter(|(_, sides)| !sides.contains(&0));
        (shared as f64 / either as f64 + on_both.count() as f64 / counts.len() as f64) / 2.0
    }
}
