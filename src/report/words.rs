//! Figures and names as people read them.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::{
    analysis::{
        Caveat, Coverage, Flag, LineId, Ratio,
        stats::{Verdict, to_digits},
    },
    model::{names::Named, record::Status},
};

/// An interval that spans more than this factor, as two noisy rounds can, is called very wide.
const WIDEST_SPELT: f64 = 1000.0;

/// From this size on, a number is written with an exponent.
const MAX_IN_FULL: f64 = 1e15;

/// Follows a figure that has a caveat.
pub const CAVEAT_MARK: &str = "†";

/// What the verdict `inconclusive` means, for wherever it is shown.
pub const INCONCLUSIVE: &str =
    "Inconclusive: the change may or may not reach 2%; --precision 1% adds rounds";

/// At least `digits` significant digits, and never an exponent for a usual size.
pub fn significant(value: f64, digits: i32) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size if !(1e-6..MAX_IN_FULL).contains(&size) => format!("{value:.*e}", digits as usize - 1),
        size => {
            // Rounding may carry into another digit, as from 0.9999 to 1.00.
            let rounded = to_digits(size, digits as usize);
            let decimals = (digits - 1 - rounded.log10().floor() as i32).max(0);
            format!("{value:.*}", decimals as usize)
        }
    }
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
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

/// Whether an interval says too little to be worth spelling out.
pub fn is_very_wide(low: f64, high: f64) -> bool {
    high / low > WIDEST_SPELT
}

/// A ratio, as `2.41×`.
pub fn times(ratio: Option<f64>) -> String {
    ratio.map_or(String::new(), |ratio| format!("{}×", significant(ratio, 3)))
}

/// A ratio with its interval, as `2.41× (2.35–2.47)`.
pub fn multiple(ratio: f64, interval: Option<(f64, f64)>) -> String {
    let ratio = times(Some(ratio));
    match interval {
        Some((low, high)) if is_very_wide(low, high) => format!("{ratio} (very wide)"),
        Some((low, high)) => format!("{ratio} ({}–{})", significant(low, 3), significant(high, 3)),
        None => ratio,
    }
}

/// A ratio's change in percent, as a count of its last decimal.
fn in_last_decimals(ratio: f64, decimals: usize) -> f64 {
    ((ratio - 1.0) * 10_u64.pow(decimals as u32 + 2) as f64).round_ties_even()
}

pub fn tenths_of_a_percent(ratio: f64) -> i64 {
    in_last_decimals(ratio, 1) as i64
}

/// A ratio as a change, as `−12.0%`. What rounds to nothing has no minus sign.
pub fn percent(ratio: f64) -> String {
    percent_with(ratio, 1)
}

fn percent_with(ratio: f64, decimals: usize) -> String {
    if ratio >= MAX_IN_FULL {
        return times(Some(ratio));
    }
    let count = in_last_decimals(ratio, decimals) as i128;
    let sign = if count < 0 { '−' } else { '+' };
    let (size, one) = (count.abs(), 10_i128.pow(decimals as u32));
    format!("{sign}{}.{:0decimals$}%", size / one, size % one)
}

/// A ratio and its limit as changes, with the decimals that give the limit whole and tell the two apart.
pub fn against_limit(ratio: f64, limit: f64) -> [String; 2] {
    let with = |decimals| [ratio, limit].map(|one| percent_with(one, decimals));
    let millionths = in_last_decimals(limit, 6) as i128;
    let is_whole = |decimals: &usize| millionths % 10_i128.pow(6 - *decimals as u32) == 0;
    let least = (1..6).find(is_whole).unwrap_or(6);
    let apart = (least..=6).map(with).find(|[one, other]| one != other);
    apart.unwrap_or_else(|| with(least))
}

/// A number that is only drawn or copied needs no more digits, and is shorter in JSON.
pub fn to_six_digits(value: f64) -> f64 {
    to_digits(value, 6)
}

/// Caveats as footnotes, which also explain the flags whose names alone would say little.
pub fn caveats<'a>(caveats: impl IntoIterator<Item = &'a Caveat>) -> Vec<String> {
    let explained = |caveat: &Caveat| {
        let meaning = match caveat.without_side() {
            Caveat::Flagged(Flag::Flaky, _) => "it failed in some processes, which are not counted",
            Caveat::Flagged(Flag::SometimesWrong, _) => "those are not counted",
            Caveat::Flagged(Flag::NeverSteady, _) => "its speed had not settled when it was timed",
            Caveat::Flagged(Flag::Uneven, _) => {
                "a few calls take much of its time, which is a mean"
            }
            Caveat::Flagged(Flag::LastPrinted, _) => {
                "a group (?<name>…) in the pattern measures each"
            }
            Caveat::Flagged(Flag::WildRound, _) => "that process is left out",
            Caveat::Flagged(Flag::NearFloor, _) => "the true peak may be a few MiB lower",
            _ => return caveat.to_string(),
        };
        format!("{caveat} ({meaning})")
    };
    caveats.into_iter().map(explained).collect()
}

/// A change in time with its interval, as `−12.0% (−14.1% to −9.9%)`.
pub fn change(change: Ratio) -> String {
    match (change.ratio, change.low.zip(change.high)) {
        (Some(ratio), Some((low, high))) if is_very_wide(low, high) => {
            format!("{} (very wide)", percent(ratio))
        }
        (Some(ratio), Some((low, high))) => {
            format!("{} ({} to {})", percent(ratio), percent(low), percent(high))
        }
        (ratio, _) => ratio.map(percent).unwrap_or_default(),
    }
}

pub fn verdict(verdict: Option<Verdict>) -> &'static str {
    verdict.map_or("no verdict", Verdict::name)
}

pub fn coverage(coverage: Coverage) -> String {
    format!("{} of {}", coverage.benchmarks, coverage.benchmarks_total)
}

/// What stands in the place of a missing figure.
pub fn no_figure(status: Status) -> String {
    if status == Status::Ok {
        "no shared benchmark".to_owned()
    } else {
        status.name().replace('_', " ")
    }
}

/// The next step after a failure that has left no figure.
pub fn remedy(status: Status) -> Option<&'static str> {
    Some(match status {
        Status::Ok => return None,
        Status::Unavailable => {
            "`wasmdig doctor` checks the sources, and --sources or --nearest allows others"
        }
        Status::CannotStart => "give the runtime what it lacks to start, or choose another version",
        Status::Unsupported => {
            "choose a later version, another runtime, or a build with fewer features"
        }
        Status::CompileError | Status::Crash | Status::WrongOutput => {
            "`wasmdig exec` runs a module once and shows all its output"
        }
        Status::Timeout => "a longer --timeout gives each process more time",
        Status::BelowResolution => "give the benchmark more work to time",
        Status::Interrupted | Status::ReferenceFailed => "run the same command again",
    })
}

/// A count or a rate, as `16` or `41,200`.
pub fn amount(value: f64) -> String {
    if !value.is_finite() || value.abs() >= MAX_IN_FULL {
        return significant(value, 3);
    }
    if value.abs() < 1000.0 {
        return if value.fract() == 0.0 {
            value.to_string()
        } else {
            significant(value, 3)
        };
    }
    let mut digits = format!("{:.0}", value.abs());
    for index in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(index, ',');
    }
    if value < 0.0 {
        format!("−{digits}")
    } else {
        digits
    }
}

/// The text as the start of a sentence or a title.
pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}

/// A list, as `a, b and c`.
pub fn and<S: AsRef<str>>(items: &[S]) -> String {
    match &items.iter().map(AsRef::as_ref).collect::<Vec<_>>()[..] {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        few => few.concat(),
    }
}

/// Versions in order: each if they are few, and else the ends and how many.
pub fn versions<S: AsRef<str>>(versions: &[S]) -> String {
    match versions {
        [first, _, _, _, .., last] => format!(
            "{} to {} ({} versions)",
            first.as_ref(),
            last.as_ref(),
            versions.len()
        ),
        few => and(few),
    }
}

/// A runtime with its mode, unless it has only one.
pub fn engine(runtime: &str, mode: &str) -> String {
    if mode == "default" || mode == runtime {
        runtime.to_owned()
    } else {
        format!("{runtime}:{mode}")
    }
}

pub fn line(line: &LineId) -> String {
    engine(&line.runtime, &line.mode)
}

/// `count` things, as `1 round` or `6 rounds`.
pub fn count(count: usize, thing: &str) -> String {
    let ending = if thing.ends_with('s') { "es" } else { "s" };
    format!("{count} {thing}{}", if count == 1 { "" } else { ending })
}

/// Whether a character would drive a terminal, reorder the text after it, or be illegal in XML.
pub fn is_unprintable(c: char) -> bool {
    let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || reorders || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// The text with each unprintable character spelt out, as `\u{1b}`. Tabs and line ends stay.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let is_layout = matches!(c, '\n' | '\t') || text[at..].starts_with("\r\n");
        if is_unprintable(c) && !is_layout {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// A program's message without the codes that would have coloured it in a terminal.
pub fn without_colours(message: &str) -> String {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*m").expect("the pattern is valid"));
    COLOUR.replace_all(message, "").into_owned()
}

/// The text with each pair of backticks as quotation marks.
pub fn with_quotation_marks(text: &str) -> String {
    let mut quoted = text.to_owned();
    for _ in 0..text.matches('`').count() / 2 {
        quoted = quoted.replacen('`', "“", 1).replacen('`', "”", 1);
    }
    quoted
}

/// The start of a long message.
pub fn brief(message: &str) -> String {
    let message = without_colours(message);
    let flat = message.split_whitespace().collect::<Vec<_>>().join(" ");
    if flat.len() <= 300 {
        flat
    } else {
        format!("{}…", &flat[..flat.floor_char_boundary(300)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_in_any_unit() {
        assert_eq!(
            [time(12.34), time(999.9), time(2.5e9)],
            ["12.3 ns", "1.00 µs", "2.50 s"]
        );
        assert_eq!(
            [times(Some(27.41)), times(Some(0.9876)), percent(0.88)],
            ["27.4×", "0.988×", "−12.0%"]
        );
    }

    #[test]
    fn an_interval_that_says_nothing_is_not_spelt_out() {
        let up_to = |high| multiple(2.0, Some((0.5, high)));
        assert_eq!(
            [up_to(8.0), up_to(1e9)],
            ["2.00× (0.500–8.00)", "2.00× (very wide)"]
        );
    }

    #[test]
    fn a_change_that_rounds_to_nothing_has_no_minus_sign() {
        assert_eq!(
            [0.9996, 0.9994, 1.0004].map(percent),
            ["+0.0%", "−0.1%", "+0.0%"]
        );
    }

    #[test]
    fn a_limit_is_given_whole_and_apart_from_the_change() {
        for (ratio, limit, texts) in [
            (1.05, 1.03, ["+5.0%", "+3.0%"]),
            (1.0302, 1.03, ["+3.02%", "+3.00%"]),
            (1.0003, 1.0001, ["+0.03%", "+0.01%"]),
            (0.99, 1.0025, ["−1.00%", "+0.25%"]),
            (1.00002, 1.0, ["+0.002%", "+0.000%"]),
            (1.1, 1.1, ["+10.0%", "+10.0%"]),
        ] {
            assert_eq!(against_limit(ratio, limit), texts);
        }
    }

    #[test]
    fn only_pairs_of_backticks_become_quotation_marks() {
        assert_eq!(
            with_quotation_marks("`a` and `b`, it`s"),
            "“a” and “b”, it`s"
        );
    }

    #[test]
    fn amounts_and_lists_read_as_prose() {
        assert_eq!(
            [16.0, 1.5, 1000.0, 412_345.6, -1_234_567.0].map(amount),
            ["16", "1.50", "1,000", "412,346", "−1,234,567"]
        );
        assert_eq!([and(&["a"]), and(&["a", "b", "c"])], ["a", "a, b and c"]);
    }
}
