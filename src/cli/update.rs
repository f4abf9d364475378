//! `wasmdig update`.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{app::App, closing, plan, usage::usage};
use crate::{
    analysis::{Caveat, Change},
    commands::{
        executor::Executor,
        gate::Gate,
        recall::{self, Recall},
        update::{self, Choice, News, Plan, Updated},
    },
    model::{
        names::some_of,
        record::Status,
        selection::{RuntimeSpec, parse_percent},
    },
    report::{table::Table, words},
    store::views,
    sys::progress::Progress,
};

const FIELDS: &str = "series, suite, measure, runtime, mode, feature_set, from_version, to_version, \
    ratio, low, high, verdict, status, message, broken, caveats";

/// Continue this host's stored lines with what has been released since
///
/// Each line keeps its workload, sources, settings and cadence. With nothing new, nothing is built,
/// installed or measured.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wasmdig update
  wasmdig update --suite libsodium -r wasmtime --dry-run
  wasmdig update --fail-if-slower 5%")]
pub struct Args {
    /// Only the lines of this suite or module, by its stored name
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    /// Only the lines of these runtimes
    #[arg(short, long, value_name = "NAME[:MODE],…", value_delimiter = ',')]
    runtime: Vec<RuntimeSpec>,
    /// Allow stand-ins even on lines that have none so far
    #[arg(long)]
    nearest: bool,
    /// Also ask again for every release that could not be had or started
    #[arg(long)]
    retry: bool,
    /// Add as many rounds as a pilot says are needed for an interval of ± this much [default: the line's own]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    precision: Option<f64>,
    /// Exit with status 3 if a new release is worse than the one before it, beyond doubt and by this much, or fails where that one ran
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_if_slower: Option<f64>,
    /// Also exit with status 3 if that cannot be ruled out, as when a release or a workload is missing
    #[arg(long, requires = "fail_if_slower")]
    strict: bool,
    /// Show what would be downloaded and measured, and how long it would take
    #[arg(long)]
    dry_run: bool,
}

fn flat_row(news: &News) -> views::Fields {
    let (line, change) = (&news.key.line, news.change.as_ref());
    let own = json!({
        "series": news.series.id(),
        "suite": news.series.suite,
        "measure": news.series.measure,
        "runtime": line.runtime,
        "mode": line.mode,
        "feature_set": line.feature_set,
        "from_version": news.from,
        "to_version": news.key.version,
        "status": news.failure.as_ref().map_or(Status::Ok, |failure| failure.status),
        "message": news.failure.as_ref().map(|failure| &failure.message),
        "broken": Some(news.broken.join(", ")).filter(|names| !names.is_empty()),
        "caveats": change.and_then(|change| Caveat::column(&change.caveats)),
    });
    views::row([own, json!(change.map(Change::ratio).unwrap_or_default())])
}

fn prose_row(news: &News, names_features: bool) -> Value {
    let ratio = news.change.as_ref().map(Change::ratio);
    let mut notes = Vec::from_iter(news.failure.iter().map(|one| words::brief(&one.message)));
    if news.failure.is_none() && !news.broken.is_empty() {
        notes.push(format!("now fails {}", some_of(&news.broken, 4)));
    }
    notes.extend(
        news.change
            .iter()
            .flat_map(|change| words::caveats(&change.caveats)),
    );
    let verdict = match (&news.failure, ratio) {
        (Some(failure), _) => words::no_figure(failure.status),
        (None, Some(ratio)) => words::verdict(ratio.verdict).to_owned(),
        (None, None) => "first figure".to_owned(),
    };
    json!({
        "workload": recall::title(&news.series),
        "runtime": words::line(&news.key.line),
        "features": names_features.then_some(news.key.line.feature_set),
        "from": news.from,
        "to": news.key.version,
        "change": ratio.map(words::change),
        "verdict": verdict,
        "note": Some(notes.join("; ")).filter(|note| !note.is_empty()),
    })
}

fn print(app: &App, all: &[News]) -> Result<()> {
    if !app.format().is_prose() {
        return app.print(Table::of(FIELDS, all.iter().map(flat_row)));
    }
    if all.is_empty() {
        return Ok(());
    }
    let differ = |a: &News, b: &News| {
        a.series == b.series && a.key.line.feature_set != b.key.line.feature_set
    };
    let names_features = all.windows(2).any(|pair| differ(&pair[0], &pair[1]));
    let rows = all.iter().map(|news| prose_row(news, names_features));
    app.print(Table::of(
        "workload, runtime, features, from, to, change, verdict, note",
        rows,
    ))
}

impl Args {
    fn choice(&self, app: &App) -> Result<Choice> {
        ensure!(
            self.runtime.iter().all(|spec| spec.version.is_none()),
            usage(
                "`update` chooses the versions; name a runtime without one, or use `wasmdig run`"
            )
        );
        Ok(Choice {
            suite: self.suite.clone(),
            runtimes: self.runtime.clone(),
            nearest: self.nearest,
            retry: self.retry,
            precision: self.precision,
            limits_sources: app.limits_sources(),
            is_watch: self.fail_if_slower.is_some(),
        })
    }

    pub fn run(self, app: &App) -> Result<()> {
        let choice = self.choice(app)?;
        let (db, host, own) = (app.db_to_read()?, app.host()?.host, app.own_workloads()?);
        let supplier = app.supplier_for_stored(&db)?;
        for spec in &choice.runtimes {
            supplier.catalog.runtime(&spec.name)?;
        }
        let plan = Plan::new(
            &Recall::new(Executor::dry(&supplier, &db, &host), &own),
            &choice,
        )?;
        drop(db);
        let warn = |skipped: &[String]| skipped.iter().for_each(|one| app.terminal.warn(one));
        warn(&plan.skipped);
        if self.dry_run && plan.has_work() {
            return plan::print_dry_run(app, &supplier, |executor| plan.dry_run(executor));
        }
        let mut updated = Updated::default();
        if plan.has_work() {
            let context = plan::begin(app, &supplier, |executor| plan.dry_run(executor))?;
            updated = plan.run(&context)?;
            warn(&updated.skipped);
        }
        print(app, &updated.news)?;
        self.conclude(app, &plan, &updated)
    }

    /// A gate that has failed outweighs whatever else went wrong.
    fn conclude(&self, app: &App, plan: &Plan, updated: &Updated) -> Result<()> {
        let has_gone_on = plan.lines_up_to_date > 0 || !updated.outcomes.is_empty();
        let mut unseen = [&plan.skipped[..], &updated.skipped].concat();
        if has_gone_on && updated.news.is_empty() {
            app.terminal
                .note(match unseen.is_empty() && updated.errors.is_empty() {
                    true => "no new release is known",
                    false => "the other lines have no new release",
                });
        }
        updated
            .errors
            .iter()
            .for_each(|error| app.terminal.error(error));
        let work_done = closing::check_complete(app, &updated.outcomes);
        if self.fail_if_slower.is_some() && !self.dry_run {
            let gate = Gate {
                limit: self.fail_if_slower,
                strict: self.strict,
            };
            unseen.extend(plan.short_lists.iter().map(|runtime| {
                format!("a new release of {runtime} is not ruled out, as upstream gave no list")
            }));
            update::watch(&gate, &*app.terminal, &updated.news, &unseen)?;
        }
        work_done?;
        match (has_gone_on, updated.errors.is_empty()) {
            (true, true) => Ok(()),
            (true, false) => bail!("some lines could not be continued, for the reasons above"),
            (false, _) => bail!("no line could be continued, for the reasons above"),
        }
    }
}
