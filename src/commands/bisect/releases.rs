//! The releases from one version to another, as the candidates of a search.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::search::{BisectTarget, Candidates, NOT_STARTED, obstacle, search_among};
use crate::{
    analysis::finding::Finding,
    engine::provision::ResolvedRuntime,
    measure::{
        context::{MeasureContext, Settings},
        experiment::build_ahead,
    },
    model::pin::Release,
    runtime::{
        resolve::{Choice, RuntimeRequest},
        sources::listing::Listing,
        supplier::Supplier,
    },
    suite::workload::Workload,
};

fn install_end(
    supplier: &Supplier,
    request: &RuntimeRequest,
) -> Result<(ResolvedRuntime, Arc<Listing>)> {
    let Choice::Listed { listing, .. } = &request.choice else {
        bail!("the ends of a bisection are releases")
    };
    ensure!(
        request.exists(),
        "{} had no release by then; `wasmdig releases {0}` lists them",
        request.runtime.name()
    );
    let resolved = ResolvedRuntime::install(supplier, request)?;
    if let Some(reason) = obstacle(supplier, &resolved)? {
        bail!(
            "cannot bisect from or to {}: {reason}. Choose another end, or add --nearest",
            resolved.identity.label()
        );
    }
    Ok((resolved, listing.clone()))
}

struct ReleaseRange<'a> {
    supplier: &'a Supplier,
    /// The request for one end, which names the runtime and the mode.
    request: &'a RuntimeRequest,
    listing: &'a Arc<Listing>,
    /// The releases between the ends. The first of them is at index 1.
    between: Vec<&'a Release>,
}

impl Candidates for ReleaseRange<'_> {
    fn count(&self) -> usize {
        self.between.len() + 2
    }

    fn name(&self, index: usize) -> String {
        self.between[index - 1].version.to_string()
    }

    fn obtain(&self, index: usize) -> Result<Result<ResolvedRuntime, &'static str>> {
        let request = self
            .request
            .at_release(self.listing, self.between[index - 1]);
        let resolved = ResolvedRuntime::install(self.supplier, &request)?;
        Ok(match obstacle(self.supplier, &resolved)? {
            Some(_) => Err(NOT_STARTED),
            None => Ok(resolved),
        })
    }

    fn describe(&self, finding: &mut Finding, _: [usize; 2]) {
        let tag = |version: &str| {
            let mut releases = self.listing.releases.iter();
            Some(
                &releases
                    .find(|release| release.version.as_str() == version)?
                    .tag,
            )
        };
        let tags = tag(&finding.before.version).zip(tag(&finding.after.version));
        finding.link = tags.and_then(|(before, after)| self.request.runtime.changes(before, after));
    }
}

pub fn bisect(
    context: &MeasureContext,
    workload: &mut Workload,
    ends: &[RuntimeRequest; 2],
    target: BisectTarget,
    settings: &Settings,
) -> Result<Finding> {
    let supplier = context.supplier;
    let built = build_ahead(supplier, workload)?;
    let programs = workload.programs(&built);
    let ends = ends.each_ref().map(|end| end.to_run(&programs));
    let (first, _) = install_end(supplier, &ends[0])?;
    let (last, listing) = install_end(supplier, &ends[1])?;
    let [low, high] = [&first, &last].map(|release| release.identity.ordered_version());
    ensure!(
        low < high,
        "--from is {low} and --to is {high}; --from must be the earlier version"
    );
    let is_between = |release: &&Release| low < release.version && release.version < high;
    let releases = ReleaseRange {
        supplier,
        request: &ends[0],
        listing: &listing,
        between: listing.releases.iter().filter(is_between).collect(),
    };
    search_among(
        context,
        workload,
        &built,
        [first, last],
        &releases,
        target,
        settings,
    )
}
