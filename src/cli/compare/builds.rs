//! `wasmdig compare OLD.wasm NEW.wasm`: two builds of one module, on each of several runtimes.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Args, named, print_plan};
use crate::{
    cli::{app::App, usage},
    commands::{
        compare::{self, Side},
        measures::each_measure,
    },
    measure::context::Settings,
    model::feature::FeatureSet,
    report::{builds, table::Table},
    runtime::supplier::Supplier,
};

impl Args {
    /// The two sides on each runtime.
    fn pairs(
        &self,
        app: &App,
        supplier: &Supplier,
        sets: [Option<FeatureSet>; 2],
    ) -> Result<Vec<[Side; 2]>> {
        let dates = self.as_of.dates(app)?;
        let mut pairs = Vec::new();
        for spec in &self.runtime {
            for date in dates.iter().take(if spec.version.is_some() {
                1
            } else {
                dates.len()
            }) {
                let request = self.versions.request(supplier, spec, *date)?;
                pairs.push(sets.map(|feature_set| Side {
                    request: Some(request.clone()),
                    feature_set,
                }));
            }
        }
        Ok(pairs)
    }

    pub(super) fn compare_builds(&self, app: &App, files: [&Path; 2]) -> Result<()> {
        ensure!(
            !self.runtime.is_empty(),
            usage("say which runtimes to compare the two files on, as in -r wasmtime,node")
        );
        let supplier = app.supplier()?;
        let mut old = self.work.of_build(&supplier, files[0])?;
        let mut workload = self.work.of_build(&supplier, files[1])?;
        ensure!(
            !workload.suite.has_native(),
            usage("the two files are compared with each other, so leave out --native")
        );
        let settings = self.measure.settings(&workload)?;
        self.gate.check(&settings)?;
        if self.dry_run {
            let pairs = self.pairs(app, &supplier, [None; 2])?;
            return print_plan(app, &supplier, &mut workload, &pairs, &settings);
        }
        let pairs = self.pairs(app, &supplier, compare::BUILDS.map(Some))?;
        let built = compare::two_builds(&supplier, &mut old, &mut workload)?;
        let context = app.measure_context(&supplier)?;
        let on_each = |settings: &Settings| -> Result<Vec<_>> {
            let compare = |sides| compare::compare(&context, &workload, &built, sides, settings);
            pairs.iter().map(compare).collect()
        };
        let all = each_measure(&settings, &workload, on_each, |_| false)?.asked;

        let files = files.map(|file| file.display().to_string());
        let files = files.each_ref().map(String::as_str);
        let mut rows = Vec::new();
        let mut on_runtimes = Vec::new();
        let mut judged = Vec::new();
        for one in all.iter().flatten() {
            let engine = &one.sides[0].0;
            rows.push(named(files, one).summary_row(engine, &one.run.run_id));
            on_runtimes.push(builds::OnRuntime {
                engine,
                stands_for: one.stands_for[0].as_deref(),
                comparison: &one.comparison,
            });
            judged.push((
                format!("{} on {}", files[1], engine.label()),
                &one.comparison,
            ));
        }
        app.print_either(builds::blocks(files, &on_runtimes), Table::stacked(rows))?;
        self.gate.judge(app, &judged)
    }
}
