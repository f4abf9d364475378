//! The measures and their values as people read them.

use super::words;
use crate::{
    analysis::Amount,
    model::{
        measure::{Measure, Quantity},
        record::Series,
    },
};

/// Says why `total` is shown without having been asked for.
pub const WHY_TOTAL: &str = "Total is the time from the .wasm file to the result, which is the fair \
    figure here: `time` leaves out compiling for a runtime that compiles ahead, and counts it for one \
    that does not";

/// A measure's name in a sentence.
pub fn name(measure: Measure) -> &'static str {
    match measure {
        Measure::Time => "time",
        Measure::Compile => "compile time",
        Measure::CompileMemory => "compiler memory",
        Measure::Size => "compiled size",
        Measure::WasmSize => "module size",
        Measure::Startup => "start-up time",
        Measure::Total => "total time",
        Measure::Memory => "peak memory",
        Measure::Throughput => "requests a second",
        Measure::P50 => "median latency",
        Measure::P99 => "p99 latency",
    }
}

/// What a series' figures are, and which way is better.
pub fn meaning(series: &Series) -> String {
    let what = match series.measure {
        Measure::Time => return format!("time over that of {}; lower is faster", series.reference),
        Measure::Throughput => return "requests a second; higher is faster".to_owned(),
        Measure::Compile => "time to compile ahead",
        Measure::CompileMemory => "the compiler's peak memory",
        Measure::Size => "size of the compiled code",
        Measure::WasmSize => "size of the .wasm file",
        Measure::Startup => "time from start to the guest's first instruction",
        Measure::Total => "time from the .wasm file to the first result",
        Measure::Memory => "peak memory while running",
        Measure::P50 => "median latency at a fixed rate",
        Measure::P99 => "99th percentile of latency at a fixed rate",
    };
    format!("{what}; lower is better")
}

/// What the best on a measure is called.
pub fn best(measure: Measure) -> &'static str {
    match measure.quantity() {
        Quantity::Bytes => "Smallest",
        Quantity::Nanoseconds | Quantity::RequestsPerSecond => "Fastest",
    }
}

/// The unit of a measure's figures, for the numbers behind the page's cells.
pub fn unit(measure: Measure) -> &'static str {
    if measure.is_time() {
        "×"
    } else {
        measure.unit()
    }
}

/// One of a measure's own values, as `12.3 ms`.
pub fn value(measure: Measure, value: f64) -> String {
    match measure.quantity() {
        Quantity::Nanoseconds => words::time(value),
        Quantity::Bytes => words::size(value),
        Quantity::RequestsPerSecond => format!("{}/s", words::amount(value)),
    }
}

/// A figure with its interval, as `2.41× (2.35–2.47)` or `12.3 ms (11.9–12.8)`.
pub fn amount(amount: Amount) -> String {
    let measure = amount.measure;
    if measure.is_time() {
        return words::multiple(amount.value, amount.interval);
    }
    let shown = value(measure, amount.value);
    let unit = shown.trim_start_matches(|c: char| c.is_ascii_digit() || ".,".contains(c));
    let interval = |low: f64, high: f64| {
        let ends = [low, high].map(|end| value(measure, end));
        match ends.each_ref().map(|end| end.strip_suffix(unit)) {
            [Some(low), Some(high)] => format!("{low}–{high}"),
            _ => ends.join(" to "),
        }
    };
    match amount.interval {
        Some((low, high)) if words::is_very_wide(low, high) => format!("{shown} (very wide)"),
        Some((low, high)) => format!("{shown} ({})", interval(low, high)),
        None => shown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_repeats_the_unit_only_where_it_differs() {
        let shown = |measure: Measure, [value, low, high]: [f64; 3]| {
            amount(Amount {
                measure,
                value,
                interval: Some((low, high)),
            })
        };
        assert_eq!(
            shown(Measure::Compile, [12.3e6, 11.9e6, 12.8e6]),
            "12.3 ms (11.9–12.8)"
        );
        assert_eq!(
            shown(Measure::Total, [1.02e9, 0.95e9, 1.1e9]),
            "1.02 s (950 ms to 1.10 s)"
        );
        assert_eq!(
            shown(Measure::Throughput, [1200.0, 1100.0, 1310.0]),
            "1,200/s (1,100–1,310)"
        );
    }
}
