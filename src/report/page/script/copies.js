// A table as Markdown or CSV that can be read without the page, and the words that a copy carries.
import { button, html } from "./dom.js";
import { Footnotes } from "./notes.js";
import { hiddenIn } from "./state.js";

/**
 * Says what a view's figures are, where they come from and which are hidden.
 * @param {View} view
 * @param {"means" | "benchmarks"} figures The view's own lead speaks of means over benchmarks.
 */
export function aboutView(view, figures) {
  const hidden = hiddenIn(view);
  const ofOne = figures === "benchmarks" && view.versions && `${view.versions.meaning} Feature set: ${view.features}.`;
  return [ofOne || view.lead, view.machine, ...(hidden.length > 0 ? [`Hidden: ${hidden.join(", ")}.`] : [])];
}

/**
 * The sentences of the page's footer that explain a mark or a verdict in `texts`, and are not there yet.
 * @param {string[]} texts
 */
export function legendFor(texts) {
  const whole = texts.join("\n");
  return [...document.querySelectorAll("footer [data-explains]")]
    .filter((sentence) => new RegExp(sentence.getAttribute("data-explains") ?? "").test(whole))
    .map((sentence) => sentence.textContent ?? "")
    .filter((sentence) => !whole.includes(sentence));
}

/** @param {Cell} cell */
const wordsOf = (cell) => [cell.text, cell.detail].filter(Boolean).join(" ");

/**
 * Each column's title and cells. A column with no title holds only pictures, and is left out.
 * @param {Grid} grid
 */
function columnsOf(grid) {
  const columns = grid.columns.map(({ title }, index) => ({ title, cells: grid.rows.map((row) => row.cells[index]) }));
  return columns.filter(({ title }) => title.text !== "");
}

/**
 * @template T
 * @param {T[][]} columns
 */
const rowsOf = (columns) => columns[0].map((_, index) => columns.map((column) => column[index]));

/**
 * @param {Grid} grid
 * @param {Caption} caption
 */
function asMarkdown(grid, { view, title, about }) {
  const footnotes = new Footnotes();
  const marked = (/** @type {Cell} */ cell) => `${wordsOf(cell)} ${footnotes.text(cell.caveats)}`.trim();
  const literal = (/** @type {string} */ text) =>
    text.replace(/[\\`*[\]<>|~&$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu, "\\$&").replace(/\s/g, " ");
  const rows = rowsOf(columnsOf(grid).map(({ title, cells }) => [title, ...cells])).map((cells) => cells.map(marked));
  const [heading, ...body] = rows.map((cells) => `| ${cells.map(literal).join(" | ")} |`);
  const rule = `|${" --- |".repeat(rows[0].length)}`;
  const legend = legendFor([...rows.flat(), ...about]).join(" ");
  const notes = [...footnotes.lines(), legend].filter(Boolean);
  const paragraphs = [
    `**${literal(`${view.title}. ${title}`)}**`,
    literal(about.join(" ")),
    [heading, rule, ...body].join("\n"),
    notes.map((note) => `- ${literal(note)}`).join("\n"),
  ];
  return `${paragraphs.filter(Boolean).join("\n\n")}\n`;
}

/**
 * A table's column as columns of CSV, each with its heading first. A figure becomes its number, the
 * ends of its interval and its verdict, and all other words go into a note beside it.
 * @param {{ title: Cell, cells: Cell[] }} column
 * @returns {(string | number | undefined)[][]}
 */
function fieldsOf({ title, cells }) {
  const name = wordsOf(title);
  const units = [...new Set(cells.flatMap((cell) => (cell.number ? [cell.number.unit] : [])))];
  const hasNumbers = units.length > 0;
  const note = (/** @type {Cell} */ cell) => {
    const caveats = new Set([...(title.caveats ?? []), ...(cell.caveats ?? [])]);
    return [hasNumbers && !cell.number && wordsOf(cell), ...caveats].filter(Boolean).join("; ");
  };
  const values = cells.map((cell) => (hasNumbers ? cell.number?.value : wordsOf(cell)));
  const beside = [
    [`${name} low`, ...cells.map((cell) => cell.number?.low)],
    [`${name} high`, ...cells.map((cell) => cell.number?.high)],
    [`${name} unit`, ...cells.map((cell) => (units.length > 1 ? cell.number?.unit : ""))],
    [`${name} verdict`, ...cells.map((cell) => cell.number?.verdict)],
    [`${name} note`, ...cells.map(note)],
  ];
  const heading = units.length === 1 && units[0] !== "" ? `${name} (${units[0]})` : name;
  return [[heading, ...values], ...beside.filter(([, ...fields]) => fields.some((field) => (field ?? "") !== ""))];
}

/**
 * Text that a spreadsheet would run as a formula gets an apostrophe before it.
 * @param {string | number | undefined} field
 */
function csvField(field) {
  if (typeof field !== "string") return field ?? "";
  const inert = /^[\t\r]|^\s*[=+@-]/.test(field) ? `'${field}` : field;
  return /[",\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

/**
 * What the table is about goes into further columns, so that every line but the first is data.
 * @param {Grid} grid
 * @param {Caption} caption
 */
function asCsv(grid, { view, title, about }) {
  const columns = columnsOf(grid).flatMap(fieldsOf);
  const standIns = legendFor(columns.flat().flatMap((field) => String(field).match(/\d\*/) ?? []));
  const words = [`${title}.`, ...about, "Low and high are the ends of a 95% interval.", ...standIns].join(" ");
  const context = [
    ["Suite", ...grid.rows.map(() => view.suite)],
    ["Measure", ...grid.rows.map(() => view.measure)],
    ["Feature set", ...grid.rows.map(() => view.features)],
    ["About this table", ...grid.rows.map((_, index) => (index === 0 ? words : ""))],
  ];
  return rowsOf([...columns, ...context]).map((fields) => `${fields.map(csvField).join(",")}\n`).join("");
}

/**
 * @param {Grid} grid
 * @param {Caption} caption
 */
export function copyButtons(grid, caption) {
  const whole = { ...grid, rows: [...(caption.overall ? [{ engine: "", cells: caption.overall }] : []), ...grid.rows] };
  const status = html("span", { class: "aside", role: "status" });
  const copy = async (/** @type {string} */ form, /** @type {string} */ text) => {
    try {
      await navigator.clipboard.writeText(text);
      status.textContent = `Copied as ${form}.`;
    } catch {
      status.textContent = "The browser refused to copy. Open the page over HTTPS or as a file, and allow the clipboard.";
    }
  };
  return html(
    "p",
    { class: "actions", focusout: () => status.replaceChildren() },
    button("Copy as Markdown", () => copy("Markdown", asMarkdown(whole, caption))),
    button("Copy as CSV", () => copy("CSV", asCsv(whole, caption))),
    status,
  );
}
