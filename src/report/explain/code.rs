//! A function's machine code on two sides: in words, in tables, and as listings.

use std::{cmp::Ordering, fmt::Write};

use super::LETTERS;
use crate::{
    analysis::code::{
        Contrast, Fold, Likeness,
        counts::{Kind, Parts},
        excerpt,
        instruction::{Instruction, UNKNOWN},
        listing::Listing,
    },
    report::{
        document::{Cell, Grid, Row, Section},
        words,
    },
};

const MNEMONICS_IN_WORDS: usize = 4;
const MNEMONICS_IN_TABLE: usize = 8;
/// A loop that is this much longer than the other may hold more copies of the same body.
const UNROLLED_RATIO: f64 = 1.25;
const MAX_LINES: usize = 40;
/// Samples in other code of the same function are worth a note from this share on.
const OTHER_CODE_SHARE: f64 = 0.1;

fn amount(count: usize) -> String {
    words::amount(count as f64)
}

fn title(kind: Kind) -> &'static str {
    match kind {
        Kind::Bytes => "bytes",
        Kind::Instructions => "instructions",
        Kind::StackLoads => "loads from the stack",
        Kind::StackStores => "stores to the stack",
        Kind::OtherLoads => "other loads",
        Kind::OtherStores => "other stores",
        Kind::Calls => "calls",
        Kind::Branches => "branches",
    }
}

/// As in `has 5 instructions on A and 2 on B. B has 3 fewer mov.` It ends with those of
/// `kinds` whose counts differ.
fn difference(parts: &Parts, kinds: &[Kind]) -> String {
    let mut text = match parts.count(Kind::Instructions) {
        [a, b] if a == b => format!("has {} on each side.", words::count(a, "instruction")),
        [a, b] => format!(
            "has {} instructions on A and {} on B.",
            amount(a),
            amount(b)
        ),
    };
    let mut changed = parts.mnemonics();
    changed.retain(|(_, [a, b])| a != b);
    let more_or_fewer = |(mnemonic, [a, b]): &(&str, [usize; 2])| {
        let word = if b > a { "more" } else { "fewer" };
        format!("{} {word} `{mnemonic}`", amount(a.abs_diff(*b)))
    };
    let biggest = changed.iter().take(MNEMONICS_IN_WORDS);
    let biggest = words::and(&biggest.map(more_or_fewer).collect::<Vec<_>>());
    text += &match changed.len() {
        0 => " Each mnemonic comes as often on both; their order or operands differ.".to_owned(),
        1..=MNEMONICS_IN_WORDS => format!(" B has {biggest}."),
        _ => format!(" Above all, B has {biggest}."),
    };
    let is_moved = |kind: &&Kind| parts.count(**kind)[0] != parts.count(**kind)[1];
    let mut verb = " go";
    let moved = |kind: &Kind| {
        let [a, b] = parts.count(*kind).map(amount);
        format!(
            "{}{} from {a} to {b}",
            title(*kind),
            std::mem::take(&mut verb)
        )
    };
    let moved: Vec<String> = kinds.iter().filter(is_moved).map(moved).collect();
    if !moved.is_empty() {
        text += &format!(" {}.", words::capitalised(&words::and(&moved)));
    }
    text
}

fn loop_name(parts: &Parts) -> &'static str {
    match parts.samples() {
        [0, 0] => "longest inner loop",
        _ => "hottest loop",
    }
}

fn on_loop(contrast: &Contrast, parts: &Parts) -> String {
    let name = loop_name(parts);
    if contrast.has_same_shapes(parts) {
        let count = amount(parts.0[0].len());
        return format!(
            "Its {name} has the same {count} instructions on both sides, registers and displacements aside."
        );
    }
    let mut text = format!("Its {name} {}", difference(parts, &Kind::ALL[2..]));
    let sides = LETTERS.iter().zip(contrast.rare_paths(parts));
    let apart = sides.filter(|(_, count)| *count > 0);
    let apart: Vec<String> = apart
        .map(|(side, count)| format!("{} of {side}'s", amount(count)))
        .collect();
    if !apart.is_empty() {
        text += &format!(
            " {} instructions lie after the function's return, and had no samples.",
            words::and(&apart)
        );
    }
    let [a, b] = parts.count(Kind::Instructions);
    // Another number of calls tells of inlining or of a new check, and not of unrolling.
    let [calls, other_calls] = parts.count(Kind::Calls);
    if calls == other_calls && a.max(b) as f64 >= a.min(b) as f64 * UNROLLED_RATIO {
        text += " A longer loop may be unrolled further, and then does more in each pass.";
    }
    text
}

/// What the counts show of the function `name`.
pub fn sentences(name: &str, contrast: &Contrast) -> Vec<String> {
    let whole = contrast.whole();
    let count = amount(whole.count(Kind::Instructions)[0]);
    let same = format!("{name} is the same code");
    let in_one = match (contrast.likeness(), contrast.places()) {
        (Likeness::Identical, _) => format!("{same}, placed alike: {count} instructions."),
        (Likeness::Same, _) => format!("{same} on both sides: {count} instructions."),
        (Likeness::PlacedDifferently, Some([a, b])) if a != b => format!(
            "{same}, placed differently: its {count} instructions begin at {a:#x} in a page on A, \
             and at {b:#x} on B."
        ),
        (Likeness::PlacedDifferently, _) => {
            format!(
                "{same}, placed differently: its {count} instructions are spaced in another way."
            )
        }
        (Likeness::OtherOperands, _) => format!(
            "{name} has the same {count} instructions on both sides, in the same order. Only \
             registers, displacements or the targets of branches differ."
        ),
        (Likeness::Different, _) => {
            let of_loop = contrast.hottest_loop().map(|it| on_loop(contrast, &it));
            // Two long sentences would bury the second, which matters more.
            let kinds = if of_loop.is_some() {
                &[]
            } else {
                &Kind::ALL[2..]
            };
            let of_whole = format!("{name} {}", difference(&whole, kinds));
            return [of_whole].into_iter().chain(of_loop).collect();
        }
    };
    let reads_data = |one: &&Instruction| one.load.is_some() && one.operands.contains("data");
    let caveat = whole.0[0]
        .iter()
        .any(reads_data)
        .then_some(" Its constants at `data` were not compared.");
    vec![in_one + caveat.unwrap_or_default()]
}

fn signed([a, b]: [usize; 2]) -> String {
    let sign = match b.cmp(&a) {
        Ordering::Greater => "+",
        Ordering::Less => "−",
        Ordering::Equal => "",
    };
    format!("{sign}{}", amount(a.abs_diff(b)))
}

fn notes_on(side: &str, listing: &Listing) -> Vec<String> {
    let mut notes = Vec::new();
    let all_samples = listing.samples() + listing.other_samples;
    let other_share = listing.other_samples as f64 / all_samples.max(1) as f64;
    notes.extend((other_share >= OTHER_CODE_SHARE).then(|| {
        format!(
            "{side} compiled the function in more than one way, and {:.0}% of its samples are in \
             code that is not shown",
            other_share * 100.0
        )
    }));
    let instructions = listing.instructions.iter();
    let unknown = instructions.filter(|one| one.mnemonic == UNKNOWN).count();
    notes.extend((unknown > 0).then(|| {
        let places = words::count(unknown, "place");
        format!("{side} could not be decoded at {places}, so its counts are not exact")
    }));
    notes
}

pub fn counts(name: &str, contrast: &Contrast) -> Section {
    let whole = contrast.whole();
    let hottest = contrast.hottest_loop();
    let row = |title: String, counts: [usize; 2], in_loop: Option<[usize; 2]>| {
        let [a, b] = counts.map(|count| Cell::count(count as f64));
        let [loop_a, loop_b] =
            [0, 1].map(|side| Cell::optional(in_loop.map(|it| amount(it[side]))));
        Row::new(
            "",
            [title.into(), a, b, signed(counts).into(), loop_a, loop_b],
        )
    };
    let of_kind = |kind: Kind| {
        let in_loop = hottest.as_ref().map(|parts| parts.count(kind));
        row(words::capitalised(title(kind)), whole.count(kind), in_loop)
    };
    let in_loop = hottest.as_ref().map(Parts::mnemonics);
    let of_mnemonic = |(mnemonic, counts): (&str, [usize; 2])| {
        let in_loop = in_loop.as_ref().map(|all| {
            let found = all.iter().find(|(known, _)| *known == mnemonic);
            found.map_or([0, 0], |(_, counts)| *counts)
        });
        row(mnemonic.to_owned(), counts, in_loop)
    };
    let mnemonics = whole.mnemonics().into_iter().take(MNEMONICS_IN_TABLE);
    let rows = Kind::ALL.map(of_kind).into_iter();
    let titles = ["Count", "A", "B", "Change", "Loop of A", "Loop of B"];
    let table = Grid::fields(titles, rows.chain(mnemonics.map(of_mnemonic)));
    let [a, b] = &contrast.listings;
    let mut notes = [notes_on("A", a), notes_on("B", b)].concat();
    // A name may tell the tier that compiled the code.
    notes.extend(
        (a.symbol != b.symbol)
            .then(|| format!("A calls this code {}, and B {}", a.symbol, b.symbol)),
    );
    notes.push(
        "Each instruction counts once, however often it runs. Padding and data do not".to_owned(),
    );
    Section::new(format!("The code of {name}"), "", table).with_notes(notes)
}

fn labelled(one: &Instruction) -> String {
    let label = one.label.map(|label| format!("L{label}: "));
    label.unwrap_or_default() + &one.text()
}

/// A mark, and then each side's share of `all_samples` and its instruction.
fn row_of(fold: Fold, all_samples: [usize; 2]) -> Row {
    let mark = match fold[0].sides {
        _ if fold[0].is_alike => "",
        [Some(_), None] => "−",
        [None, Some(_)] => "+",
        _ => "≠",
    };
    let of_side = |side: usize| {
        let instructions = fold.iter().filter_map(|line| line.sides[side]);
        let share = match instructions.map(|one| one.samples).sum::<usize>() {
            0 => String::new(),
            samples => format!("{:.1}%", samples as f64 * 100.0 / all_samples[side] as f64),
        };
        let text = match fold {
            [line] => line.sides[side].map(labelled).unwrap_or_default(),
            _ => format!("({} alike)", amount(fold.len())),
        };
        [share, text].map(Cell::from)
    };
    Row::new(
        "",
        [mark.into()]
            .into_iter()
            .chain([0, 1].into_iter().flat_map(of_side)),
    )
}

/// The hottest loop side by side, or else the hottest stretch of the function.
pub fn side_by_side(contrast: &Contrast) -> Section {
    let hottest = contrast.hottest_loop();
    let (what, parts) = match hottest {
        Some(parts) => (loop_name(&parts), parts),
        None => ("function", contrast.whole()),
    };
    let all_samples = contrast.whole().samples();
    let lines = contrast.aligned(&parts);
    let (shown, is_cut) = excerpt(&lines, MAX_LINES);
    let rows = shown.iter().map(|fold| row_of(fold, all_samples));
    let table = Grid::fields(["", "Samples", "A", "Samples", "B"], rows);

    let mut lead = Vec::new();
    if what != "function" && !all_samples.contains(&0) {
        let [a, b] = [0, 1].map(|side| parts.samples()[side] * 100 / all_samples[side]);
        lead.push(format!(
            "It has {a}% of the function's samples on A, and {b}% on B."
        ));
    }
    if is_cut {
        let most = if all_samples == [0, 0] {
            "differences"
        } else {
            "samples"
        };
        lead.push(format!(
            "Of its {} lines, this is the stretch with most {most}; -o writes all the code.",
            amount(lines.len())
        ));
    }
    let mut notes = Vec::new();
    if shown.iter().any(|fold| !fold[0].is_alike) {
        notes.push(
            "−: only on A. +: only on B. ≠: they differ in more than registers and addresses"
                .to_owned(),
        );
    }
    if all_samples != [0, 0] {
        notes.push(format!(
            "Shares are of the function's {} samples on A and {} on B. A sample often falls just \
             after the instruction that took the time",
            amount(all_samples[0]),
            amount(all_samples[1])
        ));
    }
    Section::new(format!("The {what}, side by side"), lead.join(" "), table).with_notes(notes)
}

/// The whole code of one side, under a heading.
pub fn listing(heading: &str, contrast: &Contrast, side: usize) -> String {
    let listing = &contrast.listings[side];
    let hottest = contrast.hottest_loop();
    let in_loop = hottest.as_ref().map_or(&[][..], |parts| &parts.0[side]);
    let heading = format!("{}: {heading}, as {}", LETTERS[side], listing.symbol);
    let mut text = format!(
        "; {}\n; Offset, samples, * in the loop that the report shows, and instruction\n",
        heading.escape_debug()
    );
    for one in &listing.instructions {
        let is_in_loop = in_loop
            .binary_search_by_key(&one.offset, |it| it.offset)
            .is_ok();
        let mark = if is_in_loop { '*' } else { ' ' };
        let samples = Some(one.samples).filter(|samples| *samples > 0);
        let samples = samples.map(|it| it.to_string()).unwrap_or_default();
        let label = one.label.map(|it| format!("L{it}:")).unwrap_or_default();
        let (offset, instruction) = (one.offset, one.text());
        writeln!(
            text,
            "{offset:6x} {samples:>5} {mark} {label:<6} {instruction}"
        )
        .expect("a string takes any text");
    }
    text
}
