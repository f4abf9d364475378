//! Figures and names as people read them.

use crate::values::{
    figures::{Change, Coverage, Line, Slowdown},
    stats::Verdict,
};

/// At least `digits` significant digits, and never an exponent for a usual size.
pub fn significant(value: f64, digits: i32) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size if !(1e-6..1e15).contains(&size) => format!("{value:.*e}", digits as usize - 1),
        size => format!("{value:.*}", (digits - 1 - size.log10().floor() as i32).max(0) as usize),
    }
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    format!("{} {}", significant(value, 3), units[unit])
}

pub fn time(ns: f64) -> String {
    scaled(ns, 1000.0, &["ns", "µs", "ms", "s"])
}

/// A length of time to wait.
pub fn wait(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{seconds:.0} s"),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

pub fn size(bytes: f64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB"])
}

/// A ratio, as `2.41×`.
pub fn times(ratio: Option<f64>) -> String {
    ratio.map_or(String::new(), |ratio| format!("{}×", significant(ratio, 3)))
}

/// A slowdown with its interval, as `2.41× (2.35–2.47)`.
pub fn slowdown(figure: Slowdown) -> String {
    match figure.low.zip(figure.high) {
        Some((low, high)) => format!("{} ({}–{})", times(figure.slowdown), significant(low, 3), significant(high, 3)),
        None => times(figure.slowdown),
    }
}

/// A ratio of times as a change in time, as `−12.0%`.
pub fn percent(ratio: f64) -> String {
    format!("{:+.1}%", (ratio - 1.0) * 100.0).replace('-', "−")
}

/// A change in time with its interval, as `−12.0% (−14.1% to −9.9%)`.
pub fn change(change: Change) -> String {
    match (change.ratio, change.low.zip(change.high)) {
        (Some(ratio), Some((low, high))) => format!("{} ({} to {})", percent(ratio), percent(low), percent(high)),
        (ratio, _) => ratio.map(percent).unwrap_or_default(),
    }
}

pub fn verdict(verdict: Option<Verdict>) -> &'static str {
    verdict.map_or("no verdict", Verdict::name)
}

pub fn coverage(coverage: Coverage) -> String {
    format!("{} of {}", coverage.benchmarks, coverage.benchmarks_total)
}

/// A runtime with its mode, unless it has only one.
pub fn engine(runtime: &str, mode: &str) -> String {
    if mode == "default" || mode == runtime { runtime.to_owned() } else { format!("{runtime}:{mode}") }
}

pub fn line(line: &Line) -> String {
    engine(&line.runtime, &line.mode)
}

/// `count` things, as `1 round` or `6 rounds`.
pub fn count(count: usize, thing: &str) -> String {
    let ending = if thing.ends_with('s') { "es" } else { "s" };
    format!("{count} {thing}{}", if count == 1 { "" } else { ending })
}

/// The start of a long message.
pub fn brief(message: &str) -> String {
    let flat = message.split_whitespace().collect::<Vec<_>>().join(" ");
    if flat.len() <= 300 { flat } else { format!("{}…", &flat[..flat.floor_char_boundary(300)]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_in_any_unit() {
        assert_eq!([time(12.34), time(999.9), time(2.5e9)], ["12.3 ns", "1.000 µs", "2.50 s"]);
        assert_eq!([times(Some(27.41)), times(Some(0.9876)), percent(0.88)], ["27.4×", "0.988×", "−12.0%"]);
    }
}
