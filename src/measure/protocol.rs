//! The lines by which a program reports its own timed region.

use std::collections::BTreeMap;

use crate::model::record::{Batch, MARKER};

#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub cold_ns: Option<f64>,
    /// How much data a program that is about to take turns has.
    pub memory_bytes: Option<u64>,
    pub batches: Vec<Batch>,
    pub metrics: BTreeMap<String, f64>,
    pub done: bool,
    /// What the program said was wrong.
    pub failure: Option<String>,
    /// What is wrong with the first line that made no sense.
    pub malformed: Option<String>,
}

fn number(word: &str) -> Option<f64> {
    word.parse::<f64>().ok().filter(|number| number.is_finite())
}

fn time(word: &str) -> Option<f64> {
    number(word).filter(|ns| (0.0..1e18).contains(ns))
}

impl Report {
    /// `lines` are without the marker.
    pub fn parse<'a>(lines: impl IntoIterator<Item = &'a String>) -> Self {
        let mut report = Self::default();
        for line in lines.into_iter().map(|line| line.trim()) {
            if report.take(line).is_none() && report.malformed.is_none() {
                report.malformed = Some(format!("`{MARKER}{line}` is not a line of the protocol"));
            }
        }
        report
    }

    fn take(&mut self, line: &str) -> Option<()> {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["cold", ns] => self.cold_ns = Some(time(ns)?),
            ["batch", count, ns] => {
                let count = count.parse().ok().filter(|count| *count > 0)?;
                self.batches.push(Batch(count, time(ns)?));
            }
            ["metric", name, value] => _ = self.metrics.insert(name.to_owned(), number(value)?),
            ["fail", ..] => {
                let message = format!("the program reported a failure:{}", &line["fail".len()..]);
                self.failure.get_or_insert(message);
            }
            ["memory", bytes] => self.memory_bytes = Some(bytes.parse().ok()?),
            ["ready" | "started"] => {}
            ["done"] => self.done = true,
            _ => return None,
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn well_formed_lines_come_back_whole(
            cold: u32,
            batches in proptest::collection::vec((1..u64::MAX, any::<u32>()), 0..20),
            gap in "[ \t]{1,3}",
            end in "\r?",
        ) {
            let mut lines = vec![format!("cold{gap}{cold}{end}")];
            lines.push(format!("metric p99_ns{gap}1.5e3{end}"));
            for (count, ns) in &batches {
                lines.push(format!("batch{gap}{count}{gap}{ns}{end}"));
            }
            lines.push(format!("done{end}"));
            let expected = Report {
                cold_ns: Some(cold.into()),
                batches: batches.iter().map(|(count, ns)| Batch(*count, f64::from(*ns))).collect(),
                metrics: [("p99_ns".to_owned(), 1500.0)].into(),
                done: true,
                ..Report::default()
            };
            prop_assert_eq!(Report::parse(&lines), expected);
        }

        #[test]
        fn nonsense_never_becomes_a_number(
            line in "(batch|cold|metric x)( (0|7|-1|nan|inf|1e999|1,5|x)){0,3}",
        ) {
            let report = Report::parse([&line]);
            let per_call = report.batches.iter().map(|batch| batch.1 / batch.0 as f64);
            let others = report.cold_ns.into_iter().chain(report.metrics.into_values());
            let numbers: Vec<f64> = per_call.chain(others).collect();
            prop_assert!(numbers.iter().all(|number| number.is_finite()));
            prop_assert_eq!(numbers.is_empty(), report.malformed.is_some());
        }
    }
}
