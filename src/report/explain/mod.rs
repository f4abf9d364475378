//! What `explain` prints.

pub mod code;

use serde_json::json;

use super::{
    comparison::{self, LETTERS},
    document::{Cell, Grid, Row, Section},
    profile::NamedProfile,
    table::Table,
    words,
};
use crate::{
    analysis::{
        code::{Likeness, counts::Kind},
        comparison::Comparison,
        explanation::{Choice, Explanation},
        profile::{FunctionTime, OUTSIDE, Profile},
    },
    model::{names::some_of, record::Host},
};

pub struct NamedExplanation<'a> {
    pub names: &'a [String; 2],
    pub comparison: &'a Comparison,
    pub explanation: &'a Explanation,
}

fn from_to(row: &FunctionTime) -> String {
    let [a, b] = [0, 1].map(|side| match row.ns[side] {
        0.0 => "too little to sample".to_owned(),
        ns => words::time(ns),
    });
    format!("from {a} to {b}")
}

impl NamedExplanation<'_> {
    fn function(&self) -> Option<&str> {
        Some(&self.explanation.function.as_ref()?.0)
    }

    fn time_of_function(&self) -> Option<&FunctionTime> {
        let mut rows = self.explanation.profile.as_ref().ok()?.functions.iter();
        rows.find(|row| row.function.as_deref() == self.function())
    }

    fn on_benchmark(&self) -> Option<String> {
        let detail = &self.explanation.detail;
        let (name, change) = (&detail.benchmark, words::change(detail.change));
        (self.comparison.details.len() > 1).then(|| match detail.change.is_clear() {
            true => format!("The benchmark {name} shows it best: {change}."),
            false => format!("The benchmark {name} moved most, but not clearly: {change}."),
        })
    }

    /// What changed more than the function that is shown.
    fn on_bigger_change(&self, profile: &Profile) -> Option<String> {
        let row = profile.biggest_change()?;
        let name = row.function.as_deref()?;
        let shown_ns = self.time_of_function().map(|it| it.difference_ns().abs());
        let is_inlined = row.absent_side().is_some();
        if !is_inlined && shown_ns >= Some(row.difference_ns().abs()) {
            return None;
        }
        Some(match row.absent_side() {
            _ if name == OUTSIDE && self.explanation.is_one_shot => format!(
                "The biggest change is outside the guest, where the runtime starts, compiles and \
                 writes out its code for this profile: {}.",
                from_to(row)
            ),
            _ if name == OUTSIDE => format!(
                "The biggest change is outside the guest, in the runtime's own code: {}.",
                from_to(row)
            ),
            Some(side) => {
                let has_caller = matches!(self.explanation.function, Some((_, Choice::Caller)));
                format!(
                    "The biggest change is in {name}, where {} spends {} and {} next to nothing{}.",
                    LETTERS[1 - side],
                    words::time(row.ns[1 - side]),
                    LETTERS[side],
                    if has_caller {
                        ", as if it had inlined it"
                    } else {
                        ""
                    }
                )
            }
            None => format!("The biggest change is in {name}: {}.", from_to(row)),
        })
    }

    fn on_function(&self, profile: &Profile) -> String {
        let Some((name, choice)) = &self.explanation.function else {
            return "No function of the guest took time on both sides; --function shows any."
                .to_owned();
        };
        let Some(row) = self.time_of_function() else {
            return format!("{name} is not among the hottest functions.");
        };
        let opening = match choice {
            Choice::Named => format!("{name} goes"),
            Choice::ChangedMost => format!("The function that changed most is {name}. It goes"),
            Choice::MovedMost => {
                format!("The function that moved most, though not beyond doubt, is {name}. It goes")
            }
            Choice::Caller => format!("Its hottest caller is {name}, which goes"),
            Choice::Hottest if !self.explanation.detail.change.is_clear() => {
                format!("The hottest function is {name}, which goes")
            }
            Choice::Hottest => {
                format!("No function stands out as the cause. The hottest is {name}, which goes")
            }
        };
        let whole = match self.explanation.is_one_shot {
            true => "process",
            false => "call",
        };
        let (own, all) = (from_to(row), from_to(&profile.whole));
        format!("{opening} {own}, as the whole {whole} goes {all} of sampled processor time.")
    }

    /// Which functions the two modules spell differently: the one shown, and then the hottest.
    fn on_modules(&self) -> Option<String> {
        let mut changed = Vec::from_iter(self.explanation.changed_in_wasm.as_ref()?);
        let hot = self.explanation.profile.iter().flat_map(|it| &it.functions);
        let hot = hot.flat_map(|row| row.function.as_deref());
        let first: Vec<&str> = self.function().into_iter().chain(hot).collect();
        changed.sort_by_key(|name| first.iter().position(|it| it == name).unwrap_or(usize::MAX));
        Some(match changed.is_empty() {
            true => "The functions that both modules have are the same in Wasm.".to_owned(),
            false => format!(
                "The modules differ in the Wasm code of {}.",
                some_of(&changed, 4)
            ),
        })
    }

    /// Where the change is, and what differs there.
    fn findings(&self) -> Vec<String> {
        let Explanation { profile, code, .. } = self.explanation;
        let mut findings = Vec::from_iter(self.on_benchmark());
        match profile {
            Ok(profile) => {
                findings.extend(self.on_bigger_change(profile));
                findings.push(self.on_function(profile));
            }
            Err(reason) => findings.push(format!("There are no samples: {reason}.")),
        }
        match (self.function(), code) {
            (Some(name), Ok(contrast)) => {
                findings.extend(code::sentences(name, contrast));
                let has_changed = self
                    .time_of_function()
                    .is_some_and(|it| it.change.is_clear());
                findings.extend((has_changed && contrast.likeness() == Likeness::Identical).then(|| {
                    "So its instructions do not account for its time: see how often it is called, \
                     and with what data."
                        .to_owned()
                }));
            }
            (Some(name), Err(sides)) => {
                let sides: Vec<&str> = sides.iter().map(|side| LETTERS[*side]).collect();
                findings.push(format!(
                    "{} gave no code for {name}. There may be none for a function that was inlined, \
                     never called or not in the module, or from a release that does not compile ahead.",
                    words::and(&sides)
                ));
            }
            (None, _) => {}
        }
        findings.extend(self.on_modules());
        findings
    }

    /// `asides` come directly after the opening sentences.
    pub fn sections(&self, asides: Vec<Section>) -> Vec<Section> {
        let Explanation { profile, code, .. } = self.explanation;
        let mut measured = comparison::section(self.names, self.comparison);
        let headline = Section::text(std::mem::take(&mut measured.lead));
        measured.title = "The change".to_owned();
        let mut sections = vec![headline.with_notes(self.findings())];
        sections.extend(asides);
        sections.push(measured);
        if let Ok(profile) = profile {
            let named = NamedProfile {
                benchmark: &self.explanation.detail.benchmark,
                sides: LETTERS.into(),
                profile,
                is_one_shot: self.explanation.is_one_shot,
            };
            let title = format!("The functions of {}", named.benchmark);
            sections.push(Section::new(title, "", named.grid()).with_notes(named.notes()));
        }
        if let (Some(name), Ok(contrast)) = (self.function(), code) {
            sections.extend([code::counts(name, contrast), code::side_by_side(contrast)]);
        }
        sections
    }

    pub fn row(&self, run_id: &str) -> Table {
        let detail = &self.explanation.detail;
        let contrast = self.explanation.code.as_ref().ok();
        let time = self.time_of_function();
        let mut row = json!({
            "a": self.names[0],
            "b": self.names[1],
            "benchmark": detail.benchmark,
            "ratio": detail.change.ratio,
            "low": detail.change.low,
            "high": detail.change.high,
            "verdict": detail.change.verdict,
            "function": self.function(),
            "a_function_ns": time.map(|row| row.ns[0]),
            "b_function_ns": time.map(|row| row.ns[1]),
            "code": contrast.map(|it| <&str>::from(it.likeness())),
        });
        let whole = contrast.map(|it| it.whole());
        let hottest = contrast.and_then(|it| it.hottest_loop());
        for (prefix, parts) in [("", whole), ("loop_", hottest)] {
            for kind in Kind::ALL {
                for (side, letter) in ["a", "b"].into_iter().enumerate() {
                    let count = parts.as_ref().map(|parts| parts.count(kind)[side]);
                    row[format!("{letter}_{prefix}{}", <&str>::from(kind))] = json!(count);
                }
            }
        }
        row["run_id"] = json!(run_id);
        Table::of_all_fields(vec![row])
    }

    /// The machine and the versions, for a reader who has neither.
    pub fn setting(&self, host: &Host, kernel: Option<&str>) -> Section {
        let kernel = kernel
            .map(|it| format!(", kernel {it}"))
            .unwrap_or_default();
        let lead = format!(
            "Measured by wasmdig {} on {}, with {} and {} GiB ({}{kernel}).",
            env!("CARGO_PKG_VERSION"),
            host.cpu,
            words::count(host.cores as usize, "core"),
            host.memory_gib,
            host.platform
        );
        let row = |side: usize| {
            let (engine, _) = &self.comparison.sides[side];
            let cells = [
                LETTERS[side].into(),
                engine.label().into(),
                Cell::optional(engine.variant()),
                Cell::optional(engine.released),
                Cell::from(&engine.source),
                Cell::optional(engine.sha256.as_ref()),
            ];
            Row::new("", cells)
        };
        let titles = [
            "Side", "Runtime", "Variant", "Released", "Source", "SHA-256",
        ];
        Section::new(
            "The machine and the versions",
            lead,
            Grid::fields(titles, [0, 1].map(row)),
        )
    }
}
