// A grid as a table, with its caveats under it.
import { copyButtons } from "./copies.js";
import { html } from "./dom.js";
import { Footnotes } from "./notes.js";
import { medium } from "./state.js";

/** Paper has room for this many columns that are alike, beside the first. */
const PRINTED_COLUMNS = 4;

/**
 * On paper a cell may wrap between its words, but not at the hyphens of a date.
 * @param {string} text
 */
function wrappable(text) {
  if (!medium.isPaper) return [text];
  return text.split(/( )/).map((part) => (part === " " ? part : html("span", { class: "word" }, part)));
}

/**
 * @param {Cell} cell
 * @param {Footnotes} footnotes
 */
function cellParts(cell, footnotes) {
  if (cell.picture) return [cell.picture];
  const text = cell.benchmark
    ? [html("a", { "data-benchmark": cell.text, "data-at": "history" }, cell.text)]
    : wrappable(cell.text);
  const detail = cell.benchmark ? cell.tip : cell.detail;
  return [
    html("span", { class: cell.tone, title: cell.benchmark ? undefined : cell.tip }, ...text, footnotes.mark(cell.caveats)),
    detail && " ",
    detail && html("small", { class: cell.benchmark ? "about" : undefined }, detail),
  ];
}

/**
 * @param {Grid} grid
 * @param {(column: Grid["columns"][0], index: number) => boolean} isKept
 * @returns {Grid}
 */
function withColumns({ across, columns, rows }, isKept) {
  const kept = columns.map(isKept);
  return {
    across,
    columns: columns.filter((_, index) => kept[index]),
    rows: rows.map((row) => ({ ...row, cells: row.cells.filter((_, index) => kept[index]) })),
  };
}

/**
 * A grid without the rows and columns that are not `shown`.
 * @param {Grid} grid
 * @param {(item: { engine: string }) => boolean} shown
 * @returns {Grid}
 */
export function narrowed(grid, shown) {
  const rows = grid.rows.filter(shown);
  return withColumns({ ...grid, rows }, (column, index) => shown(column) && rows.some((row) => row.cells[index].text !== ""));
}

/**
 * Paper cannot scroll, so a wide grid is printed as several that share its first column.
 * @param {Grid} grid
 */
function partsOf(grid) {
  if (!medium.isPaper || !grid.across) return [grid];
  const alike = grid.columns.length - 1;
  const count = Math.ceil(alike / PRINTED_COLUMNS);
  const partOf = (/** @type {number} */ column) => Math.floor(((column - 1) * count) / alike);
  return Array.from({ length: count }, (_, part) => withColumns(grid, (_, column) => column === 0 || partOf(column) === part));
}

/**
 * @param {Grid} grid
 * @param {Footnotes} footnotes
 */
function tableElement(grid, footnotes) {
  const heading = grid.columns.map((column) => html("th", { scope: "col" }, ...cellParts(column.title, footnotes)));
  const body = html("tbody");
  for (const { cells } of grid.rows) {
    const [first, ...rest] = cells.map((cell) => cellParts(cell, footnotes));
    body.append(html("tr", {}, html("th", { scope: "row" }, ...first), ...rest.map((parts) => html("td", {}, ...parts))));
  }
  return html("table", { class: grid.across ? "across" : undefined }, html("thead", {}, html("tr", {}, ...heading)), body);
}

/**
 * @param {Grid} grid
 * @param {Caption} caption
 */
export function table(grid, caption) {
  const footnotes = new Footnotes();
  const parts = partsOf(grid).map((part) => tableElement(part, footnotes));
  return html(
    "div",
    { class: "table" },
    html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": caption.title }, ...parts),
    footnotes.list(),
    copyButtons(grid, caption),
  );
}
