//! `wasmdig bisect`.

mod git;

use anyhow::{Result, ensure};

use super::{
    app::App,
    reproduction::{Repeat, redactor},
    runtime_args::VersionArgs,
    selection::{MeasureArgs, WorkloadArgs},
    usage::usage,
};
use crate::{
    analysis::finding::Finding,
    commands::{
        bisect::{self, BisectTarget, SearchRange},
        explain,
    },
    model::{date::Period, selection::RuntimeSpec},
    report::{
        document::Section,
        finding,
        table::{Format, Table},
    },
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
};

/// Find the release or the commit in which a runtime got faster or slower, or began or ceased to run something
///
/// Only the releases that it visits are downloaded. Every measurement is stored, so it resumes.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig bisect wasmtime --from 22.0.0 --to 46.0.1 --quick
  wasmdig bisect node --from 2024-06 --to today --nearest --module app.wasm
  wasmdig bisect wasmtime --from 22 --to 46 --bench sign --features lime1+simd128+wide_arithmetic
  wasmdig bisect wamr --git wamr --from v1 --build 'make iwasm' --program iwasm --quick")]
pub struct Args {
    #[arg(value_name = "NAME[:MODE]")]
    runtime: RuntimeSpec,
    /// The earlier end: a version or a date
    #[arg(long, value_name = "VERSION|DATE")]
    from: String,
    /// The later end [default: the latest release, or HEAD with --git]
    #[arg(long, value_name = "VERSION|DATE")]
    to: Option<String>,
    /// What to look for; `auto` means speed if the ends differ in it, and otherwise an outcome
    #[arg(long, ignore_case = true, value_name = "WHAT", default_value = "auto")]
    find: BisectTarget,
    /// Where an end cannot be had, take the nearest release that can
    #[arg(long)]
    nearest: bool,
    #[command(flatten)]
    work: WorkloadArgs,
    #[command(flatten)]
    measure: MeasureArgs,
    #[command(flatten)]
    git: git::GitArgs,
}

/// The words that name the two sides of what a bisection found.
fn side_words(finding: &Finding) -> Vec<String> {
    let sides = [&finding.before, &finding.after];
    let mut words = sides.map(|side| side.label()).to_vec();
    let programs = finding.commit.iter().flat_map(|commit| &commit.programs);
    for (side, program) in sides.into_iter().zip(programs) {
        words.push(format!(
            "--local={}@{}={}",
            side.runtime,
            side.version,
            program.display()
        ));
    }
    words
}

impl Args {
    fn end(&self, supplier: &Supplier, typed: &str) -> Result<RuntimeRequest> {
        let today = supplier.policy.today;
        let versions = VersionArgs {
            nearest: self.nearest,
            ..VersionArgs::default()
        };
        match Period::parse(typed, today) {
            Ok(period) => versions.request(supplier, &self.runtime, period.last.min(today)),
            // No version has two slashes or a space, so such a text was meant as a date.
            Err(error) if typed.matches('/').count() > 1 || typed.contains(' ') => {
                Err(usage(error))
            }
            Err(_) => {
                let spec = RuntimeSpec {
                    version: Some(typed.to_owned()),
                    ..self.runtime.clone()
                };
                versions.request(supplier, &spec, today)
            }
        }
    }

    pub fn run(self, app: &App) -> Result<()> {
        ensure!(
            self.runtime.version.is_none(),
            usage("give the versions with --from and --to, not after the runtime's name")
        );
        let supplier = app.supplier()?;
        let mut workload = self.work.workload(&supplier, &[])?;
        ensure!(
            workload.feature_sets.len() <= 1,
            usage("a bisection is of one feature set; choose it with --features")
        );
        let settings = self.measure.settings(&mut workload)?;
        ensure!(
            settings.precision.is_none(),
            usage("a bisection adds rounds as it needs them; leave out --precision")
        );
        ensure!(
            settings.rounds > 1,
            usage("a bisection needs intervals, so at least 2 --rounds")
        );
        let commits = self.git.range(
            &self.runtime,
            [&self.from, self.to.as_deref().unwrap_or("HEAD")],
        );
        let range = match commits {
            Some(commits) => SearchRange::Commits(commits),
            None => SearchRange::Releases(Box::new([
                self.end(&supplier, &self.from)?,
                self.end(&supplier, self.to.as_deref().unwrap_or("latest"))?,
            ])),
        };
        let context = app.measure_context(&supplier)?;
        // Markdown is for a bug report. In any other format the command is for the user to run.
        let redactor = (app.format() == Format::Markdown).then(|| redactor(&supplier, &workload));
        let mut sections = Vec::new();
        let mut rows = Vec::new();
        let mut failure = None;
        for found in bisect::run(&context, &workload, &range, self.find, &settings)? {
            // What the other measures have found is still worth printing.
            let found = match found {
                Ok(found) => found,
                Err(error) => {
                    failure = failure.or(Some(error));
                    continue;
                }
            };
            let repeat = Repeat::new(app, redactor.as_ref());
            let mut words = side_words(&found);
            let measure = found.whole.measure;
            words.extend((!measure.is_time()).then(|| format!("--measure={measure}")));
            let command = repeat.command("compare", words);
            sections.extend(finding::sections(&found, &command));
            if let Some(step) = found.step.as_ref().filter(|_| !found.is_step_of_source)
                && explain::is_of_use(&supplier, &workload, step)
            {
                sections.push(Section {
                    command: Some(repeat.explain(side_words(&found), step)),
                    ..Section::text("To see why:")
                });
            }
            rows.push(finding::row(&found, &command));
        }
        if !rows.is_empty() {
            app.print_either(&sections, Table::stacked(rows))?;
        }
        failure.map_or(Ok(()), Err)
    }
}
