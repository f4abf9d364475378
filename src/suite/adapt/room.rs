//! Where the harness finds the memory that its WASI calls need, without the module being able to tell.

use std::convert::Infallible;

use anyhow::{Result, ensure};
use wasm_encoder::reencode::{Error, Reencode};
use wasmparser::{DataKind, MemoryType, Operator, TypeRef};

use super::{parts::Parts, uses};
use crate::suite::inspect::is_wasi_call;

/// The harness borrows from the first of this many bytes.
const NEEDED_BYTES: u64 = 1 << 16;
/// The WASI calls that take no address.
const WITHOUT_MEMORY: [&str; 3] = ["proc_exit", "proc_raise", "sched_yield"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Room {
    /// In the module's memory, at the size that it declares.
    Declared,
    /// In the module's memory, which starts large enough whatever it declares.
    Enlarged,
    /// In a second memory, which only runtimes with multi-memory run.
    Apart,
}

/// The base 2 logarithm of the bytes in a page.
pub fn page_bits(memory: &MemoryType) -> u32 {
    memory.page_size_log2.unwrap_or(16)
}

fn needed_pages(memory: &MemoryType) -> u64 {
    NEEDED_BYTES >> page_bits(memory)
}

/// Notes whether an instruction names one memory. Encoding it anew visits each index that it holds.
struct Mention {
    memory: u32,
    is_found: bool,
}

impl Reencode for Mention {
    type Error = Infallible;

    fn memory_index(&mut self, index: u32) -> Result<u32, Error<Infallible>> {
        self.is_found |= index == self.memory;
        Ok(index)
    }
}

fn mentions(operator: &Operator, memory: u32) -> bool {
    let mut mention = Mention {
        memory,
        is_found: false,
    };
    mention.instruction(operator.clone()).is_err() || mention.is_found
}

impl Room {
    /// `called` are the functions that the harness calls. It `needs_memory` unless it only calls them.
    pub fn choose(parts: &Parts, called: &[u32], needs_memory: bool) -> Result<Self> {
        let index = parts.wasi_memory();
        let Some(memory) = parts.memories.get(index as usize) else {
            return Ok(Self::Declared);
        };
        let needed = needed_pages(memory);
        if memory.initial >= needed {
            return Ok(Self::Declared);
        }
        // An import states only limits, and any size within them is right.
        let imports = parts.imports.iter();
        let imported = imports.filter(|import| matches!(import.ty, TypeRef::Memory(_)));
        if (index as usize) < imported.count() && memory.maximum.is_none_or(|most| most >= needed) {
            return Ok(Self::Enlarged);
        }
        let reached = uses::imports_reached(parts, called.to_vec())?;
        let is_given_to_wasi = (0..)
            .zip(parts.imported_functions())
            .any(|(function, import)| {
                reached.contains(&function)
                    && is_wasi_call(import)
                    && !WITHOUT_MEMORY.contains(&import.name)
            });
        let has_data = parts.data.iter().any(
            |segment| matches!(segment.kind, DataKind::Active { memory_index, .. } if memory_index == index),
        );
        let is_used = is_given_to_wasi
            || has_data
            || uses::may_execute(parts, called, |operator| mentions(operator, index))?;
        if !is_used {
            return Ok(Self::Enlarged);
        }
        if !needs_memory {
            return Ok(Self::Declared);
        }
        // WASI sees only one memory, so the harness cannot have another.
        ensure!(
            !is_given_to_wasi,
            "it calls WASI with a memory that starts smaller than 64 KiB, which leaves wasmdig no \
             room to report in; declare the memory with at least that size"
        );
        Ok(Self::Apart)
    }

    /// The index of the memory that the harness and WASI use.
    pub fn memory(self, parts: &Parts) -> u32 {
        match self {
            Self::Declared | Self::Enlarged => parts.wasi_memory(),
            Self::Apart => parts.memories.len() as u32,
        }
    }

    /// The memories of the adapted module. Runtimes insist on one, even for a module that has none.
    pub fn memories(self, parts: &Parts) -> Vec<MemoryType> {
        let mut memories = parts.memories.clone();
        if memories.is_empty() || self == Self::Apart {
            memories.push(MemoryType {
                initial: 1,
                maximum: None,
                memory64: false,
                shared: false,
                page_size_log2: None,
            });
        }
        if self == Self::Enlarged {
            let memory = &mut memories[parts.wasi_memory() as usize];
            let needed = needed_pages(memory);
            memory.initial = memory.initial.max(needed);
            memory.maximum = memory.maximum.map(|most| most.max(needed));
        }
        memories
    }
}
