//! The lines by which a program reports its own timed region.

use std::collections::BTreeMap;

use crate::model::record::Batch;

pub const MARKER: &str = "@wasmdig ";

#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub cold_ns: Option<f64>,
    pub batches: Vec<Batch>,
    pub metrics: BTreeMap<String, f64>,
    pub done: bool,
    /// What the program said was wrong, or the first line that made no sense.
    pub fault: Option<String>,
}

impl Report {
    /// `lines` are without the marker.
    pub fn parse<'a>(lines: impl IntoIterator<Item = &'a String>) -> Self {
        let mut report = Self::default();
        for line in lines {
            if report.take(line.trim()).is_none() {
                report.fault.get_or_insert_with(|| {
                    format!("`{MARKER}{}` is not a line of the protocol", line.trim())
                });
            }
        }
        report
    }

    fn take(&mut self, line: &str) -> Option<()> {
        let number = |word: &str| word.parse::<f64>().ok().filter(|number| number.is_finite());
        let time = |word: &str| number(word).filter(|ns| (0.0..1e18).contains(ns));
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["cold", ns] => self.cold_ns = Some(time(ns)?),
            ["batch", count, ns] => self.batches.push(Batch(
                count.parse().ok().filter(|count| *count > 0)?,
                time(ns)?,
            )),
            ["metric", name, value] => drop(self.metrics.insert(name.to_owned(), number(value)?)),
            ["fail", ..] => {
                _ = self.fault.get_or_insert_with(|| {
                    format!("the program reported a failure:{}", &line["fail".len()..])
                })
            }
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
        fn well_formed_lines_come_back_whole(cold: u32, batches in proptest::collection::vec((1..u64::MAX, any::<u32>()), 0..20), gap in "[ \t]{1,3}", end in "\r?") {
            let mut lines = vec![format!("cold{gap}{cold}{end}"), format!("metric p99_ns{gap}1.5e3{end}")];
            lines.extend(batches.iter().map(|(count, ns)| format!("batch{gap}{count}{gap}{ns}{end}")));
            lines.push(format!("done{end}"));
            let batches = batches.iter().map(|(count, ns)| Batch(*count, f64::from(*ns))).collect();
            let metrics = [("p99_ns".to_owned(), 1500.0)].into();
            prop_assert_eq!(Report::parse(&lines), Report { cold_ns: Some(cold.into()), batches, metrics, done: true, fault: None });
        }

        #[test]
        fn nonsense_never_becomes_a_number(line in "(batch|cold|metric x)( (0|7|-1|nan|inf|1e999|1,5|x)){0,3}") {
            let report = Report::parse([&line]);
            let numbers: Vec<f64> = report.batches.iter().map(|batch| batch.1 / batch.0 as f64).chain(report.cold_ns).chain(report.metrics.into_values()).collect();
            prop_assert!(numbers.iter().all(|number| number.is_finite()));
            prop_assert_eq!(numbers.is_empty(), report.fault.is_some());
        }
    }
}
