//! The chart as an SVG file. Its colours are plain attributes and it has its own background, so
//! that it looks the same in every program and on any ground.

use std::{collections::BTreeMap, io::Write};

use anyhow::{Result, ensure};
use askama::Template;

use super::{
    chart::{self, BestBuilds, Style, Timeline},
    labels::{self, LABEL_HEIGHT, LETTER_WIDTH, spread},
    scale::{LogScale, worth_fitting},
};
use crate::{
    analysis::Amount,
    model::names::some_of,
    report::{
        sections::outline::{Labelled, Outline, figure_cell},
        words::{self, CAVEAT_MARK},
    },
};

const WIDTH: f64 = 630.0;
const USUAL_HEIGHT: f64 = 340.0;
/// How far apart the marks of one date are set, so that none hides another.
const DODGE: f64 = 5.0;
/// With more dates than this, marks are smaller.
const FEW_DATES: usize = 12;
/// A step has room for a label if it is this high, and no wider than high.
const STEEP: f64 = 28.0;
/// The room that the figure beside an arrow takes.
const OFF_LABEL_WIDTH: f64 = 60.0;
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
    mark_size: f64,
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
    /// The middle of each clear and steep step, and the version after it.
    steps: Vec<([f64; 2], String)>,
}

struct Mark {
    x: f64,
    y: f64,
    /// The path of its interval.
    whisker: String,
    is_hollow: bool,
    has_caveat: bool,
    /// For a figure that is off the scale: an arrow and its text, if there is room for them.
    off: Option<String>,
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

struct Frame<'a> {
    height: f64,
    timeline: Timeline<'a>,
    up: LogScale,
}

impl Frame<'_> {
    fn y(&self, value: f64) -> f64 {
        tenths(self.height * (1.0 - self.up.at(value).clamp(0.0, 1.0)))
    }

    fn is_off(&self, value: f64) -> bool {
        !(0.0..=1.0).contains(&self.up.at(value))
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
        let mut marks: Vec<Mark> = Vec::new();
        let mut corners = Vec::new();
        let mut steps = Vec::new();
        let mut next_free = f64::MIN;
        for (index, version) in versions.iter().enumerate() {
            let first_mark = marks.len();
            let bounds = bounds(version.figure.amount?);
            let is_off = self.is_off(bounds[0]);
            for spot in self.timeline.spots(version) {
                let (x, y) = (tenths(spot.at * WIDTH + shift), self.y(bounds[0]));
                let has_room = is_off && x >= next_free;
                if has_room {
                    next_free = x + OFF_LABEL_WIDTH;
                }
                let arrow = if y == 0.0 { '↑' } else { '↓' };
                let label = has_room.then(|| format!("{arrow}{}", figure_cell(version).text));
                marks.push(Mark {
                    x,
                    y,
                    whisker: self.whisker(x, bounds),
                    is_hollow: spot.stand_in,
                    has_caveat: !figure_cell(version).caveats.is_empty(),
                    off: is_off.then(|| label.unwrap_or_default()),
                });
                corners.extend(spot.is_joined.then_some((x, y, is_off)));
            }
            // On a line of best builds, the point before may be of another feature set.
            let is_clear = version.line.change_to(version).is_some_and(|step| {
                index > 0 && step.from == versions[index - 1].key && step.change.is_clear()
            });
            if is_clear
                && let Some([from, to]) = marks.get(first_mark - 1..=first_mark)
                && (to.y - from.y).abs() >= STEEP.max(to.x - from.x)
                && from.off.is_none()
                && to.off.is_none()
            {
                let middle = [from.x + to.x, from.y + to.y].map(|sum| sum / 2.0);
                steps.push((middle, version.key.version.clone()));
            }
        }
        corners.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut line = String::new();
        // A line to the edge would show a far smaller change than there was.
        let mut was_off = true;
        for (x, y, is_off) in corners {
            let is_drawn = !std::mem::replace(&mut was_off, is_off) && !is_off;
            line += &format!("{}{x} {y}", if is_drawn { 'L' } else { 'M' });
        }
        Some(Curve {
            style,
            label: format!("{name} {}: {}", newest.label, chart::label(newest)),
            label_y: self.y(newest.figure.amount?.value),
            line,
            marks,
            steps,
        })
    }
}

/// Moves the label of each step to a free side of it, and drops one that has none.
fn place_steps(curves: &mut [Curve]) {
    let mut taken = Vec::new();
    for pair in curves.iter().flat_map(|curve| curve.marks.windows(2)) {
        let along = |share: f64| {
            [(pair[0].x, pair[1].x), (pair[0].y, pair[1].y)].map(|(a, b)| a + share * (b - a))
        };
        taken.extend([0.0, 0.25, 0.5, 0.75, 1.0].map(along));
    }
    for curve in curves {
        curve.steps.retain_mut(|(spot, version)| {
            let placed = labels::beside(*spot, version, WIDTH, &mut taken);
            *spot = placed.unwrap_or_default().map(tenths);
            placed.is_some()
        });
    }
}

/// A runtime's name on the chart, and the versions on its line.
type Named<'o, 'a> = (String, Vec<&'o Labelled<'a>>);

/// Names the figures that are off the scale, if there are any.
fn off_the_scale(frame: &Frame, lines: &[Named]) -> Option<String> {
    let mut each = Vec::new();
    for (name, versions) in lines {
        for version in versions {
            let amount = version.figure.amount?;
            let text = || format!("{name} {} at {}", version.label, figure_cell(version).text);
            each.extend(frame.is_off(amount.value).then(text));
        }
    }
    (!each.is_empty()).then(|| format!("Off the scale: {}.", some_of(&each, 8)))
}

/// The key, and the caveats on the figures that are spelt out at the ends of the lines.
fn small_print(machine: &str, frame: &Frame, curves: &[Curve], lines: &[Named]) -> Vec<String> {
    let mut key = format!(
        "{machine} {} Thin lines are 95% intervals; the scale is logarithmic.",
        frame.timeline.caption()
    );
    if curves.iter().any(|curve| !curve.steps.is_empty()) {
        key += " A step is labelled with the first version measured after it.";
    }
    let marks = || curves.iter().flat_map(|curve| &curve.marks);
    if marks().any(|mark| mark.is_hollow) {
        key += " Hollow marks and * are stand-ins.";
    }
    if marks().any(|mark| mark.has_caveat) {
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
    let lead = [Some(key), off_the_scale(frame, lines)];
    lead.into_iter().flatten().chain(caveats).collect()
}

fn wrapped(text: &str) -> Vec<String> {
    let width =
        textwrap::Options::new(PRINT_WIDTH).word_splitter(textwrap::WordSplitter::NoHyphenation);
    let lines = textwrap::wrap(text, width).into_iter();
    lines.map(String::from).collect()
}

/// A line for each runtime on each feature set.
fn lines_of<'o, 'a>(outlines: &'o [Outline<'a>]) -> Vec<Named<'o, 'a>> {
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
    lines
}

/// `outlines` are of one series, on one or more feature sets.
pub fn write(out: &mut dyn Write, outlines: &[Outline]) -> Result<()> {
    let mut sets: Vec<String> = outlines.iter().map(|one| one.set.to_string()).collect();
    sets.sort();
    let sets = words::and(&sets);
    let Some(first) = outlines.first().filter(|one| one.subject.draws_best_builds) else {
        let built = format!("Built for {sets}.");
        return draw(out, outlines, lines_of(outlines), &built, None);
    };
    let best = BestBuilds::of(first.results);
    let labelled = best.labelled();
    let lines = labelled.chunk_by(|one, other| one.engine == other.engine);
    let lines = lines.map(|line| (line[0].engine.clone(), line.iter().collect()));
    let built = format!("The best of {sets}.");
    draw(out, outlines, lines.collect(), &built, Some(best.key()))
}

/// `built` says which feature sets the lines are of, and `about` leads the small print.
fn draw(
    out: &mut dyn Write,
    outlines: &[Outline],
    mut lines: Vec<Named>,
    built: &str,
    about: Option<String>,
) -> Result<()> {
    ensure!(
        !lines.is_empty(),
        "no version has a figure to draw; `wasmdig report` shows why"
    );
    let first = &outlines[0];
    lines.sort_by(|one, other| one.0.cmp(&other.0));
    let versions: Vec<&Labelled> = lines.iter().flat_map(|(_, all)| all).copied().collect();
    let level = chart::level(first);
    let value = |version: &&Labelled| Some(version.figure.amount?.value);
    let newest = lines.iter().filter_map(|(_, all)| value(all.last()?));
    let fitted = worth_fitting(
        versions.iter().filter_map(value).collect(),
        &newest.collect::<Vec<_>>(),
    );
    let amounts = versions.iter().filter_map(|version| version.figure.amount);
    let marks = amounts
        .filter(|one| fitted.contains(&one.value))
        .map(bounds);
    let frame = Frame {
        height: USUAL_HEIGHT.max(LABEL_HEIGHT * lines.len() as f64),
        timeline: Timeline::of(&versions),
        up: LogScale::over(
            marks,
            level.as_ref().map(|level| level.value),
            chart::units(first.series.measure),
        ),
    };
    // All the marks of one date stay well within the space between two dates.
    let dates = frame.timeline.scale.places();
    let dodge = DODGE.min(0.4 * WIDTH / (dates.max(8) * lines.len()) as f64);
    let curve = |(index, (name, versions)): (usize, &Named)| {
        let shift = dodge * (index as f64 - (lines.len() - 1) as f64 / 2.0);
        frame.curve(name, versions, Style::number(index), shift)
    };
    let mut curves: Vec<Curve> = lines.iter().enumerate().filter_map(curve).collect();
    let mut heights: Vec<_> = curves.iter_mut().map(|one| &mut one.label_y).collect();
    spread(&mut heights, frame.height);
    place_steps(&mut curves);
    let print = about.into_iter().chain(small_print(
        &first.subject.machine(),
        &frame,
        &curves,
        &lines,
    ));
    let image = Image {
        title: first.subject.heading(),
        meaning: format!("{} {built}", first.meaning()),
        print: print.flat_map(|text| wrapped(&text)).collect(),
        mark_size: if dates > FEW_DATES { 0.75 } else { 1.0 },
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
            .filter(|level| !frame.is_off(level.value))
            .map(|level| (frame.y(level.value), level.name)),
        curves,
    };
    Ok(writeln!(out, "{}", words::printable(&image.render()?))?)
}
