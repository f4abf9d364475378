// Builds the page for what the address says, and builds it again when that changes.
import { datum, figure } from "./charts.js";
import { runtimeControls, viewControls } from "./controls.js";
import { html, slug } from "./dom.js";
import { address, choices, chosenView, filterOf, isDark, prefersDark, remember } from "./state.js";
import { Footnotes, narrowed, noteList, table } from "./tables.js";
import { compareTool, historyTool } from "./tools.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));

/**
 * Each entrant's best and worst possible rank among those that are shown, or null if it is not.
 * @param {View} view
 */
function ranks(view) {
  const entrants = view.ranking?.entrants ?? [];
  const isShown = filterOf(view);
  return entrants.map((entrant, index) => {
    const best = 1 + entrant.behind.filter((other) => isShown(entrants[other])).length;
    const worst = entrants.filter((other) => isShown(other) && !other.behind.includes(index)).length;
    return isShown(entrant) ? { entrant, best, worst } : null;
  });
}

/**
 * @param {View} view
 * @param {Footnotes} footnotes
 */
function headline(view, footnotes) {
  const shown = ranks(view).filter((rank) => rank !== null);
  if (!view.ranking || shown.length === 0) return null;
  const leaders = shown.filter((rank) => rank.best === 1);
  const names = leaders.flatMap(({ entrant }, index) => [
    index > 0 && (index + 1 < leaders.length ? ", " : " and "),
    html("b", {}, entrant.text),
    " at ",
    html("span", {}, entrant.figure),
    footnotes.mark(entrant.caveats),
  ]);
  const isTie = leaders.length > 1;
  const opening = shown.length > 1 && `${view.ranking.opening}: ${isTie ? "a tie between " : ""}`;
  return html("p", { class: "headline" }, opening, ...names, isTie ? ", as no gap is clear." : ".");
}

/**
 * @param {View} view
 * @param {Versions} versions
 * @param {Footnotes} footnotes
 */
function mainChart(view, versions, footnotes) {
  const data = versions.all.filter(filterOf(view)).flatMap((version) => {
    const { text, detail = "", caveats = [] } = version.figure;
    return datum(version, version.mark, { label: version.label, tip: [`${text} ${detail}`, ...version.facts], caveats });
  });
  return figure({ title: view.title, lead: `${view.lead} ${view.machine}`, versions, level: versions.level, data, footnotes });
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
  const sentences = [...view.answer.filter(isShown), ...view.steps.filter(isShown).slice(0, 1)];
  return html(
    "section",
    { id: "answer" },
    heading(view.title, "answer"),
    view.versions && html("p", { class: "aside meaning" }, view.versions.meaning),
    headline(view, footnotes),
    noteList(sentences, footnotes, "answer"),
    runtimeControls(view),
    view.versions ? mainChart(view, view.versions, footnotes) : html("p", { class: "aside" }, `${view.lead} ${view.machine}`),
    !view.versions && footnotes.list(),
    noteList(view.notes.filter(isShown), footnotes, "footnotes"),
  );
}

/**
 * A section's table for the runtimes that are shown, if anything is left of it.
 * @param {View} view
 * @param {Section} section
 */
function tableOf(view, { table: whole, tool, title }) {
  if (!whole) return null;
  if (tool === "rank") {
    for (const [index, rank] of ranks(view).entries()) {
      if (rank) whole.rows[index].cells[0].text = [...new Set([rank.best, rank.worst])].join("–");
    }
  }
  const grid = narrowed(whole, filterOf(view));
  return grid.columns.length > 1 && (tool !== "rank" || grid.rows.length > 1) && table(grid, title);
}

/**
 * @param {View} view
 * @param {Section} section
 */
function sectionOf(view, section) {
  const id = slug(section.title);
  const footnotes = new Footnotes();
  const tool = section.tool === "compare" ? compareTool : section.tool === "history" && historyTool;
  const parts = [
    noteList(section.notes.filter(filterOf(view)), footnotes, "notes"),
    footnotes.list(),
    tableOf(view, section),
    ...(tool && view.versions ? tool(view, view.versions, id) : []),
  ];
  if (!parts.some(Boolean)) return [];
  const lead = noteList(section.lead ? [{ engine: "", text: section.lead }] : [], footnotes, "aside");
  const link = html("a", { "data-at": id, "aria-label": `Link to ${section.title}` }, "#");
  const element = section.folded
    ? html("details", { id, class: "section" }, html("summary", {}, html("h2", {}, section.title)), link, lead, ...parts)
    : html("section", { id }, heading(section.title, id), lead, ...parts);
  return [{ id, title: section.title, element }];
}

/** A link keeps all of the view, and changes only where it goes. */
function pointLinks() {
  for (const link of main.querySelectorAll("a")) {
    const { at = null, benchmark } = link.dataset;
    link.href = address(benchmark === undefined ? { at } : { at, benchmark });
  }
}

function build() {
  const focused = document.activeElement?.id;
  const top = scrollY;
  const view = chosenView();
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  document.title = `${view.title} · WebAssembly runtimes over time`;
  document.getElementById("choices")?.replaceChildren(...viewControls(view));
  const sections = view.sections.flatMap((section) => sectionOf(view, section));
  const links = sections.map(({ id, title }) => html("a", { "data-at": id }, title));
  const contents = html("nav", { "aria-label": "Sections", hidden: links.length < 3 }, ...links);
  main.replaceChildren(opening(view), contents, ...sections.map(({ element }) => element));
  const open = [...choices().getAll("open"), choices().get("at")];
  for (const details of main.querySelectorAll("details")) details.open = open.includes(details.id);
  pointLinks();
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  scrollTo({ top });
}

/** Builds the page and goes to the section that the address names, with the keyboard's focus. */
function arrive() {
  build();
  const section = document.getElementById(choices().get("at") ?? "");
  if (!section) return;
  section.scrollIntoView();
  section.querySelector("a")?.focus({ preventScroll: true });
}

/** @param {Event} event */
function keepFolds({ target }) {
  if (!(target instanceof HTMLDetailsElement) || !target.id) return;
  const open = [...main.querySelectorAll("details[id][open]")].map((details) => details.id);
  remember(!target.open && choices().get("at") === target.id ? { open, at: null } : { open });
}

/**
 * A link to the address that the page already has changes nothing, so no `hashchange` follows it.
 * @param {MouseEvent} event
 */
function followLinkAgain({ target }) {
  if (target instanceof HTMLAnchorElement && target.hash === location.hash) arrive();
}

let drawnWidth = main.clientWidth;
new ResizeObserver(() => {
  if (main.clientWidth !== drawnWidth) requestAnimationFrame(build);
  drawnWidth = main.clientWidth;
}).observe(main);
main.addEventListener("toggle", keepFolds, { capture: true });
main.addEventListener("click", followLinkAgain);
addEventListener("remembered", pointLinks);
addEventListener("chosen", build);
addEventListener("hashchange", arrive);
prefersDark.addEventListener("change", build);
arrive();
