//! A function's instructions, told from the tables, constants and padding that lie among them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::instruction::{Architecture, Decoder, Flow, Instruction};

/// A function's machine code, as one process had it.
#[derive(Debug, Clone, Default)]
pub struct Body {
    /// What the runtime calls it, which may name the compiler.
    pub symbol: String,
    /// Its address, or any number that has the same place in a page.
    pub start: Option<u64>,
    pub bytes: Vec<u8>,
    /// The offset of each sample.
    pub samples: Vec<usize>,
}

#[derive(Debug, Clone)]
pub struct Listing {
    pub architecture: Architecture,
    pub symbol: String,
    pub start: Option<u64>,
    /// Without padding.
    pub instructions: Vec<Instruction>,
    /// The samples of the same function that fell in other code, such as another tier's.
    pub other_samples: usize,
}

/// A pass over a function from its first byte to its last. No runtime says where the data among its
/// instructions lies, so that is learnt from the instructions that lead to it.
struct Sweep<'a> {
    bytes: &'a [u8],
    decoder: Decoder<'a>,
    instructions: Vec<Instruction>,
    /// The offsets that control is known to reach.
    targets: BTreeSet<usize>,
    /// The offsets that instructions name as data, each with whether one of them reads it.
    data: BTreeMap<usize, bool>,
    /// Whether a jump has gone through a table that could not be read, and so to anywhere.
    has_unknown_targets: bool,
    has_returned: bool,
}

/// Whether it can begin a table that is made of jumps. A table of distances may well begin with the
/// bytes of a short jump.
fn is_entry_of_jumps(one: &Instruction) -> bool {
    one.flow == Flow::Jump && one.target.is_some() && one.size_bytes >= 4
}

impl Sweep<'_> {
    fn word(&self, offset: usize) -> Option<i32> {
        let bytes = self.bytes.get(offset..)?.first_chunk()?;
        Some(i32::from_le_bytes(*bytes))
    }

    fn next_target(&self, offset: usize) -> usize {
        let next = self.targets.range(offset..).next();
        next.copied().unwrap_or(self.bytes.len())
    }

    /// Learns the targets of a table of 32-bit distances from its own start, as Cranelift puts
    /// after an indirect jump. Gives whether it is such a table.
    fn read_table(&mut self, start: usize) -> bool {
        let mut offset = start;
        while offset < self.next_target(start)
            && let Some(distance) = self.word(offset).filter(|distance| *distance != 0)
            && let Some(target) = start.checked_add_signed(distance as isize)
            && target < self.bytes.len()
        {
            self.targets.insert(target);
            offset += 4;
        }
        offset > start
    }

    /// Whether the bytes that would be `next` are no instruction.
    fn is_data(&self, next: &Instruction) -> bool {
        let offset = next.offset;
        let Some(last) = self.instructions.last() else {
            return false;
        };
        if self.targets.contains(&offset) {
            return false;
        }
        let is_padded = last.offset + last.size_bytes < offset;
        if let Some(is_read) = self.data.get(&offset) {
            // An address may also be that of a call's return, or of a table that is made of jumps.
            return *is_read || (is_padded || !last.flow.may_go_on()) && !is_entry_of_jumps(next);
        }
        let is_past_targets = self.next_target(offset) == self.bytes.len();
        if !last.flow.may_go_on() {
            let next_data = self.data.range(offset..).next();
            let is_filler = next_data
                .is_some_and(|(end, _)| self.bytes[offset..*end].iter().all(|byte| *byte == 0));
            if is_filler || is_past_targets && !self.has_unknown_targets {
                return true;
            }
        }
        // V8 ends a function with calls that trap, and then a table that begins with a small count.
        let most = if is_padded && self.has_returned {
            0xffff
        } else {
            0x3f
        };
        let is_count = self.word(offset).is_some_and(|it| (0..=most).contains(&it));
        let may_be_over = is_past_targets && !matches!(last.flow, Flow::Next | Flow::Branch);
        may_be_over && offset.is_multiple_of(4) && is_count
    }

    fn take(&mut self, one: Instruction) {
        self.targets.extend(one.target);
        if let Some(offset) = one.data {
            *self.data.entry(offset).or_default() |= one.load.is_some();
        }
        self.has_returned |= one.flow == Flow::Return;
        let end = one.offset + one.size_bytes;
        if one.flow == Flow::IndirectJump {
            let is_table = self.data.contains_key(&end)
                && end < self.bytes.len()
                && !is_entry_of_jumps(&self.decoder.at(end));
            self.has_unknown_targets |= !(is_table && self.read_table(end));
        }
        self.instructions.push(one);
    }

    fn run(mut self) -> Vec<Instruction> {
        let mut offset = 0;
        while offset < self.bytes.len() {
            let next = self.decoder.at(offset);
            let is_padding = next.mnemonic == "nop" && !self.data.contains_key(&offset);
            if !is_padding && self.is_data(&next) {
                offset = self.next_target(offset);
                continue;
            }
            offset += next.size_bytes;
            if !is_padding {
                self.take(next);
            }
        }
        // Older releases of V8 end with a call for each access that may fault, which only a signal
        // handler reaches.
        while let [.., before, last] = &self.instructions[..]
            && [before.flow, last.flow] == [Flow::Call; 2]
            && self.has_returned
            && !self.targets.contains(&last.offset)
        {
            self.instructions.pop();
        }
        self.instructions
    }
}

impl Listing {
    pub fn of(architecture: Architecture, body: &Body) -> Result<Self> {
        let sweep = Sweep {
            bytes: &body.bytes,
            decoder: Decoder::new(architecture, &body.bytes)?,
            instructions: Vec::new(),
            targets: BTreeSet::new(),
            data: BTreeMap::new(),
            has_unknown_targets: false,
            has_returned: false,
        };
        let mut listing = Self {
            architecture,
            symbol: body.symbol.clone(),
            start: body.start,
            instructions: sweep.run(),
            other_samples: 0,
        };
        listing.hide_addresses();
        listing.add_labels();
        listing.add_samples(body);
        Ok(listing)
    }

    /// The code that ran most, of the bodies that a function had in several processes and tiers,
    /// with the samples of all that are the same. With no samples it is the last that was compiled.
    pub fn hottest(architecture: Architecture, bodies: &[&Body]) -> Result<Option<Self>> {
        let mut distinct: Vec<(&Body, Self)> = Vec::new();
        for body in bodies {
            let same_bytes = distinct.iter().position(|(it, _)| it.bytes == body.bytes);
            let index = match same_bytes {
                Some(index) => index,
                None => {
                    let new = Self::of(architecture, body)?;
                    let is_same = |known: &Self| known.is_same(&new) && known.is_spaced_as(&new);
                    match distinct.iter().position(|(_, known)| is_same(known)) {
                        Some(index) => index,
                        None => {
                            distinct.push((body, new));
                            continue;
                        }
                    }
                }
            };
            distinct[index].1.add_samples(body);
        }
        let all_samples: usize = bodies.iter().map(|body| body.samples.len()).sum();
        let listings = distinct.into_iter().map(|(_, listing)| listing);
        Ok(listings.max_by_key(Self::samples).map(|hottest| Self {
            other_samples: all_samples - hottest.samples(),
            ..hottest
        }))
    }

    /// The instruction at an offset, or after the padding there.
    pub(super) fn index_at(&self, offset: usize) -> Option<usize> {
        let index = self.instructions.partition_point(|it| it.offset < offset);
        (index < self.instructions.len()).then_some(index)
    }

    /// Puts a word in the place of each 64-bit number that is then called or read through. Those
    /// are the runtime's own addresses, which differ in every process.
    fn hide_addresses(&mut self) {
        for index in 0..self.instructions.len() {
            let [one, later @ ..] = &mut self.instructions[index..] else {
                break;
            };
            if one.mnemonic != "movabs" {
                continue;
            }
            let register = one.operands.split(',').next().unwrap_or_default();
            let first_use = later.iter().find(|it| it.operands.contains(register));
            let is_address = first_use.is_some_and(|it| {
                let goes_there = matches!(it.flow, Flow::Call | Flow::IndirectJump);
                goes_there || it.load.is_some() && it.operands.contains(&format!("[{register}]"))
            });
            if is_address {
                one.end_with("address");
            }
        }
    }

    fn add_labels(&mut self) {
        let all = self.instructions.iter();
        let targets: Vec<Option<usize>> = all.map(|one| self.index_at(one.target?)).collect();
        let labelled: BTreeSet<usize> = targets.iter().flatten().copied().collect();
        for (index, label) in labelled.into_iter().zip(1..) {
            self.instructions[index].label = Some(label);
        }
        for (index, target) in targets.into_iter().enumerate() {
            if let Some(label) = target.and_then(|target| self.instructions[target].label) {
                self.instructions[index].end_with(&format!("L{label}"));
            }
        }
    }

    fn add_samples(&mut self, body: &Body) {
        for offset in &body.samples {
            if let Some(index) = self.index_at(*offset) {
                self.instructions[index].samples += 1;
            }
        }
    }

    pub fn samples(&self) -> usize {
        self.instructions.iter().map(|one| one.samples).sum()
    }

    /// Whether the two have the same instructions, with the same operands but for addresses.
    pub fn is_same(&self, other: &Self) -> bool {
        let key = |one: &Instruction| (one.label, one.text());
        let keys = self.instructions.iter().map(key);
        keys.eq(other.instructions.iter().map(key))
    }

    /// Whether the two have their instructions at the same offsets.
    pub fn is_spaced_as(&self, other: &Self) -> bool {
        let offsets = self.instructions.iter().map(|one| one.offset);
        offsets.eq(other.instructions.iter().map(|one| one.offset))
    }
}
