//! `wasmdig compare`.

use anyhow::{Result, ensure};

use super::{
    app::App,
    plan,
    reproduction::Repeat,
    sides::{SidesArgs, marked, runtime_names},
    usage::usage,
};
use crate::{
    analysis::comparison::Comparison,
    commands::{
        compare::{Compared, ComparisonRequest},
        dry_run,
        executor::Executor,
        explain,
        gate::Gate,
        measures::PerMeasure,
    },
    model::selection::parse_percent,
    report::{
        comparison::{self, flat::NamedComparison},
        document::Section,
        measures,
        table::Table,
        words,
    },
    sys::progress::Progress,
};

/// Compare versions, modes or feature sets, or builds of a module, side by side in one run
///
/// The ratio is B's value over A's, so a time above 1 means that B is slower. Further sides are set
/// against A too, and every interval is widened for their number.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig compare wasmtime@34 wasmtime@46 --quick
  wasmdig compare wasmtime@46:cranelift wasmtime@46:winch --module app.wasm
  wasmdig compare wasmtime@46:lime1 wasmtime@46:lime1+simd128+wide_arithmetic --quick
  wasmdig compare wasmtime wasmtime@pr --local wasmtime@pr=./wasmtime --fail-if-slower 3%
  wasmdig compare old.wasm new.wasm -r wasmtime,node --fail-if-slower 3%
  wasmdig compare wasmtime@22 wasmtime@34 wasmtime@46 --quick")]
pub struct Args {
    /// Exit with status 3 if a side after A is worse beyond doubt and by this much in any measure, or fails a benchmark that A runs
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_if_slower: Option<f64>,
    /// Also exit with status 3 if a change past that limit cannot be ruled out
    #[arg(long, requires = "fail_if_slower")]
    strict: bool,
    /// Show what would be downloaded and measured, and how long it would take
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    sides: SidesArgs,
}

/// Each comparison that a gate looks at, with the name of its second side.
type Judged<'a> = Vec<(String, &'a Comparison)>;

impl Args {
    fn gate(&self) -> Gate {
        Gate {
            limit: self.fail_if_slower,
            strict: self.strict,
        }
    }

    pub fn run(self, app: &App) -> Result<()> {
        let supplier = app.supplier()?;
        let request = self.sides.request(app, &supplier)?;
        ensure!(
            self.fail_if_slower.is_none() || request.settings.rounds > 1,
            usage("--fail-if-slower needs an interval, so at least 2 --rounds")
        );
        let dry_run = |executor: Executor| dry_run::of_comparison(executor, &request);
        if self.dry_run {
            return plan::print_dry_run(app, &supplier, dry_run);
        }
        let context = plan::begin(app, &supplier, dry_run)?;
        let compared = request.run(&context)?;
        let judged = match self.sides.file_names() {
            Some(files) => Self::print_builds(app, &files, &compared)?,
            None => Self::print_runtimes(app, &request, &compared)?,
        };
        let mut comparisons = judged.iter().map(|(_, comparison)| *comparison);
        if let Some(comparison) =
            comparisons.find(|it| explain::is_of_use(&supplier, &request.workload, it))
        {
            let words = self.sides.pinned_words(&request.workload, comparison);
            let command = Repeat::new(app, None).explain(words, comparison);
            app.terminal.note(&format!("to see why: {command}"));
        }
        self.gate().judge(&*app.terminal, &judged)
    }

    fn print_runtimes<'a>(
        app: &App,
        request: &ComparisonRequest,
        taken: &'a PerMeasure<Vec<Compared>>,
    ) -> Result<Judged<'a>> {
        let all: Vec<&Compared> = taken.asked.iter().flatten().collect();
        let names = |one: &Compared| runtime_names(&request.workload, &one.comparison);
        let section = |one: &Compared| {
            let marked = [0, 1].map(|side| marked(&names(one)[side], &one.stands_for[side]));
            comparison::section(&marked, &one.comparison)
        };
        // Where `total` was added it is the fair figure, and so the headline.
        let mut sections = Vec::new();
        if let Some(totals) = &taken.added_total {
            sections.extend(totals.iter().map(section));
            sections.push(Section::text(format!("{}.", measures::WHY_TOTAL)));
        }
        sections.extend(all.iter().copied().map(section));
        let rows = all
            .iter()
            .map(|one| named(names(one).each_ref().map(String::as_str), one).rows(&one.run.run_id));
        app.print_either(&sections, Table::stacked(rows))?;
        let judged = all
            .iter()
            .map(|one| (one.comparison.letter(), &one.comparison));
        Ok(judged.collect())
    }

    fn print_builds<'a>(
        app: &App,
        files: &[String],
        taken: &'a PerMeasure<Vec<Compared>>,
    ) -> Result<Judged<'a>> {
        let mut rows = Vec::new();
        let mut on_runtimes = Vec::new();
        let mut judged = Vec::new();
        for one in taken.asked.iter().flatten() {
            let engine = &one.comparison.sides[0].0;
            let pair = [0, one.comparison.place].map(|place| files[place].as_str());
            rows.push(named(pair, one).summary_row(&one.run.run_id));
            let runtime = format!(
                "{} {}",
                words::engine(&engine.runtime, &engine.mode),
                engine.version
            );
            on_runtimes.push((marked(&runtime, &one.stands_for[0]), &one.comparison));
            judged.push((
                format!("{} on {}", pair[1], engine.label()),
                &one.comparison,
            ));
        }
        app.print_either(
            &[comparison::section_of_builds(files, &on_runtimes)],
            Table::stacked(rows),
        )?;
        Ok(judged)
    }
}

fn named<'a>(names: [&'a str; 2], compared: &'a Compared) -> NamedComparison<'a> {
    NamedComparison {
        names,
        stands_for: &compared.stands_for,
        comparison: &compared.comparison,
    }
}
