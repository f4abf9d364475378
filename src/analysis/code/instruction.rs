//! One instruction: what it does to the flow of control and to memory, read from Capstone's text.

use std::sync::LazyLock;

use anyhow::Result;
use capstone::{Capstone, arch, arch::BuildsCapstone};
use regex_lite::{Captures, Regex};

use crate::model::platform::Platform;

/// The mnemonic of bytes that Capstone does not know.
pub const UNKNOWN: &str = "(unknown)";
const LONGEST_BYTES: usize = 15;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"\b[a-z][a-z0-9]*"));
static NEAR_DATA: LazyLock<Regex> = LazyLock::new(|| regex(r"\[rip(?:([+-])(\w+))?\]"));
static DISPLACEMENT: LazyLock<Regex> = LazyLock::new(|| regex(r"(?:[+-]|, #-?)\d\w*\]"));
/// Instructions of x86-64 that only read their first operand, and those that only write it.
static READS_FIRST: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(cmp|test|push|call|jmp|bt|i?div|i?mul|v?ldmxcsr|prefetch.*)$"));
static WRITES_FIRST: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^([vk]?mov|set|pop|v?pextr|v?extract|v?stmxcsr|vp?maskmov|vpmov|stos)")
});
/// The atomic instructions of aarch64 that both read and write.
static UPDATES: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(cas|swp|(ld|st)(add|clr|eor|set|[su]max|[su]min))"));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    Aarch64,
}

/// Where control goes after an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Next,
    Call,
    /// To its target or to the next instruction.
    Branch,
    Jump,
    /// To an address in a register or in memory.
    IndirectJump,
    Return,
    Trap,
}

impl Flow {
    pub fn may_go_on(self) -> bool {
        matches!(self, Self::Next | Self::Call | Self::Branch)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Stack,
    Other,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Instruction {
    pub offset: usize,
    pub size_bytes: usize,
    pub mnemonic: String,
    /// With a word in the place of each address.
    pub operands: String,
    pub flow: Flow,
    /// The offset that it branches or jumps to, if that is in its own function.
    pub target: Option<usize>,
    /// The offset in its own function that it reads, or whose address it takes.
    pub data: Option<usize>,
    pub load: Option<Memory>,
    pub store: Option<Memory>,
    /// Its number among the targets of its function's branches.
    pub label: Option<usize>,
    pub samples: usize,
}

fn number(text: &str) -> Option<u64> {
    let text = text.trim_start_matches('#');
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

impl Architecture {
    pub fn of(platform: Platform) -> Self {
        match platform {
            Platform::LinuxX86 | Platform::MacosX86 => Self::X86_64,
            Platform::LinuxArm | Platform::MacosArm => Self::Aarch64,
        }
    }

    /// The kind and width of a register, which is all that remains of its name in a shape.
    fn register_class(self, word: &str) -> Option<&str> {
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        if self == Self::Aarch64 {
            return (stem.len() == 1 && stem != word).then_some(stem);
        }
        let is_numbered = matches!(word.as_bytes(), [b'r', b'0'..=b'9', ..]);
        Some(match word.as_bytes() {
            [b'x' | b'y' | b'z', b'm', b'm', ..] | [b'k', b'0'..=b'7'] => stem,
            [.., b'd'] if is_numbered => "r32",
            [.., b'w'] if is_numbered => "r16",
            [.., b'b'] if is_numbered => "r8",
            _ if is_numbered => "r64",
            [b'r', _, b'x' | b'i' | b'p'] => "r64",
            [b'e', _, b'x' | b'i' | b'p'] => "r32",
            [_, b'x' | b'i' | b'p'] => "r16",
            [_, b'l' | b'h'] | [_, b'i' | b'p', b'l'] => "r8",
            _ => return None,
        })
    }
}

impl Instruction {
    pub fn text(&self) -> String {
        format!("{} {}", self.mnemonic, self.operands)
            .trim_end()
            .to_owned()
    }

    /// Its text without what allocators and layouts choose: registers, displacements and labels.
    pub fn shape(&self, architecture: Architecture) -> String {
        let operands = match self.target {
            Some(_) => self.operands.rsplit_once(' ').unwrap_or_default().0,
            None => &self.operands,
        };
        let operands = DISPLACEMENT.replace_all(operands, "]");
        let class = |word: &Captures| {
            let class = architecture.register_class(&word[0]);
            class.unwrap_or(&word[0]).to_owned()
        };
        let uses_stack = [self.load, self.store].contains(&Some(Memory::Stack));
        let operands = WORD.replace_all(&operands, class);
        format!("{} {operands} {uses_stack}", self.mnemonic)
    }

    /// Puts a word in the place of its last operand.
    pub(super) fn end_with(&mut self, word: &str) {
        let start = self.operands.rfind(' ').map_or(0, |space| space + 1);
        self.operands.replace_range(start.., word);
    }

    fn last_number(&self) -> Option<u64> {
        number(self.operands.rsplit(' ').next()?)
    }

    /// Its mnemonic without a prefix such as `lock`.
    fn operation(&self) -> &str {
        self.mnemonic.rsplit(' ').next().unwrap_or_default()
    }
}

/// Decodes one function, from its start onwards.
pub(super) struct Decoder<'a> {
    capstone: Capstone,
    architecture: Architecture,
    bytes: &'a [u8],
    /// Whether the function has made a frame pointer. Until then that register is like any other.
    has_frame: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(architecture: Architecture, bytes: &'a [u8]) -> Result<Self> {
        let builder = Capstone::new();
        let capstone = match architecture {
            Architecture::X86_64 => builder.x86().mode(arch::x86::ArchMode::Mode64).build(),
            Architecture::Aarch64 => builder.arm64().mode(arch::arm64::ArchMode::Arm).build(),
        };
        Ok(Self {
            capstone: capstone?,
            architecture,
            bytes,
            has_frame: false,
        })
    }

    fn inside(&self, offset: u64) -> Option<usize> {
        (offset < self.bytes.len() as u64).then_some(offset as usize)
    }

    /// The memory that an operand in brackets names.
    fn memory(&self, operands: &str) -> Option<Memory> {
        let mut addresses = operands.split('[').skip(1);
        // On aarch64 a number in brackets is a vector's lane.
        let address = addresses.find(|inner| {
            self.architecture == Architecture::X86_64 || inner.starts_with(char::is_alphabetic)
        })?;
        let base = address.split(|c: char| !c.is_alphanumeric()).next()?;
        let is_frame = self.has_frame && matches!(base, "rbp" | "x29" | "fp");
        Some(match is_frame || matches!(base, "rsp" | "sp") {
            true => Memory::Stack,
            false => Memory::Other,
        })
    }

    fn read_x86(&self, one: &mut Instruction) {
        let operation = one.operation().to_owned();
        one.flow = match operation.as_str() {
            "call" => Flow::Call,
            "ret" => Flow::Return,
            "ud2" | "ud1" | "int3" | "hlt" => Flow::Trap,
            "jmp" if one.last_number().is_some() => Flow::Jump,
            "jmp" => Flow::IndirectJump,
            _ if operation.starts_with('j') => Flow::Branch,
            _ => Flow::Next,
        };
        let memory = self.memory(&one.operands).filter(|_| operation != "lea");
        let first = one.operands.split(',').next().unwrap_or_default();
        let is_written = first.contains('[') && !READS_FIRST.is_match(&operation);
        one.store = memory.filter(|_| is_written);
        one.load = memory.filter(|_| !(is_written && WRITES_FIRST.is_match(&operation)));
        match operation.as_str() {
            "push" => one.store = Some(Memory::Stack),
            "pop" => one.load = Some(Memory::Stack),
            _ => {}
        }
        if let Some(found) = NEAR_DATA.captures(&one.operands) {
            let distance = found.get(2).and_then(|it| number(it.as_str())).unwrap_or(0);
            let is_ahead = found.get(1).is_none_or(|sign| sign.as_str() == "+");
            let end = (one.offset + one.size_bytes) as u64;
            one.data = self.inside(end + distance).filter(|_| is_ahead);
            let place = self.constant(one).unwrap_or_else(|| "data".to_owned());
            let place = format!("[{place}]");
            one.operands = NEAR_DATA.replace(&one.operands, place).into_owned();
        }
    }

    /// The constant that an instruction of x86-64 reads from its own function, as in `=0x3ff0`.
    fn constant(&self, one: &Instruction) -> Option<String> {
        let widths = [("dword [", 4), ("qword [", 8), ("xmmword [", 16)];
        let (_, width) = widths
            .iter()
            .find(|(word, _)| one.operands.contains(word))?;
        let bytes = self.bytes.get(one.data?..)?.get(..*width)?;
        let value = bytes
            .iter()
            .rfold(0, |value, byte| value << 8 | u128::from(*byte));
        Some(format!("={value:#x}"))
    }

    fn read_aarch64(&self, one: &mut Instruction) {
        let operation = one.operation().to_owned();
        one.flow = match operation.as_str() {
            "bl" | "blr" | "blraa" | "blraaz" => Flow::Call,
            "ret" | "retaa" | "retab" => Flow::Return,
            "udf" | "brk" | "hlt" => Flow::Trap,
            "b" => Flow::Jump,
            "br" => Flow::IndirectJump,
            "cbz" | "cbnz" | "tbz" | "tbnz" => Flow::Branch,
            _ if operation.starts_with("b.") => Flow::Branch,
            _ => Flow::Next,
        };
        let mut memory = self.memory(&one.operands);
        let is_literal = operation.starts_with("ldr") && memory.is_none();
        if is_literal || operation.starts_with("adr") {
            let offset = one.last_number().filter(|_| operation != "adrp");
            one.data = offset.and_then(|offset| self.inside(offset));
            one.end_with("data");
            memory = is_literal.then_some(Memory::Other);
        }
        let updates = UPDATES.is_match(&operation);
        one.load = memory.filter(|_| updates || operation.starts_with("ld"));
        one.store = memory.filter(|_| updates || operation.starts_with("st"));
    }

    pub fn at(&mut self, offset: usize) -> Instruction {
        let bytes = &self.bytes[offset..self.bytes.len().min(offset + LONGEST_BYTES)];
        let decoded = self.capstone.disasm_count(bytes, offset as u64, 1).ok();
        let found = decoded.as_ref().and_then(|all| all.first());
        let operands = found.and_then(|it| it.op_str()).unwrap_or_default();
        let least_bytes = match self.architecture {
            Architecture::X86_64 => 1,
            Architecture::Aarch64 => 4,
        };
        let mnemonic = found.and_then(|it| it.mnemonic()).unwrap_or(UNKNOWN);
        let mut one = Instruction {
            offset,
            size_bytes: found.map_or(least_bytes, |it| it.len()),
            mnemonic: mnemonic.to_owned(),
            operands: operands
                .replace(" ptr ", " ")
                .replace(" + ", "+")
                .replace(" - ", "-"),
            flow: Flow::Next,
            target: None,
            data: None,
            load: None,
            store: None,
            label: None,
            samples: 0,
        };
        match self.architecture {
            Architecture::X86_64 => self.read_x86(&mut one),
            Architecture::Aarch64 => self.read_aarch64(&mut one),
        }
        if let Some(address) = one.last_number()
            && matches!(one.flow, Flow::Call | Flow::Branch | Flow::Jump)
        {
            one.target = self.inside(address).filter(|_| one.flow != Flow::Call);
            one.end_with("elsewhere");
        }
        let makes_frame = ["rbp, rsp", "x29, sp", "fp, sp"];
        self.has_frame |= makes_frame.iter().any(|it| one.operands.starts_with(it));
        one
    }
}
