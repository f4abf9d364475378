//! What `--dry-run` prints, and what a real command says before a large download.

use anyhow::Result;

use super::app::App;
use crate::{
    commands::{dry_run::PlannedStep, executor::Executor},
    measure::context::MeasureContext,
    report::{table::Table, words},
    runtime::supplier::Supplier,
    sys::progress::Progress,
};

const FIELDS: &str = "runtime, version, mode, as_of, stand_in, wanted_version, feature_set, source, \
    state, download, download_bytes, processes, estimated_s, message, measure";

/// A download is large from this size on.
const LARGE_BYTES: u64 = 100 << 20;
/// What a runtime is taken to weigh against that limit, where its source gives no size.
const USUAL_BYTES: u64 = 35 << 20;

/// Prints the steps that `dry_run` gives.
pub fn print_dry_run(
    app: &App,
    supplier: &Supplier,
    dry_run: impl FnOnce(Executor) -> Result<Vec<PlannedStep>>,
) -> Result<()> {
    let host = app.host()?.host;
    print(
        app,
        dry_run(Executor::dry(supplier, &app.db_to_read()?, &host))?,
    )
}

pub fn print(app: &App, mut steps: Vec<PlannedStep>) -> Result<()> {
    let mut measures = steps.iter().flat_map(|step| step.measure);
    if app.format().is_prose() && measures.all(|measure| measure.is_time()) {
        steps.iter_mut().for_each(|step| step.measure = None);
    }
    let names_suites = steps.iter().any(|step| step.suite.is_some());
    let first = if names_suites { "suite, " } else { "" };
    app.print(Table::of(&format!("{first}{FIELDS}"), &steps))?;
    let downloads = steps.iter().filter(|step| step.download.is_some()).count();
    let mut downloads = words::count(downloads, "download");
    let bytes: u64 = steps.iter().filter_map(|step| step.download_bytes).sum();
    if bytes > 0 {
        downloads += &format!(" of at least {}", words::size(bytes as f64));
    }
    let processes = steps.iter().map(|step| step.processes as usize).sum();
    let processes = words::count(processes, "process");
    let time = words::wait(steps.iter().map(|step| step.estimated_s as f64).sum());
    app.terminal.note(&format!(
        "{downloads}, and {processes}: about {time} of measuring, after any builds"
    ));
    Ok(())
}

/// None if all is cached or small.
fn download_notice(steps: &[PlannedStep]) -> Option<String> {
    let downloads = steps.iter().filter(|step| step.download.is_some());
    let sizes: Vec<Option<u64>> = downloads.map(|step| step.download_bytes).collect();
    let likely_bytes: u64 = sizes.iter().map(|size| size.unwrap_or(USUAL_BYTES)).sum();
    if likely_bytes < LARGE_BYTES {
        return None;
    }
    let known_bytes: u64 = sizes.iter().flatten().sum();
    let size = words::size(known_bytes as f64);
    let size = match (known_bytes, sizes.contains(&None)) {
        (0, _) => "whose sources give no sizes".to_owned(),
        (_, true) => format!("at least {size} in all"),
        (_, false) => format!("{size} in all"),
    };
    let runtimes = words::count(sizes.len(), "runtime");
    Some(format!(
        "about to download {runtimes}, {size}; --dry-run lists them"
    ))
}

/// Says how much a command is about to fetch, if that is a lot. An error of its dry run is left for
/// the command itself to meet, which may be able to go on without that runtime.
pub fn announce(app: &App, steps: Result<Vec<PlannedStep>>) {
    if let Some(notice) = download_notice(&steps.unwrap_or_default()) {
        app.terminal.note(&notice);
    }
}

/// Takes the machine for measuring, and announces the downloads that `dry_run` foresees.
pub fn begin<'a>(
    app: &App,
    supplier: &'a Supplier,
    dry_run: impl FnOnce(Executor) -> Result<Vec<PlannedStep>>,
) -> Result<MeasureContext<'a>> {
    let context = app.measure_context(supplier)?;
    if !supplier.policy.offline {
        announce(
            app,
            dry_run(Executor::dry(supplier, &context.db, &context.host.host)),
        );
    }
    Ok(context)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notice(mebibytes: &[Option<u64>]) -> Option<String> {
        let step = |size: &Option<u64>| PlannedStep {
            download: Some("archive".to_owned()),
            download_bytes: size.map(|size| size << 20),
            ..PlannedStep::default()
        };
        let cached = PlannedStep::default();
        let steps: Vec<_> = mebibytes.iter().map(step).chain([cached]).collect();
        download_notice(&steps)
    }

    #[test]
    fn only_a_large_download_is_announced_and_an_unknown_size_is_admitted() {
        assert_eq!(notice(&[]), None);
        assert_eq!(notice(&[Some(40), Some(50)]), None);
        assert_eq!(notice(&[None, None]), None);
        let says = |sizes: &[Option<u64>], phrase: &str| {
            let notice = notice(sizes).unwrap();
            assert!(notice.contains(phrase), "{notice}");
        };
        says(&[Some(60), Some(50)], "2 runtimes, 110 MiB in all");
        says(&[Some(120), None], "2 runtimes, at least 120 MiB in all");
        says(&[None; 3], "3 runtimes, whose sources give no sizes");
    }
}
