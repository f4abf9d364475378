//! The one report of a series, which `run`, `backfill` and `report` all print: the sections that it
//! gets, and their order.

pub mod benchmarks;
pub mod builds;
mod changes;
mod details;
mod failures;
pub mod flat;
mod notes;
mod opening;
pub mod outline;
pub mod overview;
mod provenance;
pub mod repeats;
pub mod subject;
mod versions;

use self::outline::{Medium, Outline};
use super::{
    document::{Section, Tool, View},
    words,
};

fn lead(outline: &Outline) -> String {
    let is_partial = outline
        .measured()
        .any(|one| one.figure.coverage.is_partial());
    let mean = match outline.series.counted().len() {
        0 | 1 => String::new(),
        count if is_partial => {
            format!(" Each figure is a geometric mean of up to {count} benchmarks.")
        }
        count => format!(" Each figure is a geometric mean of all {count} benchmarks."),
    };
    let (meaning, build) = (outline.meaning(), outline.build());
    format!("{meaning}{mean} Brackets hold 95% intervals.{build}")
}

fn page_sections(outline: &Outline) -> Vec<Section> {
    let tool = |tool, id: &str, title: &str, lead: &str| Section {
        id: id.to_owned(),
        tool: Some(tool),
        ..Section::new(title, lead, None)
    };
    let measured = outline.measured().count();
    let mut sections = vec![
        opening::ranking_table(outline),
        changes::spans_and_steps(outline),
        changes::years(outline, Medium::Page),
    ];
    if measured > 1 {
        let lead = "Each benchmark's change from A to B, the greatest gain first.";
        sections.push(tool(Tool::Compare, "compare", "Compare two versions", lead));
    }
    if outline.series.benchmarks.len() > 1 {
        sections.push(benchmarks::table(outline));
        let lead = "One benchmark on every version that has a figure.";
        let history = tool(Tool::History, "history", "One benchmark's history", lead);
        sections.extend((measured > 0).then_some(history));
    }
    sections.extend(details::of_benchmarks(outline));
    sections.extend(builds::sections(outline, Medium::Page));
    sections.extend([
        versions::in_full(outline),
        details::first_call(outline),
        details::support(outline),
        failures::section(outline, Medium::Page).folded(),
        provenance::section(outline),
    ]);
    sections
}

fn text_sections(outline: &Outline) -> Vec<Section> {
    let mut sections = vec![
        versions::in_brief(outline),
        changes::years(outline, Medium::Text),
    ];
    if benchmarks::are_worth_printing(outline) {
        sections.push(benchmarks::table(outline));
    }
    sections.extend(details::of_benchmarks(outline));
    sections.extend(builds::sections(outline, Medium::Text));
    sections.push(failures::section(outline, Medium::Text));
    sections
}

pub fn view(outline: &Outline, medium: Medium) -> View {
    let mut sections = match medium {
        Medium::Page => page_sections(outline),
        Medium::Text => text_sections(outline),
    };
    sections.retain(|section| !section.is_empty());
    let mut notes = notes::of(outline);
    if medium == Medium::Text {
        notes.extend(opening::notes_on_ranks(outline));
        notes.extend(notes::unclear(outline).then(|| format!("{}.", words::INCONCLUSIVE).into()));
        notes.extend(provenance::in_brief(outline));
    }
    notes.extend(provenance::warnings(outline));
    View {
        title: outline.subject.heading(),
        lead: lead(outline),
        machine: outline.subject.machine(),
        headline: opening::headline(outline),
        answer: opening::sentences(outline),
        notes,
        sections,
    }
}
