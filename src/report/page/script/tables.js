// Tables and notes, with their caveats under them, and a table as Markdown or CSV.
import { button, html } from "./dom.js";

/** A longer list of caveats starts folded. */
const MAX_OPEN_CAVEATS = 6;

/**
 * Commands come in backticks, as a terminal shows them.
 * @param {string} text
 */
function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? html("code", {}, part) : part));
}

/** The caveats of one table or passage, numbered as they come. */
export class Footnotes {
  /** @type {string[]} */
  all = [];

  /** @param {string[] | undefined} caveats */
  text(caveats = []) {
    for (const caveat of caveats) if (!this.all.includes(caveat)) this.all.push(caveat);
    const numbers = [...new Set(caveats)].map((caveat) => this.all.indexOf(caveat) + 1);
    return numbers.length > 0 ? `†${numbers.sort((a, b) => a - b).join(",")}` : "";
  }

  /** @param {string[] | undefined} caveats */
  mark(caveats) {
    const text = this.text(caveats);
    return text && html("sup", { title: caveats?.join("\n") }, text);
  }

  lines() {
    return this.all.map((caveat, index) => `†${index + 1} ${caveat}`);
  }

  list() {
    if (this.all.length === 0) return null;
    const list = html("ul", { class: "footnotes" }, ...this.lines().map((line) => html("li", {}, ...withCode(line))));
    if (this.all.length <= MAX_OPEN_CAVEATS) return list;
    return html("details", {}, html("summary", {}, `† ${this.all.length} caveats`), list);
  }
}

/**
 * @param {Note[]} notes
 * @param {Footnotes} footnotes
 * @param {string} kind
 */
export function noteList(notes, footnotes, kind) {
  const item = (/** @type {Note} */ note) => {
    const [first, ...others] = (note.messages ?? []).map((message) => html("pre", {}, message));
    const more = others.length > 0 && html("details", {}, html("summary", {}, "Other messages"), ...others);
    return html("li", {}, ...withCode(note.text), footnotes.mark(note.caveats), first, more);
  };
  return notes.length > 0 && html("ul", { class: kind }, ...notes.map(item));
}

/**
 * @param {Cell} cell
 * @param {Footnotes} footnotes
 */
function cellParts(cell, footnotes) {
  if (cell.picture) return [cell.picture];
  const text = cell.benchmark
    ? html("a", { "data-benchmark": cell.text, "data-at": "one-benchmarks-history" }, cell.text)
    : cell.text;
  const detail = cell.benchmark ? cell.tip : cell.detail;
  return [
    html("span", { class: cell.tone, title: cell.benchmark ? undefined : cell.tip }, text, footnotes.mark(cell.caveats)),
    detail && " ",
    detail && html("small", { class: cell.benchmark ? "about" : undefined }, detail),
  ];
}

/**
 * The heading and rows of a grid as plain text, and the notes on its marks.
 * @param {Grid} grid
 */
function plainText(grid) {
  const footnotes = new Footnotes();
  const text = (/** @type {Cell} */ cell) => [cell.text, cell.detail, footnotes.text(cell.caveats)].filter(Boolean).join(" ");
  const rows = [grid.columns.map((column) => column.title), ...grid.rows.map((row) => row.cells)];
  const hasText = (/** @type {Cell} */ _, /** @type {number} */ index) => rows[0][index].text !== "";
  return { rows: rows.map((cells) => cells.filter(hasText).map(text)), notes: footnotes.lines() };
}

/** @param {Grid} grid */
function asMarkdown(grid) {
  const { rows, notes } = plainText(grid);
  const literal = (/** @type {string} */ text) =>
    text.replace(/[\\`*[\]<>|~&$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu, "\\$&").replace(/\s/g, " ");
  const [heading, ...body] = rows.map((cells) => `| ${cells.map(literal).join(" | ")} |`);
  const rule = `|${" --- |".repeat(rows[0].length)}`;
  return `${[heading, rule, ...body, "", ...notes.map((note) => `- ${literal(note)}`)].join("\n").trimEnd()}\n`;
}

/**
 * Text that a spreadsheet would run as a formula gets an apostrophe before it.
 * @param {Grid} grid
 */
function asCsv(grid) {
  const { rows, notes } = plainText(grid);
  const field = (/** @type {string} */ text) => {
    const inert = /^[\t\r]|^\s*[=+@-]/.test(text) ? `'${text}` : text;
    return /[",\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
  };
  const noteRows = notes.map((note) => rows[0].map((_, index) => (index === 0 ? note : "")));
  return [...rows, ...noteRows].map((cells) => `${cells.map(field).join(",")}\n`).join("");
}

/**
 * @param {string} form
 * @param {() => string} text
 */
function copyButton(form, text) {
  const label = `Copy as ${form}`;
  return button(label, ({ target }) => {
    // Unlike `navigator.clipboard`, this also works on a page that is served over plain HTTP.
    const give = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text());
      event.preventDefault();
    };
    document.addEventListener("copy", give);
    target.textContent = document.execCommand("copy") ? "Copied" : "The browser refused";
    document.removeEventListener("copy", give);
    setTimeout(() => target.replaceChildren(label), 1500);
  });
}

/**
 * A grid without the rows and columns that are not `shown`.
 * @param {Grid} grid
 * @param {(item: { engine: string }) => boolean} shown
 * @returns {Grid}
 */
export function narrowed(grid, shown) {
  const rows = grid.rows.filter(shown);
  const isKept = grid.columns.map((column, index) => shown(column) && rows.some((row) => row.cells[index].text !== ""));
  return {
    across: grid.across,
    columns: grid.columns.filter((_, index) => isKept[index]),
    rows: rows.map((row) => ({ ...row, cells: row.cells.filter((_, index) => isKept[index]) })),
  };
}

/**
 * @param {Grid} grid
 * @param {string} title
 */
export function table(grid, title) {
  const footnotes = new Footnotes();
  const heading = grid.columns.map((column) => html("th", { scope: "col" }, ...cellParts(column.title, footnotes)));
  const rows = grid.rows.map(({ cells }) => {
    const [first, ...rest] = cells.map((cell) => cellParts(cell, footnotes));
    return html("tr", {}, html("th", { scope: "row" }, ...first), ...rest.map((parts) => html("td", {}, ...parts)));
  });
  const body = html("tbody");
  for (const row of rows) body.append(row);
  const whole = html("table", { class: grid.across ? "across" : undefined }, html("thead", {}, html("tr", {}, ...heading)), body);
  return html(
    "div",
    { class: "table" },
    html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": title }, whole),
    footnotes.list(),
    html("p", { class: "actions" }, copyButton("Markdown", () => asMarkdown(grid)), copyButton("CSV", () => asCsv(grid))),
  );
}
