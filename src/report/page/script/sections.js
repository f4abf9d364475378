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

/** More sentences than this go under the chart, which they would push off a phone's first screen. */
const MAX_ABOVE_CHART = 3;

/**
 * The points of the runtimes that are shown, for a chart.
 * @param {View} view
 * @param {Point[]} points
 */
function dataOf(view, points) {
  return points.filter(filterOf(view)).flatMap((point) => {
    const { text, detail = "", caveats = [] } = point.figure;
    return datum(point, point.mark, { label: point.label, tip: [`${text} ${detail}`, ...point.facts], caveats });
  });
}

/**
 * @param {View} view
 * @param {Versions} versions
 * @param {Pick<Chart, "findings" | "footnotes">} passage
 * @param {Element | false} below
 */
function mainChart(view, versions, passage, below) {
  const lead = aboutView(view, "means").join(" ");
  return figure({ title: view.title, lead, versions, level: versions.level, data: dataOf(view, versions.all), ...passage }, below);
}

/** @param {View} view */
function bestChart(view) {
  const { best, versions } = view;
  if (!best || !versions) return null;
  return figure({
    title: `${view.title}, on the best build`,
    lead: aboutView({ ...view, lead: versions.meaning }, "means").join(" "),
    versions: { ...versions, ticks: best.ticks, caption: best.caption },
    level: versions.level,
    data: dataOf(view, best.all),
    findings: [],
    footnotes: new Footnotes(),
  });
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
  const sentences = noteList(view.answer.filter(isShown), footnotes, "answer");
  const isLong = view.versions !== null && view.answer.length > MAX_ABOVE_CHART;
  const findings = [leaders, ...(sentences ? sentences.children : [])].flatMap((sentence) => sentence?.textContent ?? []);
  return html(
    "section",
    { id: "answer" },
    heading(view.title, "answer"),
    view.versions && html("p", { class: "aside meaning" }, view.versions.meaning),
    leaders,
    !isLong && sentences,
    runtimeControls(view),
    view.versions ? mainChart(view, view.versions, { findings, footnotes }, isLong && sentences) : html("p", { class: "aside" }, `${view.lead} ${view.machine}`),
    !view.versions && footnotes.list(),
    noteList(view.notes.filter(isShown), footnotes, "footnotes"),
  );
}

/**
 * The view as a copy of a section's table names it, which may hold other measures or hosts too.
 * @param {View} view
 * @param {Section} section
 * @returns {View}
 */
function viewOfTable(view, { tool, notes }) {
  if (tool === "measures") return { ...view, title: view.suite, measure: "", lead: `Feature set: ${view.features}.` };
  return tool === "hosts" ? { ...view, machine: notes.map((note) => note.text).join(" ") } : view;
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
    section.tool === "best" && bestChart(view),
    tableOf(viewOfTable(view, section), section),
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
