//! The chart as an SVG file. Its colours are plain attributes and it has its own background, so
//! that it looks the same in every program and on any ground.

use std::{collections::BTreeMap, io::Write};

use anyhow::{Result, ensure};
use askama::Template;

use super::{
    chart::{self, Style, Timeline},
    scale::LogScale,
};
use crate::{
    analysis::Amount,
    report::{
        sections::outline::{Labelled, Outline, figure_cell},
        words::{self, CAVEAT_MARK},
    },
};

const WIDTH: f64 = 630.0;
const USUAL_HEIGHT: f64 = 340.0;
const LABEL_HEIGHT: f64 = 16.0;
/// A generous guess at the width of a letter, in pixels.
const LETTER_WIDTH: f64 = 7.2;
/// How far apart the marks of one date are set, so that none hides another.
const DODGE: f64 = 5.0;
/// The letters that fit on a line of small print.
const PRINT_WIDTH: usize = 120;

#[derive(Template)]
#[template(path = "image.svg", escape = "html")]
struct Image {
    title: String,
    meaning: String,
    /// The small print, line by line.
    print: Vec<String>,
    height: f64,
    across: Vec<(f64, String)>,
    up: Vec<(f64, String)>,
    level: Option<(f64, String)>,
    curves: Vec<Curve>,
}

struct Curve {
    style: Style,
    label: String,
    label_y: f64,
    line: String,
    marks: Vec<Mark>,
}

struct Mark {
    x: f64,
    y: f64,
    /// The path of its interval.
    whisker: String,
    is_hollow: bool,
    has_caveat: bool,
}

impl Image {
    /// With room for the labels at the right.
    fn width(&self) -> f64 {
        let longest = self
            .curves
            .iter()
            .map(|curve| curve.label.chars().count())
            .max();
        (WIDTH + 120.0 + longest.unwrap_or(0).max(16) as f64 * LETTER_WIDTH).round()
    }
}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// A value and the ends of its interval.
fn bounds(amount: Amount) -> [f64; 3] {
    let (low, high) = amount.interval.unwrap_or((amount.value, amount.value));
    [amount.value, low, high]
}

/// Moves heights apart as little as keeps labels from overlapping, and keeps them above `floor`.
fn spread(heights: &mut [&mut f64], floor: f64) {
    heights.sort_by(|a, b| a.total_cmp(b));
    let mut least = 0.0;
    for height in heights.iter_mut() {
        **height = height.max(least);
        least = **height + LABEL_HEIGHT;
    }
    let mut most = floor;
    for height in heights.iter_mut().rev() {
        **height = height.min(most);
        most = **height - LABEL_HEIGHT;
    }
}

struct Frame<'a> {
    height: f64,
    timeline: Timeline<'a>,
    up: LogScale,
}

impl Frame<'_> {
    fn y(&self, value: f64) -> f64 {
        tenths(self.height * (1.0 - self.up.at(value).clamp(0.0, 1.0)))
    }

    /// An interval that runs off the chart ends in an arrow.
    fn whisker(&self, x: f64, [_, low, high]: [f64; 3]) -> String {
        let mut path = format!("M{x} {}V{}", self.y(low), self.y(high));
        if self.up.at(high) > 1.0 {
            path += "m-3 5l3-5l3 5";
        }
        if self.up.at(low) < 0.0 {
            path += &format!("M{x} {}m-3-5l3 5l3-5", self.height);
        }
        path
    }

    fn curve(&self, name: &str, versions: &[&Labelled], style: Style, shift: f64) -> Option<Curve> {
        let newest = versions.last()?;
        let mut marks = Vec::new();
        let mut corners = Vec::new();
        for version in versions {
            let bounds = bounds(version.figure.amount?);
            for spot in self.timeline.spots(version) {
                let (x, y) = (tenths(spot.at * WIDTH + shift), self.y(bounds[0]));
                marks.push(Mark {
                    x,
                    y,
                    whisker: self.whisker(x, bounds),
                    is_hollow: spot.stand_in,
                    has_caveat: !figure_cell(version).caveats.is_empty(),
                });
                corners.extend(spot.is_joined.then_some((x, y)));
            }
        }
        corners.sort_by(|a, b| a.0.total_cmp(&b.0));
        let corners: Vec<String> = corners.iter().map(|(x, y)| format!("{x},{y}")).collect();
        Some(Curve {
            style,
            label: format!("{name} {}: {}", newest.label, chart::label(newest)),
            label_y: self.y(newest.figure.amount?.value),
            line: corners.join(" "),
            marks,
        })
    }
}

/// The key, and the caveats on the figures that are spelt out at the ends of the lines.
fn small_print(
    machine: &str,
    frame: &Frame,
    curves: &[Curve],
    lines: &[(String, Vec<&Labelled>)],
) -> Vec<String> {
    let mut key = format!(
        "{machine} {} Thin lines are 95% intervals; the scale is logarithmic.",
        frame.timeline.caption()
    );
    if curves
        .iter()
        .flat_map(|curve| &curve.marks)
        .any(|mark| mark.is_hollow)
    {
        key += " Hollow marks and * are stand-ins.";
    }
    if curves
        .iter()
        .flat_map(|curve| &curve.marks)
        .any(|mark| mark.has_caveat)
    {
        key += &format!(" {CAVEAT_MARK} marks a figure with a caveat.");
    }
    let mut bearers: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (name, newest) in lines
        .iter()
        .filter_map(|(name, versions)| Some((name, versions.last()?)))
    {
        for caveat in figure_cell(newest).caveats {
            bearers
                .entry(caveat)
                .or_default()
                .push(format!("{name} {}", newest.label));
        }
    }
    let caveats = bearers
        .iter()
        .map(|(caveat, names)| format!("{CAVEAT_MARK} {}: {caveat}", names.join(", ")));
    let width =
        textwrap::Options::new(PRINT_WIDTH).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let wrapped = |text: String| -> Vec<String> {
        textwrap::wrap(&text, &width)
            .into_iter()
            .map(String::from)
            .collect()
    };
    [key].into_iter().chain(caveats).flat_map(wrapped).collect()
}

/// `outlines` are of one series, on one or more feature sets.
pub fn write(out: &mut dyn Write, outlines: &[Outline]) -> Result<()> {
    let versions: Vec<_> = outlines.iter().flat_map(Outline::measured).collect();
    ensure!(
        !versions.is_empty(),
        "no version has a figure to draw; `wasmdig report` shows why"
    );
    let first = &outlines[0];
    let mut lines = Vec::new();
    for outline in outlines {
        for line in outline.lines() {
            let mut name = line[0].engine.clone();
            if outlines.len() > 1 {
                name += &format!(" ({})", outline.set);
            }
            let measured: Vec<_> = line.iter().filter(|one| one.has_figure()).collect();
            lines.extend((!measured.is_empty()).then_some((name, measured)));
        }
    }
    lines.sort_by(|one, other| one.0.cmp(&other.0));
    let level = chart::level(first);
    let marks = versions
        .iter()
        .filter_map(|version| version.figure.amount.map(bounds));
    let frame = Frame {
        height: USUAL_HEIGHT.max(LABEL_HEIGHT * lines.len() as f64),
        timeline: Timeline::of(&versions),
        up: LogScale::over(
            marks,
            level.as_ref().map(|level| level.value),
            chart::units(first.series.measure),
        ),
    };
    let dodge = DODGE.min(0.05 * WIDTH / lines.len() as f64);
    let curve = |(index, (name, versions)): (usize, &(String, Vec<&Labelled>))| {
        let shift = dodge * (index as f64 - (lines.len() - 1) as f64 / 2.0);
        frame.curve(name, versions, Style::number(index), shift)
    };
    let mut curves: Vec<Curve> = lines.iter().enumerate().filter_map(curve).collect();
    let mut heights: Vec<_> = curves.iter_mut().map(|one| &mut one.label_y).collect();
    spread(&mut heights, frame.height);
    let mut sets: Vec<String> = outlines.iter().map(|one| one.set.to_string()).collect();
    sets.sort();
    let image = Image {
        title: first.subject.heading(),
        meaning: format!("{} Built for {}.", first.meaning(), words::and(&sets)),
        print: small_print(&first.subject.machine(), &frame, &curves, &lines),
        height: frame.height,
        across: frame
            .timeline
            .scale
            .ticks()
            .into_iter()
            .map(|tick| (tenths(tick.at * WIDTH), tick.label))
            .collect(),
        up: frame
            .up
            .ticks()
            .into_iter()
            .map(|tick| (tenths(frame.height * (1.0 - tick.at)), tick.label))
            .collect(),
        level: level
            .filter(|level| (0.0..=1.0).contains(&frame.up.at(level.value)))
            .map(|level| (frame.y(level.value), level.name)),
        curves,
    };
    Ok(writeln!(out, "{}", words::printable(&image.render()?))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_keep_their_order_and_stay_inside() {
        let mut heights = [99.0, 10.0, 95.0, 12.0];
        spread(&mut heights.each_mut(), 100.0);
        assert_eq!(heights, [100.0, 10.0, 84.0, 26.0]);
    }
}
