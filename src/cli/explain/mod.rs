//! `wasmdig explain`.

mod folder;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use self::folder::BugReport;
use super::{
    app::App,
    plan,
    sides::{SidesArgs, marked, runtime_names},
    usage::usage,
};
use crate::{
    analysis::explanation::benchmark_of,
    commands::{
        compare::ComparisonRequest,
        dry_run,
        executor::Executor,
        explain::{Explainer, refusal},
    },
    model::names::some_of,
    report::{comparison, document::Section, explain::NamedExplanation, measures},
    sys::progress::Progress,
};

/// Measure a change, find the function behind it, and set its machine code side by side
///
/// It takes the sides and the workload as `compare` does, and stores the comparison. Choosing the
/// function needs Linux's `perf`; without that, name one with --function.
#[derive(clap::Args)]
#[command(
    mut_args = own_help,
    after_help = "\
Examples:
  wasmdig explain wasmtime@39.0.0 wasmtime@40.0.0 --bench generichash
  wasmdig explain node@22 node@24 --module app.wasm -o report
  wasmdig explain old.wasm new.wasm -r wasmtime --function parse"
)]
pub struct Args {
    /// Show this function, in place of the one that changed most
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Also write a report to attach to a bug, into this new or empty folder
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    sides: SidesArgs,
}

/// Of what `compare` takes, `explain` has no use for a native side, more runtimes or other measures.
fn own_help(arg: clap::Arg) -> clap::Arg {
    match arg.get_id().as_str() {
        "a" => arg.help("NAME[@VERSION][:MODE][:FEATURE_SET], or a .wasm or .wat file"),
        "b" => arg.help("The same, for the other side"),
        "runtime" => arg.help("The runtime to compare two files on"),
        "measure" | "more" => arg.hide(true),
        _ => arg,
    }
}

impl Args {
    fn check(&self, request: &ComparisonRequest) -> Result<()> {
        let workload = &request.workload;
        ensure!(
            request.groups[0].len() == 2,
            usage("a change is explained between two sides; `compare` takes more")
        );
        ensure!(
            request.groups.len() == 1,
            usage("two files are explained on one runtime; give -r and --as-of one value each")
        );
        ensure!(
            request.groups[0].iter().all(|side| side.request.is_some()),
            usage("a native build cannot be explained; give two runtimes, or use `compare`")
        );
        if let Some(reason) = refusal(workload) {
            bail!(usage(reason));
        }
        ensure!(
            request.settings.measures.iter().all(|it| it.is_time()),
            usage("only a change in `time` can be explained; leave out --measure")
        );
        let names: Vec<&String> = workload.benchmarks.iter().map(|one| &one.name).collect();
        ensure!(
            self.function.is_none() || names.len() == 1,
            usage(format!(
                "a function is of one benchmark; choose that with --bench from {}",
                some_of(&names, 20)
            ))
        );
        self.output.as_deref().map_or(Ok(()), folder::check)
    }

    pub fn run(self, app: &App) -> Result<()> {
        let supplier = app.supplier()?;
        let request = self.sides.request(app, &supplier)?;
        self.check(&request)?;
        let dry_run = |executor: Executor| dry_run::of_comparison(executor, &request);
        let context = plan::begin(app, &supplier, dry_run)?;
        let explainer = Explainer::new(&supplier, &request, self.function.as_deref())?;
        let taken = request.run(&context)?;
        let compared = &taken.asked[0][0];
        let comparison = &compared.comparison;
        let runtimes = runtime_names(&request.workload, comparison);
        let files = self.sides.file_names();
        let names = [0, 1].map(|side| {
            let runtime = marked(&runtimes[side], &compared.stands_for[side]);
            let file = files.as_ref().map(|files| format!("{} on ", files[side]));
            file.unwrap_or_default() + &runtime
        });
        let Some(detail) = benchmark_of(comparison) else {
            let failures = comparison::failures(comparison::LETTERS, comparison).join("; ");
            bail!("no benchmark ran on both sides, so there is no change to explain: {failures}");
        };
        let (explanation, sides) = explainer.run(detail)?;
        let named = NamedExplanation {
            names: &names,
            comparison,
            explanation: &explanation,
        };
        let totals = taken.added_total.iter().flatten();
        let aside = |total| Section::text(format!("{total} {}.", measures::WHY_TOTAL));
        let asides = totals.map(|it| aside(comparison::section(&names, &it.comparison).lead));
        let sections = named.sections(asides.collect());
        app.print_either(&sections, named.row(&compared.run.run_id))?;
        if let Some(folder) = &self.output {
            let report = BugReport {
                app,
                context: &context,
                request: &request,
                named: &named,
                sides: &sides,
            };
            let words = self.sides.pinned_words(&request.workload, comparison);
            report.write(folder, sections, words)?;
            app.terminal.note(&format!(
                "wrote {}; the folder also holds the module",
                folder.join(folder::REPORT).display()
            ));
        }
        Ok(())
    }
}
