//! `explain -o`: a folder to attach to a bug.

use std::{collections::BTreeMap, io::Write, path::Path, time::Duration};

use anyhow::{Result, ensure};

use crate::{
    cli::{
        app::App,
        ignored::is_typed,
        reproduction::{Repeat, redactor},
        usage::usage,
    },
    commands::{compare::ComparisonRequest, profile::ReadySide},
    measure::context::MeasureContext,
    model::record::MARKER,
    report::{
        comparison::LETTERS,
        document::Section,
        explain::{NamedExplanation, code},
        table::Format,
        text::TextWriter,
        words,
    },
    suite::{module, names, spec::Clock},
    sys::{
        redact::{Redactor, placeholder},
        shell,
    },
};

pub const REPORT: &str = "README.md";
/// What the files and the folder of each side are called.
const STEMS: [&str; 2] = ["a", "b"];

type Files = BTreeMap<String, Vec<u8>>;

/// Refuses a folder in which something could be overwritten, or be attached by mistake.
pub fn check(folder: &Path) -> Result<()> {
    let is_free = match std::fs::read_dir(folder) {
        Ok(mut entries) => entries.next().is_none(),
        Err(error) => error.kind() == std::io::ErrorKind::NotFound && !folder.is_symlink(),
    };
    ensure!(
        is_free,
        usage(format!(
            "{} is neither new nor an empty folder; give -o one that is",
            folder.display()
        ))
    );
    Ok(())
}

/// Adds a module of each side, as one file if they are the same. Gives their names.
fn add_modules(files: &mut Files, stem: &str, modules: [Vec<u8>; 2]) -> [String; 2] {
    let names = STEMS.map(|side| match modules[0] == modules[1] {
        true => format!("{stem}.wasm"),
        false => format!("{stem}-{side}.wasm"),
    });
    files.extend(names.clone().into_iter().zip(modules));
    names
}

fn command(lead: impl Into<String>, command: String) -> Section {
    Section {
        command: Some(command),
        ..Section::text(lead)
    }
}

pub struct BugReport<'a> {
    pub app: &'a App,
    pub context: &'a MeasureContext<'a>,
    pub request: &'a ComparisonRequest,
    pub named: &'a NamedExplanation<'a>,
    pub sides: &'a [ReadySide; 2],
}

impl BugReport<'_> {
    fn benchmark(&self) -> &str {
        &self.named.explanation.detail.benchmark
    }

    /// The file that the user gave for a side, before wasmdig made a program of it.
    fn users_module(&self, side: usize) -> Result<Vec<u8>> {
        let workload = self.request.workload_of(side, self.benchmark());
        let file = workload.benchmarks[0].keys.module.as_ref();
        let blob = &workload.suite.files[file.expect("it was given as a module")];
        names::for_publishing(&module::binary(blob)?)
    }

    /// The `explain` that does the same on the folder's files. `words` begin with the two sides.
    fn with_wasmdig(
        &self,
        files: &mut Files,
        mut words: Vec<String>,
        redactor: &Redactor,
    ) -> Result<String> {
        let mut repeat = Repeat::new(self.app, Some(redactor));
        repeat.without = vec!["bench", "features", "module", "native", "expect", "offline"];
        let is_of_builds = !self.request.earlier_builds.is_empty();
        if is_of_builds || is_typed(&self.app.typed, "module") {
            let modules = [self.users_module(0)?, self.users_module(1)?];
            let [a, b] = add_modules(files, "module", modules);
            match is_of_builds {
                true => drop(words.splice(..2, [a, b])),
                false => words.push(format!("--module={a}")),
            }
        } else {
            words.push(format!("--bench={}", self.benchmark()));
        }
        let function = self.named.explanation.function.as_ref();
        words.extend(function.map(|(name, _)| format!("--function={name}")));
        Ok(repeat.command("explain", words))
    }

    /// The commands that run a side's `program` with its runtime alone.
    fn with_runtime(
        &self,
        files: &mut Files,
        index: usize,
        program: &str,
        redactor: &Redactor,
    ) -> Result<Section> {
        let (side, out) = (&self.sides[index], STEMS[index]);
        let alone = side.engine.standalone(&side.module, program, out)?;
        let scratch = format!("{out}/scratch");
        let guest = (side.profiled).guest(Path::new(&scratch), Path::new(&placeholder("dir")))?;
        let workspace = &self.context.supplier.workspace;
        let job = (alone.launch).job(workspace, &guest, Path::new(out), Duration::ZERO)?;
        let recipe = alone.launch.recipe();
        let variables = recipe.env.keys().map(|it| format!("{it}={}", job.env[it]));
        let mut env: Vec<String> = variables.collect();
        env.splice(..0, (!env.is_empty()).then(|| "env".to_owned()));
        let line = |words: &Vec<String>| {
            let shown = redactor.command(&[&env[..], words].concat()).into_iter();
            let shown = shown.map(|word| redactor.without_values(&word));
            shell::line(&shown.collect::<Vec<_>>())
        };
        let has_scratch = guest
            .dirs
            .iter()
            .any(|(host, _)| host == Path::new(&scratch));
        let mut lines = vec![format!(
            "mkdir -p {}",
            if has_scratch { &scratch } else { out }
        )];
        lines.extend(alone.steps.iter().chain([&job.argv]).map(line));
        let mut text = lines.join(" && ");
        text.extend(
            guest
                .stdin
                .map(|_| format!(" < '{}'", placeholder("stdin"))),
        );

        let engine = &side.engine.identity;
        let mut lead = format!(
            "{}, with {} {} on the PATH",
            LETTERS[index], engine.runtime, engine.version
        );
        lead.extend(
            alone
                .release
                .map(|it| format!(" and its release unpacked in {it}")),
        );
        let launchers = alone.launchers.into_iter();
        files.extend(launchers.map(|(name, text)| (name, text.into_bytes())));
        Ok(command(lead + ":", text))
    }

    fn reproduction(&self, files: &mut Files, words: Vec<String>) -> Result<Vec<Section>> {
        let redactor = &redactor(self.context.supplier, &self.request.workload);
        let wasmdig = self.with_wasmdig(files, words, redactor)?;
        let read = |side: &ReadySide| names::for_publishing(&fs_err::read(&side.module.path)?);
        let modules = [read(&self.sides[0])?, read(&self.sides[1])?];
        // The user's file gets a second one beside it only if wasmdig had to adapt it.
        let is_adapted = !files.is_empty() && !files.values().any(|it| *it == modules[0]);
        let programs = add_modules(
            files,
            if is_adapted { "program" } else { "module" },
            modules,
        );
        let mut sections = vec![Section {
            title: "To reproduce".to_owned(),
            ..command("In this folder, with wasmdig:", wasmdig)
        }];
        for (index, program) in programs.iter().enumerate() {
            sections.push(self.with_runtime(files, index, program, redactor)?);
        }
        let workload = self.request.workload_of(1, self.benchmark());
        let mut notes = vec![match workload.benchmarks[0].clock() {
            Clock::Protocol => format!(
                "The program times itself. A line \"{MARKER}batch N T\" says that N calls took T \
                 nanoseconds, and the last such lines are at steady state"
            ),
            Clock::Pattern => "The program prints its own time".to_owned(),
            _ => "Time the last command of each side".to_owned(),
        }];
        let mut commands = sections.iter().flat_map(|section| &section.command);
        notes.extend(commands.any(|it| it.contains(['<', '…'])).then(|| {
            "A name in angle brackets, or a path that begins with …, stands for something private \
             that is not in this folder"
                .to_owned()
        }));
        sections.push(Section::text("").with_notes(notes));
        Ok(sections)
    }

    /// Writes the report, which begins with `sections`. `words` name the sides, as for `explain`.
    pub fn write(
        &self,
        folder: &Path,
        mut sections: Vec<Section>,
        words: Vec<String>,
    ) -> Result<()> {
        let NamedExplanation {
            names, explanation, ..
        } = self.named;
        let MeasureContext { host, state, .. } = self.context;
        let mut files = Files::new();
        sections.push(self.named.setting(host, state.kernel.as_deref()));
        sections.extend(self.reproduction(&mut files, words)?);
        if let (Some((function, _)), Ok(contrast)) = (&explanation.function, &explanation.code) {
            for (side, stem) in STEMS.into_iter().enumerate() {
                let heading = format!("{function} on {}", names[side]);
                let listing = code::listing(&heading, contrast, side);
                files.insert(format!("{stem}.asm"), listing.into_bytes());
            }
        }
        let beside = words::and(&Vec::from_iter(files.keys()));
        sections.push(Section::text(format!("Beside this report are {beside}.")));
        let mut text = Vec::new();
        TextWriter::new(&mut text, Format::Markdown).sections(&sections)?;
        files.insert(REPORT.to_owned(), text);

        // Measuring took a while, in which the folder may have been filled.
        check(folder)?;
        fs_err::create_dir_all(folder)?;
        for (name, bytes) in files {
            fs_err::File::create_new(folder.join(name))?.write_all(&bytes)?;
        }
        Ok(())
    }
}
