// A view's contents: its answer with the main chart, and then its sections.
import { datum, figure } from "./charts.js";
import { runtimeControls } from "./controls.js";
import { aboutView } from "./copies.js";
import { html } from "./dom.js";
import { Footnotes, noteList } from "./notes.js";
import { headline, reranked } from "./ranking.js";
import { filterOf } from "./state.js";
import { narrowed, table } from "./tables.js";
import { compareTool, historyTool } from "./tools.js";

/**
 * @param {View} view
 * @param {Versions} versions
 * @param {Pick<Chart, "findings" | "footnotes">} passage
 */
function mainChart(view, versions, passage) {
  const data = versions.all.filter(filterOf(view)).flatMap((version) => {
    const { text, detail = "", caveats = [] } = version.figure;
    return datum(version, version.mark, { label: version.label, tip: [`${text} ${detail}`, ...version.facts], caveats });
  });
  return figure({ title: view.title, lead: aboutView(view, "means").join(" "), versions, level: versions.level, data, ...passage });
}

/**
 * @param {string} title
 * @param {string} at
 */
function heading(title, at) {
  return html("h2", {}, html("a", { "data-at": at }, title));
}

/** @param {View} view */
function opening(view) {
  const isShown = filterOf(view);
  const footnotes = new Footnotes();
  const leaders = headline(view, footnotes);
  const sentences = noteList([...view.answer.filter(isShown), ...view.steps.filter(isShown).slice(0, 1)], footnotes, "answer");
  const findings = [leaders, ...(sentences ? sentences.children : [])].flatMap((sentence) => sentence?.textContent ?? []);
  return html(
    "section",
    { id: "answer" },
    heading(view.title, "answer"),
    view.versions && html("p", { class: "aside meaning" }, view.versions.meaning),
    leaders,
    sentences,
    runtimeControls(view),
    view.versions ? mainChart(view, view.versions, { findings, footnotes }) : html("p", { class: "aside" }, `${view.lead} ${view.machine}`),
    !view.versions && footnotes.list(),
    noteList(view.notes.filter(isShown), footnotes, "footnotes"),
  );
}

/**
 * A section's table for the runtimes that are shown, if anything is left of it.
 * @param {View} view
 * @param {Section} section
 */
function tableOf(view, { table: whole, tool, title, lead }) {
  if (!whole) return null;
  const grid = narrowed(tool === "rank" ? reranked(view, whole) : whole, filterOf(view));
  if (grid.columns.length < 2 || (tool === "rank" && grid.rows.length < 2)) return null;
  const isByBenchmark = grid.rows.some((row) => row.cells.some((cell) => cell.benchmark));
  return table(grid, { view, title, about: [...aboutView(view, isByBenchmark ? "benchmarks" : "means"), lead] });
}

/**
 * @param {View} view
 * @param {Section} section
 */
function sectionOf(view, section) {
  const { id, title } = section;
  const footnotes = new Footnotes();
  const tool = section.tool === "compare" ? compareTool : section.tool === "history" && historyTool;
  const parts = [
    noteList(section.notes.filter(filterOf(view)), footnotes, "notes"),
    footnotes.list(),
    tableOf(view, section),
    ...(tool && view.versions ? tool(view, view.versions, section) : []),
  ];
  if (!parts.some(Boolean)) return [];
  const lead = noteList(section.lead ? [{ engine: "", text: section.lead }] : [], footnotes, "aside");
  const link = html("a", { "data-at": id, "aria-label": `Link to ${title}` }, "#");
  const element = section.folded
    ? html("details", { id, class: "section" }, html("summary", {}, html("h2", {}, title)), link, lead, ...parts)
    : html("section", { id }, heading(title, id), lead, ...parts);
  return [{ id, title, element }];
}

/** @param {View} view */
export function contentsOf(view) {
  const sections = view.sections.flatMap((section) => sectionOf(view, section));
  const links = sections.map(({ id, title }) => html("a", { "data-at": id }, title));
  const list = html("nav", { "aria-label": "Sections", hidden: links.length < 3 }, ...links);
  return [opening(view), list, ...sections.map(({ element }) => element)];
}
