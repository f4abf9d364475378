//! Each benchmark through WASI preview 1 and through WASI 0.2, side by side.

use super::Summary;
use crate::{
    analysis::figures::{ByBenchmark, ConfigurationKey},
    model::feature::FeatureSet,
    report::{
        table::{Block, Table},
        words,
    },
};

const TITLE: &str = "Each benchmark as a preview 1 module, and as a WASI 0.2 component through the \
                     preview 1 adapter";

/// A benchmark's time and slowdown, or else its status.
fn cells(row: &ByBenchmark) -> [String; 2] {
    let time = row.ns_per_op.map(words::time);
    [
        time.unwrap_or_else(|| row.status.to_string()),
        words::slowdown(row.figure),
    ]
}

impl Summary {
    fn shows(&self, place: &ConfigurationKey) -> bool {
        self.points().any(|point| point.place == *place)
    }

    /// Empty unless some version was asked for both ways.
    pub(super) fn interfaces(&self) -> Vec<Block> {
        let mut table = Table::new(
            "benchmark, runtime, version, preview 1, slowdown (95%), WASI 0.2, its slowdown (95%)",
        );
        let all = &self.figures.by_benchmark;
        let mut components: Vec<&ByBenchmark> = all
            .iter()
            .filter(|row| row.place.line.feature_set == FeatureSet::Wasip2)
            .collect();
        components.sort_by_key(|row| &row.benchmark);
        for component in components {
            let mut place = component.place.clone();
            place.line.feature_set = FeatureSet::Wasip2.compiled_as();
            let is_its =
                |row: &&ByBenchmark| row.place == place && row.benchmark == component.benchmark;
            let has_figures = self
                .shown()
                .any(|trend| trend.point.place == component.place);
            if let Some(module) = all.iter().find(is_its)
                && has_figures
                && self.shows(&place)
            {
                let [time, slowdown] = cells(module);
                let [its_time, its_slowdown] = cells(component);
                let (benchmark, runtime) = (module.benchmark.clone(), words::line(&place.line));
                table.push([
                    benchmark,
                    runtime,
                    place.version,
                    time,
                    slowdown,
                    its_time,
                    its_slowdown,
                ]);
            }
        }
        if table.rows.is_empty() {
            return Vec::new();
        }
        vec![Block::Text(TITLE.to_owned()), Block::Table(table)]
    }
}
