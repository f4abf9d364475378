//! What `compare` prints for two builds of one module.

use super::{
    block::Block,
    comparison::{failures, side},
    measures,
    table::Table,
    words::{self, CAVEAT_MARK},
};
use crate::{
    analysis::{comparison::Comparison, stats::Verdict},
    model::record::EngineIdentity,
};

/// The two builds on one runtime, in one measure.
pub struct OnRuntime<'a> {
    pub engine: &'a EngineIdentity,
    /// The version that the runtime stands in for, if it is a stand-in.
    pub stands_for: Option<&'a str>,
    pub comparison: &'a Comparison,
}

impl OnRuntime<'_> {
    fn name(&self) -> String {
        let EngineIdentity {
            runtime,
            mode,
            version,
            ..
        } = self.engine;
        format!("{} {version}", words::engine(runtime, mode))
    }

    /// What became of the new build, as in `is slower in time`.
    fn outcome(&self) -> String {
        let outcome = match self.comparison.change().verdict {
            Some(Verdict::Same) => "is the same".to_owned(),
            Some(Verdict::Inconclusive) => "shows no clear difference".to_owned(),
            Some(verdict) => format!("is {verdict}"),
            None => "has no verdict".to_owned(),
        };
        format!("{outcome} in {}", measures::name(self.comparison.measure))
    }

    fn cells(&self) -> [String; 6] {
        let comparison = self.comparison;
        let [old, new] =
            [0, 1].map(|index| side(comparison.measure, &comparison.details[0], index));
        let mark = if comparison.caveats.is_empty() {
            ""
        } else {
            CAVEAT_MARK
        };
        let change = comparison.change();
        [
            self.name(),
            comparison.measure.to_string(),
            old,
            new,
            words::change(change) + mark,
            words::verdict(change.verdict).to_owned(),
        ]
    }

    fn notes(&self, files: [&str; 2]) -> Vec<String> {
        let name = self.name();
        let failures = failures(files, self.comparison).into_iter();
        let mut notes = Vec::from_iter(failures.map(|note| format!("{name}, {note}")));
        let caveats = self.comparison.caveats.iter();
        notes.extend(caveats.map(|caveat| format!("{CAVEAT_MARK} {name}: {caveat}")));
        notes.extend(
            self.stands_for
                .map(|wanted| format!("{name} stands in for {wanted}")),
        );
        notes
    }
}

/// One sentence, in which runtimes with the same outcome are named together.
fn title([old, new]: [&str; 2], all: &[OnRuntime]) -> String {
    let mut outcomes: Vec<(String, Vec<String>)> = Vec::new();
    for one in all {
        let outcome = one.outcome();
        match outcomes.iter_mut().find(|(known, _)| *known == outcome) {
            Some((_, names)) => names.push(one.name()),
            None => outcomes.push((outcome, vec![one.name()])),
        }
    }
    let clause =
        |(outcome, names): &(String, Vec<String>)| format!("{outcome} on {}", words::and(names));
    format!(
        "Against {old}, {new} {}.",
        Vec::from_iter(outcomes.iter().map(clause)).join("; it ")
    )
}

pub fn blocks(files: [&str; 2], all: &[OnRuntime]) -> Vec<Block> {
    let mut table = Table::new("runtime, measure, old, new, change (95%), verdict");
    let mut notes = Vec::new();
    for one in all {
        table.push(one.cells());
        for note in one.notes(files) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
    }
    let is_unclear =
        |one: &OnRuntime| one.comparison.change().verdict == Some(Verdict::Inconclusive);
    notes.extend(
        all.iter()
            .any(is_unclear)
            .then(|| words::INCONCLUSIVE.to_owned()),
    );
    vec![
        Block::Text(title(files, all)),
        Block::Table(table),
        Block::List(notes),
    ]
}
