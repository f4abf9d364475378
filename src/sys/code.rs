//! Reading generated machine code from the files in which runtimes leave it.

use std::{io::Read, path::Path};

use anyhow::{Context, Result};
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, SymbolKind};

const ELF_MAGIC: &[u8] = b"\x7fELF";
/// A jitdump begins with `JiTD` as a little-endian number.
const JITDUMP_MAGIC: &[u8] = b"DTiJ";
const JIT_CODE_LOAD: u32 = 0;

/// The machine code under one name.
#[derive(Debug, Clone, PartialEq)]
pub struct Symbol {
    pub name: String,
    pub place: Place,
    pub bytes: Vec<u8>,
}

/// Where a file says that some code begins.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Place {
    /// Its address in the process.
    Address(u64),
    /// Its offset in an image that is loaded at the start of a page.
    Offset(u64),
    Unknown,
}

fn of_elf(bytes: &[u8]) -> Result<Vec<Symbol>> {
    let file = object::File::parse(bytes)?;
    let is_function = |one: &object::Symbol| one.kind() == SymbolKind::Text && one.size() > 0;
    let functions: Vec<_> = file.symbols().filter(is_function).collect();
    let read = |function: &object::Symbol| {
        let section = file.section_by_index(function.section_index()?).ok()?;
        let start = function.address();
        Some(Symbol {
            name: function.name().ok()?.to_owned(),
            place: match file.kind() {
                ObjectKind::Executable => Place::Address(start),
                // A file with one function has yet to be linked with the others.
                _ if functions.len() == 1 => Place::Unknown,
                _ => Place::Offset(start),
            },
            bytes: section.data_range(start, function.size()).ok()??.to_vec(),
        })
    };
    Ok(functions.iter().filter_map(read).collect())
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

/// The format is that of `tools/perf/Documentation/jitdump-specification.txt` in Linux. A process
/// may end in the middle of a record, so whatever cannot be read ends the list.
fn of_jitdump(bytes: &[u8]) -> Vec<Symbol> {
    let word = |bytes: &[u8], at| field(bytes, at).map(u32::from_le_bytes);
    let long = |bytes: &[u8], at| field(bytes, at).map(u64::from_le_bytes);
    let loaded = |record: &[u8]| {
        let rest = record.get(56..)?;
        let (name, rest) = rest.split_at(memchr::memchr(0, rest)?);
        Some(Symbol {
            name: String::from_utf8_lossy(name).into_owned(),
            place: Place::Address(long(record, 32)?),
            bytes: rest[1..].get(..long(record, 40)? as usize)?.to_vec(),
        })
    };
    let mut symbols = Vec::new();
    let mut at = word(bytes, 8).map_or(bytes.len(), |size| size as usize);
    while let Some(size) = word(bytes, at + 4).filter(|size| *size > 0)
        && let Some(record) = bytes.get(at..at + size as usize)
    {
        if word(record, 0) == Some(JIT_CODE_LOAD) {
            symbols.extend(loaded(record));
        }
        at += record.len();
    }
    symbols
}

fn of_file(path: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Symbol>> {
    let mut magic = Vec::new();
    fs_err::File::open(path)?.take(4).read_to_end(&mut magic)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(match &magic[..] {
        ELF_MAGIC => of_elf(&fs_err::read(path)?)
            .with_context(|| format!("cannot read the machine code in {name}"))?,
        JITDUMP_MAGIC => of_jitdump(&fs_err::read(path)?),
        _ if is_wanted(&name) => vec![Symbol {
            name: name.into_owned(),
            place: Place::Unknown,
            bytes: fs_err::read(path)?,
        }],
        _ => Vec::new(),
    })
}

/// The code with a wanted name, in a file or in all the files under a folder, in the order in which
/// it was written. A file is ELF, a jitdump, or else bare code that goes by the file's name.
pub fn read(path: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Symbol>> {
    let mut symbols = Vec::new();
    let entries = walkdir::WalkDir::new(path).sort_by_file_name().into_iter();
    for entry in entries.flatten().filter(|one| one.file_type().is_file()) {
        symbols.extend(of_file(entry.path(), is_wanted)?);
    }
    symbols.retain(|symbol| is_wanted(&symbol.name));
    Ok(symbols)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(kind: u32, name: &str, address: u64, code: &[u8]) -> Vec<u8> {
        let fields = [0, 0, address, address, code.len() as u64, 0].map(u64::to_le_bytes);
        let body = [fields.as_flattened(), name.as_bytes(), &[0], code].concat();
        let head = [kind, body.len() as u32 + 8].map(u32::to_le_bytes);
        [head.as_flattened(), &body].concat()
    }

    #[test]
    fn a_jitdump_that_is_cut_anywhere_gives_its_whole_records() {
        let header = [JITDUMP_MAGIC, &[1, 0, 0, 0, 12, 0, 0, 0]].concat();
        let first = [header, record(JIT_CODE_LOAD, "one", 0x40, &[0xc3])].concat();
        let rest = [record(2, "lines", 0, &[]), record(0, "two", 0x80, &[1, 2])];
        let dump = [first.clone(), rest.concat()].concat();
        let two = Symbol {
            name: "two".to_owned(),
            place: Place::Address(0x80),
            bytes: vec![1, 2],
        };
        assert_eq!(of_jitdump(&dump)[1..], [two]);
        for length in 0..dump.len() {
            let whole = usize::from(length >= first.len());
            assert_eq!(of_jitdump(&dump[..length]).len(), whole, "{length}");
        }
    }
}
