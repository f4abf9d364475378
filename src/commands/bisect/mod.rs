//! `bisect`: the release or the commit at which a runtime's speed, or an outcome, changed.

pub mod builds;
pub mod commits;
mod releases;
mod search;
mod trials;

use anyhow::Result;

pub use self::search::BisectTarget;
use super::measures::each_measure;
use crate::{
    analysis::finding::Finding,
    measure::context::{MeasureContext, Settings},
    runtime::resolve::RuntimeRequest,
    suite::workload::Workload,
    sys::git::Repository,
};

pub enum SearchRange<'a> {
    Releases(Box<[RuntimeRequest; 2]>),
    Commits(commits::CommitRange<'a>),
}

/// A finding for each measure. A measure that fails does not cost the others their findings.
pub fn run(
    context: &MeasureContext,
    workload: &Workload,
    range: &SearchRange,
    target: BisectTarget,
    settings: &Settings,
) -> Result<Vec<Result<Finding>>> {
    if let (true, SearchRange::Commits(range)) = (settings.again, range) {
        let cache = &context.supplier.workspace.cache;
        range
            .build
            .forget_builds(cache, &Repository::open(range.folder)?)?;
    }
    let search = |settings: &Settings| {
        let workload = &mut workload.clone();
        Ok(match range {
            SearchRange::Releases(ends) => {
                releases::bisect(context, workload, ends, target, settings)
            }
            SearchRange::Commits(range) => {
                commits::bisect(context, workload, range, target, settings)
            }
        })
    };
    Ok(each_measure(settings, workload, search, |_| false)?.asked)
}
