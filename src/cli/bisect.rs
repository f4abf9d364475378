//! `wasmdig bisect`.

use anyhow::{Result, ensure};

use super::{
    app::App,
    runtime_args::VersionArgs,
    selection::{MeasureArgs, WorkloadArgs},
    usage,
};
use crate::{
    analysis::comparison::Finding,
    commands::{bisect, bisect::BisectTarget},
    model::{date::Period, selection::RuntimeSpec},
    report::comparison,
    runtime::{resolve::RuntimeRequest, supplier::Supplier},
};

/// Find the release in which a runtime got faster or slower, or began or ceased to run something
///
/// Only the releases that it visits are downloaded. Every measurement is stored, so it resumes.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig bisect wasmtime --from 22.0.0 --to 46.0.1 --quick
  wasmdig bisect node --from 2024-06 --to today --nearest --module app.wasm
  wasmdig bisect wasmtime --from 22 --to 46 --bench sign --features lime1+simd128+wide_arithmetic")]
pub struct Args {
    #[arg(value_name = "NAME[:MODE]")]
    runtime: RuntimeSpec,
    /// The earlier end: a version or a date
    #[arg(long, value_name = "VERSION|DATE")]
    from: String,
    /// The later end
    #[arg(long, value_name = "VERSION|DATE", default_value = "latest")]
    to: String,
    /// What to look for; `auto` means speed if the ends differ in it, and otherwise an outcome
    #[arg(long, ignore_case = true, value_name = "WHAT", default_value = "auto")]
    find: BisectTarget,
    /// Where an end cannot be had, take the highest earlier release that can
    #[arg(long)]
    nearest: bool,
    #[command(flatten)]
    work: WorkloadArgs,
    #[command(flatten)]
    measure: MeasureArgs,
}

/// The `compare` of the pair that was found, with the flags of this command that apply to it.
fn reproduction(finding: &Finding, runtime: &RuntimeSpec) -> String {
    let mut words = vec![
        "wasmdig".to_owned(),
        "compare".to_owned(),
        finding.before.label(),
        finding.after.label(),
    ];
    let (mut typed, mut positional) = (
        std::env::args_os()
            .skip(1)
            .map(|word| word.to_string_lossy().into_owned()),
        0,
    );
    while let Some(word) = typed.next() {
        let (flag, value) = word
            .split_once('=')
            .map_or((word.as_str(), None), |(flag, value)| (flag, Some(value)));
        match flag {
            "--" => words.extend([word].into_iter().chain(typed.by_ref())),
            "--from" | "--to" | "--find" | "--format" | "--home" | "--db" | "--host" => {
                drop(value.is_none().then(|| typed.next()))
            }
            "--nearest" | "--again" => {}
            "bisect" if positional == 0 => positional = 1,
            _ if positional == 1
                && word
                    .parse::<RuntimeSpec>()
                    .is_ok_and(|spec| spec == *runtime) =>
            {
                positional = 2
            }
            _ => words.push(word),
        }
    }
    let quoted = |word: &String| match word
        .chars()
        .all(|c| c.is_alphanumeric() || "@:+,./_-=%".contains(c))
        && !word.is_empty()
    {
        true => word.clone(),
        false => shlex::try_quote(word).map_or_else(|_| String::new(), Into::into),
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

impl Args {
    fn end(&self, supplier: &Supplier, typed: &str) -> Result<RuntimeRequest> {
        let versions = VersionArgs {
            nearest: self.nearest,
            ..VersionArgs::default()
        };
        let period = Period::parse(typed, supplier.policy.today);
        // No version has two slashes or a space, so such a text was meant as a date.
        match period {
            Ok(period) => versions.request(
                supplier,
                &self.runtime,
                period.last.min(supplier.policy.today),
            ),
            Err(error) if typed.matches('/').count() > 1 || typed.contains(' ') => {
                Err(usage(error))
            }
            Err(_) => versions.request(
                supplier,
                &RuntimeSpec {
                    version: Some(typed.to_owned()),
                    ..self.runtime.clone()
                },
                supplier.policy.today,
            ),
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
        let settings = self.measure.settings(&workload)?;
        ensure!(
            settings.precision.is_none(),
            usage("a bisection adds rounds as it needs them; leave out --precision")
        );
        ensure!(
            settings.rounds > 1,
            usage("a bisection needs intervals, so at least 2 --rounds")
        );
        let ends = [
            self.end(&supplier, &self.from)?,
            self.end(&supplier, &self.to)?,
        ];
        let finding = bisect::bisect(
            &app.measure_context(&supplier)?,
            &mut workload,
            ends.each_ref(),
            self.find,
            &settings,
        )?;
        let command = reproduction(&finding, &self.runtime);
        app.print_either(
            comparison::finding_blocks(&finding, &command),
            comparison::finding_row(&finding, &command),
        )
    }
}
