//! What `profile` prints.

use serde_json::json;

use super::{
    document::{Cell, Grid, Row, Section},
    table::Table,
    words,
};
use crate::analysis::{
    profile::{FunctionTime, OUTSIDE, Profile},
    stats::Verdict,
};

const WHOLE: &str = "(all)";

pub struct NamedProfile<'a> {
    pub benchmark: &'a str,
    pub sides: Vec<&'a str>,
    pub profile: &'a Profile,
    /// Whether the times are of a whole process, and not of one call at steady state.
    pub is_one_shot: bool,
}

fn name(row: &FunctionTime) -> &str {
    row.function.as_deref().unwrap_or(WHOLE)
}

fn share(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

impl NamedProfile<'_> {
    fn all_rows(&self) -> impl Iterator<Item = &FunctionTime> {
        self.profile.functions.iter().chain([&self.profile.whole])
    }

    fn title(&self) -> String {
        let Self {
            benchmark, profile, ..
        } = self;
        let [a, b] = self.sides[..] else {
            let hottest = &profile.functions[0];
            return format!(
                "On {}, {benchmark} spends most time in {}: {}.",
                self.sides[0],
                name(hottest),
                share(hottest.shares[0])
            );
        };
        let outcome = match profile.biggest_change() {
            Some(row) if row.absent_side().is_some() && name(row) != OUTSIDE => format!(
                "the biggest change is in {}, which only {} runs as a function of its own",
                name(row),
                if row.ns[0] > row.ns[1] { "A" } else { "B" }
            ),
            Some(row) => format!(
                "the biggest change is in {}: {}, from {} to {}",
                name(row),
                words::change(row.change),
                words::time(row.ns[0]),
                words::time(row.ns[1])
            ),
            None => format!(
                "no single function has clearly changed; all of them together: {}",
                words::change(profile.whole.change)
            ),
        };
        format!("In {benchmark}, from A, {a}, to B, {b}, {outcome}.")
    }

    pub fn grid(&self) -> Option<Grid> {
        let has_two = self.sides.len() == 2;
        let titles: &[&str] = if has_two {
            &[
                "Function",
                "A",
                "Share of A",
                "B",
                "Share of B",
                "Change (95%)",
            ]
        } else {
            &["Function", "Time", "Share"]
        };
        let row = |function: &FunctionTime| {
            let mut cells = vec![Cell::from(name(function))];
            for (ns, part) in function.ns.iter().zip(&function.shares) {
                let time = if *ns > 0.0 {
                    Cell::time(*ns)
                } else {
                    Cell::absent("not seen")
                };
                cells.extend([time, share(*part).into()]);
            }
            cells.extend(has_two.then(|| Cell::verdict(function.change)));
            Row::new("", cells)
        };
        Grid::fields(titles.iter().copied(), self.all_rows().map(row))
    }

    pub fn notes(&self) -> Vec<String> {
        let span = if self.is_one_shot {
            "the whole process"
        } else {
            "one call at steady state"
        };
        let mut notes = vec![
            format!("Each time is that of a function's own code in {span}, without the kernel's"),
            "A function that the runtime has inlined counts as part of its caller".to_owned(),
        ];
        if self.all_rows().any(|row| name(row) == OUTSIDE) {
            notes.push(format!(
                "{OUTSIDE} is the runtime's own code, such as its WASI, memory.copy and compiling"
            ));
        }
        if self
            .all_rows()
            .any(|row| row.change.verdict == Some(Verdict::Inconclusive))
        {
            notes.push(
                "inconclusive: the change may or may not reach 2%; more --rounds would tell"
                    .to_owned(),
            );
        }
        notes
    }

    pub fn section(&self) -> Section {
        Section::new("", self.title(), self.grid()).with_notes(self.notes())
    }

    /// A row for each function, and a last one, with no function, for all of them.
    pub fn rows(&self) -> Table {
        let flat = |row: &FunctionTime| {
            json!({
                "benchmark": self.benchmark,
                "function": row.function,
                "a": self.sides[0],
                "b": self.sides.get(1),
                "a_ns": row.ns[0],
                "b_ns": row.ns.get(1),
                "a_share": row.shares[0],
                "b_share": row.shares.get(1),
                "ratio": row.change.ratio,
                "low": row.change.low,
                "high": row.change.high,
                "verdict": row.change.verdict,
            })
        };
        Table::of_all_fields(self.all_rows().map(flat).collect())
    }
}
