//! What is printed of servers besides their means: each handler's figure, and threads beside
//! processes.

use super::Summary;
use crate::{
    analysis::{
        figures::{ConfigurationKey, Slowdown},
        flags::{COPIES_BOUND, FAILED_REQUESTS, GENERATOR_BOUND},
        measure_rows::MeasureByBenchmark,
    },
    model::record::NATIVE,
    report::{
        measures,
        table::{Block, Table},
        words,
    },
};

/// Those of these caveats that the row has.
fn notes_among(row: &MeasureByBenchmark, notes: [&str; 2]) -> String {
    let flags = row.flags.as_deref().unwrap_or_default();
    Vec::from_iter(notes.into_iter().filter(|note| flags.contains(note))).join("; ")
}

impl Summary {
    /// The rows of what was asked for and of the native twin, by benchmark.
    fn handler_rows(&self) -> Vec<&MeasureByBenchmark> {
        let mut points =
            Vec::from_iter(self.shown().map(|trend| &trend.point).chain(self.native()));
        points.dedup_by_key(|point| &point.place);
        let mut rows = Vec::from_iter(
            points
                .into_iter()
                .flat_map(|point| self.benchmarks_of(point)),
        );
        rows.sort_by_key(|row| &row.benchmark);
        rows
    }

    fn server_name(&self, place: &ConfigurationKey) -> String {
        let line = &place.line;
        if line.runtime == NATIVE {
            return NATIVE.to_owned();
        }
        let name = format!("{} {}", words::line(line), place.version);
        let mut points = self.points();
        if points.all(|point| point.place.line.feature_set == line.feature_set) {
            return name;
        }
        format!("{name} on {}", line.feature_set)
    }

    fn each_handler(&self) -> Option<Table> {
        let what = measures::name(self.series.measure);
        let mut table = Table::new(&format!("handler, server, {what} (95%), note"));
        for row in self.handler_rows() {
            let figure = match row.amount.value {
                Some(_) => measures::amount(&row.amount),
                None => row.status.to_string(),
            };
            table.push([
                row.benchmark.clone(),
                self.server_name(&row.place),
                figure,
                notes_among(row, [GENERATOR_BOUND, FAILED_REQUESTS]),
            ]);
        }
        let has_notes = table.rows.iter().any(|row| row[3] != "");
        let is_news = has_notes || self.series.benchmarks.len() > 1;
        (is_news && !table.rows.is_empty()).then(|| table.without_empty_columns())
    }

    fn threads_and_processes(&self) -> Vec<Block> {
        let copies = self.series.copies;
        let mut table = Table::new(&format!(
            "handler, server, one server, {copies} servers, their ratio (95%), note"
        ));
        for row in self.handler_rows() {
            let mut all = self.figures.scaling.iter();
            let own = all.find(|one| one.place == row.place && one.benchmark == row.benchmark);
            if let Some((scaling, alone)) = own.zip(row.amount.value) {
                let rate = |value| measures::value(self.series.measure, value);
                let ratio = Slowdown {
                    slowdown: scaling.scaling,
                    low: scaling.low,
                    high: scaling.high,
                };
                table.push([
                    row.benchmark.clone(),
                    self.server_name(&row.place),
                    rate(alone),
                    // This puts both rates on one scale, where the first was scaled to another run.
                    rate(
                        scaling
                            .scaling
                            .map_or(scaling.ops_per_s, |ratio| alone * ratio),
                    ),
                    words::slowdown(ratio),
                    notes_among(row, [GENERATOR_BOUND, COPIES_BOUND]),
                ]);
            }
        }
        if table.rows.is_empty() {
            return Vec::new();
        }
        let title = format!(
            "One server with all the --threads, and {copies} servers that share out its threads, at \
             least one each, and its connections. The load generator needs a core too"
        );
        vec![
            Block::Text(title),
            Block::Table(table.without_empty_columns()),
        ]
    }

    pub(super) fn servers(&self) -> Vec<Block> {
        let mut blocks = Vec::from_iter(self.each_handler().map(Block::Table));
        blocks.extend(self.threads_and_processes());
        blocks
    }
}
