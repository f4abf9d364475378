//! Whether a verdict is about the code: programs against copies of themselves that only lie elsewhere.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;
use wasm_encoder::{
    CodeSection, CustomSection, ExportKind, ExportSection, Function, FunctionSection, MemArg,
    Module, Section, TypeSection,
    reencode::{Error, Reencode, utils},
};
use wasmparser::{Parser, Payload};

use crate::{
    median, show,
    trust::{RUNTIME, interval, margin, ran, wasmdig},
};

/// The sizes of the function that each shifted copy has in front. A fourth copy is only renamed.
const STORES: [u32; 3] = [9, 12, 15];

/// Puts a function that is never called before all others. This is not how wasmdig moves code.
struct Padder {
    stores: u32,
    imports: u32,
    pad_type: u32,
}

type Done = Result<(), Error<Infallible>>;

impl Reencode for Padder {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32, Error<Infallible>> {
        Ok(index + u32::from(index >= self.imports))
    }

    fn parse_type_section(
        &mut self,
        to: &mut TypeSection,
        from: wasmparser::TypeSectionReader,
    ) -> Done {
        self.pad_type = from.count();
        utils::parse_type_section(self, to, from)?;
        to.ty().function([wasm_encoder::ValType::I32], []);
        Ok(())
    }

    fn parse_function_section(
        &mut self,
        to: &mut FunctionSection,
        from: wasmparser::FunctionSectionReader,
    ) -> Done {
        to.function(self.pad_type);
        utils::parse_function_section(self, to, from)
    }

    fn parse_export_section(
        &mut self,
        to: &mut ExportSection,
        from: wasmparser::ExportSectionReader,
    ) -> Done {
        to.export("never_called", ExportKind::Func, self.imports);
        utils::parse_export_section(self, to, from)
    }

    fn parse_code_section(
        &mut self,
        to: &mut CodeSection,
        from: wasmparser::CodeSectionReader,
    ) -> Done {
        let mut pad = Function::new([]);
        for word in 0..self.stores {
            let place = MemArg {
                offset: u64::from(word) * 4,
                align: 2,
                target: Default::default(),
                ordering: None,
            };
            pad.instructions()
                .local_get(0)
                .i32_const(1000)
                .i32_store(place);
        }
        pad.instructions().end();
        to.function(&pad);
        // Encoding the others anew would shorten their numbers, which a JIT's budgets count.
        for body in from {
            let body = body?;
            let mut bytes = body.as_bytes().to_vec();
            let mut operators = body.get_operators_reader()?;
            while !operators.eof() {
                if let (wasmparser::Operator::Call { function_index }, at) =
                    operators.read_with_offset()?
                {
                    let offset = |position: u64| (position - body.range().start) as usize;
                    let number = &mut bytes[offset(at) + 1..offset(operators.original_position())];
                    overwrite(number, self.function_index(function_index)?);
                }
            }
            to.raw(&bytes);
        }
        Ok(())
    }
}

/// Writes a number in the room of another. Zig's linker leaves five bytes for each index.
fn overwrite(room: &mut [u8], mut number: u32) {
    for byte in room {
        *byte = *byte & 0x80 | (number & 0x7f) as u8;
        number >>= 7;
    }
    assert_eq!(number, 0);
}

fn copies(module: &[u8]) -> Vec<Vec<u8>> {
    let imports = Parser::new(0)
        .parse_all(module)
        .find_map(|payload| match payload {
            Ok(Payload::ImportSection(section)) => Some(section.count()),
            _ => None,
        });
    let shifted = |stores| {
        let mut padder = Padder {
            stores,
            imports: imports.unwrap(),
            pad_type: 0,
        };
        let mut copy = Module::new();
        padder
            .parse_core_module(&mut copy, Parser::new(0), module)
            .unwrap();
        copy.finish()
    };
    let mut renamed = module.to_vec();
    let label = CustomSection {
        name: "label".into(),
        data: b"copy".into(),
    };
    label.append_to(&mut renamed);
    STORES.map(shifted).into_iter().chain([renamed]).collect()
}

/// Each quick program's module, with its arguments.
fn programs() -> Vec<(PathBuf, String)> {
    let cache = Path::new(&std::env::var("WASMDIG_HOME").unwrap()).join("cache/builds-v1");
    let mut programs = Vec::new();
    for suite in ["libsodium", "apps"] {
        let run = &wasmdig(&format!(
            "run -r {RUNTIME} --suite {suite} --quick --rounds 1 --again"
        ))[0];
        let query = format!(
            r#"sql "SELECT benchmark, module_sha256 FROM results WHERE run_id = '{}' AND runtime <> 'native'""#,
            run["run_id"].as_str().unwrap()
        );
        let by_digest: BTreeMap<String, PathBuf> = fs::read_dir(&cache)
            .unwrap()
            .filter_map(|entry| {
                let folder = entry.unwrap().path();
                let facts: Value =
                    serde_json::from_slice(&fs::read(folder.join("facts.json")).ok()?).ok()?;
                Some((
                    facts["sha256"].as_str()?.to_owned(),
                    folder.join("module.wasm"),
                ))
            })
            .collect();
        for row in wasmdig(&query) {
            let module = by_digest[row["module_sha256"].as_str().unwrap()].clone();
            programs.push((module, row["benchmark"].as_str().unwrap().to_owned()));
        }
    }
    programs
}

/// Compares every program with each of its copies. `flags` add to the defaults.
fn against_copies(runtime: &str, flags: &str) {
    let folder = tempfile::tempdir().unwrap();
    let [a, b] = ["a.wasm", "b.wasm"].map(|name| folder.path().join(name));
    let (mut rows, mut failed_gates) = (Vec::new(), 0);
    for (module, name) in programs() {
        fs::copy(&module, &a).unwrap();
        for copy in copies(&fs::read(&module).unwrap()) {
            fs::write(&b, copy).unwrap();
            let ran = ran(&format!(
                "compare {} {} -r {runtime} --timing protocol --fail-if-slower 3% {flags} -- {{warmup_ns}} {{budget_ns}} {name}",
                a.display(),
                b.display()
            ));
            failed_gates += usize::from(ran.status == Some(3));
            let row = ran.rows().remove(0);
            let (low, high) = interval(&row);
            println!("       {name}: {low:.3} to {high:.3}, {}", row["verdict"]);
            rows.push(row);
        }
    }
    let is_change = |row: &&Value| row["verdict"] == "faster" || row["verdict"] == "slower";
    let verdicts = rows.iter().filter(is_change).count();
    let covering = rows
        .iter()
        .map(interval)
        .filter(|(low, high)| (*low..=*high).contains(&1.0));
    let covering = covering.count();
    show(
        &format!("{} pairs of equal programs on {runtime}", rows.len()),
        format!(
            "{verdicts} verdicts, {failed_gates} failed 3% gates, {covering} intervals cover 1; the median is ±{:.1}%",
            median(rows.iter().map(margin)) * 100.0
        ),
        "at most 2, none, at least 58",
        verdicts <= 2 && failed_gates == 0 && covering >= 58,
    );
}

pub fn on_wasmtime() {
    against_copies(RUNTIME, "");
}

pub fn on_wasmer() {
    against_copies("wasmer@7.0.1", "--rounds 8");
}

/// A JIT's warm-up makes each round seven times as long.
pub fn on_node() {
    against_copies("node@26.2.0", "--rounds 4");
}

pub fn bisection() {
    let found =
        &wasmdig("bisect wasmtime --from 34.0.0 --to 46.0.1 --bench generichash --again")[0];
    show(
        "bisecting generichash from 34.0.0 to 46.0.1",
        format!("names {}", found["after"]),
        "40.0.0",
        found["after"] == "40.0.0",
    );
}
