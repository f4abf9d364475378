// The sections in which the reader asks a question: two versions compared, and one benchmark's history.
import { datum, figure } from "./charts.js";
import { button, chooser, html, svg } from "./dom.js";
import { choices, choose, filterOf, page } from "./state.js";
import { Footnotes, narrowed, table } from "./tables.js";

/** A pair's logarithms come as whole numbers of these parts of 1. */
const PARTS = 1e4;
const BAR_WIDTH = 240;
const ACROSS_RUNS = "taken across runs, as no run had both versions";
const ROUTES = {
  together: "Both ran in one run, and are compared round by round.",
  chained: "This is taken across runs: it multiplies the changes from version to version, each from a run that had both.",
  apart: "This is taken across runs, as no run had both. To be sure of it, use wasmdig compare.",
};

/** @param {Version} version */
const nameOf = (version) => `${version.engine} ${version.version}`;
/** @param {Version} version */
const keyOf = (version) => `${version.engine}@${version.version.replace("*", "")}`;
/** @param {number[]} indexes */
const caveatsAt = (indexes) => indexes.map((index) => page.caveats[index]);

/**
 * @param {string[]} titles
 * @param {Cell[][]} rows
 * @returns {Grid}
 */
function gridOf(titles, rows) {
  return {
    across: false,
    columns: titles.map((text) => ({ engine: "", title: { text } })),
    rows: rows.map((cells) => ({ engine: "", cells })),
  };
}

/** @param {number} log */
function percent(log) {
  const change = 100 * Math.expm1(log / PARTS);
  return `${change < 0 ? "−" : "+"}${Math.abs(change).toFixed(1)}%`;
}

/**
 * A change's interval beside the line of no change. `reach` is the greatest logarithm that fits.
 * @param {{ log: number, margin: number | null, verdict: Cell }} change
 * @param {number} reach
 */
function bar({ log, margin, verdict }, reach) {
  const x = (/** @type {number} */ at) => (BAR_WIDTH / 2) * (1 + 0.96 * Math.max(-1, Math.min(at / reach, 1)));
  const [low, high] = [log - (margin ?? 0), log + (margin ?? 0)];
  const arrows = `${low < -reach ? `M${x(low) + 5} 5l-5 3l5 3` : ""}${high > reach ? `M${x(high) - 5} 5l5 3l-5 3` : ""}`;
  return svg(
    "svg",
    { class: `bar ${verdict.tone ?? ""}`, width: BAR_WIDTH, height: 16, "aria-hidden": "true" },
    svg("path", { class: "zero", d: `M${x(0)} -8v32` }),
    svg("path", { d: `M${x(low)} 8H${x(high)}${arrows}` }),
    svg("circle", { cx: x(log), cy: 8, r: 3.5 }),
  );
}

/**
 * @param {Value | null} value
 * @returns {Cell}
 */
function valueCell(value) {
  if (!value) return { text: "" };
  const [[number], figure, , caveats] = value;
  const [text, interval] = figure.split(/ (?=\()/);
  return { text, detail: interval, tone: number === null ? "absent" : undefined, caveats: caveatsAt(caveats) };
}

/**
 * @param {Versions} versions
 * @param {Version[]} sides
 * @param {Pair | null | undefined} pair
 * @param {boolean} isBackward
 */
function changeGrid(versions, sides, pair, isBackward) {
  const changes = versions.benchmarks.map((name, index) => {
    const log = pair?.logs[index] ?? null;
    const verdict = page.verdicts[Number(pair?.verdicts[Number(isBackward)][index])];
    const change = log === null ? null : { log: isBackward ? -log : log, margin: pair?.margins[index] ?? null, verdict };
    return { name, index, change };
  });
  const cost = (/** @type {(typeof changes)[0]} */ { change }) =>
    change ? change.log * (versions.higher_is_better ? -1 : 1) : Number.MAX_VALUE;
  const reach = Math.max(0.05 * PARTS, ...changes.map(({ change }) => 1.25 * Math.abs(change?.log ?? 0)));
  const rows = changes.sort((a, b) => cost(a) - cost(b)).map(({ name, index, change }) => {
    const values = sides.map((side) => valueCell(side.values[index]));
    if (!change) return [name, { text: "" }, { text: "" }, ...values];
    const { log, margin, verdict } = change;
    const interval = margin === null ? "" : `(${percent(log - margin)} to ${percent(log + margin)})`;
    // The sentence above the table says so if all of the change is taken across runs.
    const isAcross = pair?.across_runs.includes(index) && pair.across_runs.length < pair.logs.filter((one) => one !== null).length;
    const cell = {
      text: `${percent(log)} ${verdict.text}`,
      detail: 2 * (margin ?? 0) > PARTS * Math.log(1000) ? "(very wide)" : interval,
      tone: verdict.tone,
      caveats: [...(isAcross ? [ACROSS_RUNS] : []), ...values.flatMap((value) => value.caveats ?? [])],
    };
    return [name, cell, { text: "", picture: bar(change, reach) }, ...values];
  });
  return gridOf(["Benchmark", "Change from A to B", "", `A: ${nameOf(sides[0])}`, `B: ${nameOf(sides[1])}`], rows);
}

/**
 * The two versions that the address names. Otherwise they are the ends of the best runtime that has
 * several, or the two best.
 * @param {Version[]} shown
 */
function chosenSides(shown) {
  const [a, b] = ["a", "b"].map((side) => shown.find((version) => keyOf(version) === choices().get(side)));
  const line = shown.map((one) => shown.filter((other) => other.engine === one.engine)).find((line) => line.length > 1);
  return [a ?? line?.[0] ?? shown[1], b ?? line?.at(-1) ?? shown[0]];
}

/**
 * @param {View} view
 * @param {Versions} versions
 * @param {string} at
 */
export function compareTool(view, versions, at) {
  const shown = versions.all.filter(filterOf(view));
  if (shown.length < 2) return [];
  const sides = chosenSides(shown);
  const [a, b] = sides.map(keyOf);
  /** @type {[string, string][]} */
  const options = shown.map((version) => [keyOf(version), nameOf(version)]);
  const controls = html(
    "div",
    { class: "controls" },
    chooser({ id: "a", label: "A", value: a, options }, (a) => choose({ a, b, at })),
    chooser({ id: "b", label: "B", value: b, options }, (b) => choose({ a, b, at })),
    button("Swap", () => choose({ a: b, b: a, at }), { id: "swap" }),
  );
  if (a === b) return [controls, html("p", {}, "Choose two different versions.")];
  const [from, to] = sides.map((side) => versions.all.indexOf(side));
  const pair = versions.pairs[`${Math.min(from, to)}-${Math.max(from, to)}`];
  const footnotes = new Footnotes();
  const finding = html("p", { class: "finding" });
  if (pair) {
    const { text, detail, tone } = pair.overall[Number(from > to)];
    const mark = footnotes.mark(caveatsAt(pair.caveats));
    finding.append(html("b", { class: tone }, text), ` ${detail ?? ""}`, mark, ` on ${pair.coverage} benchmarks. ${ROUTES[pair.route]}`);
  } else if (pair === null) {
    finding.append("These two completed no benchmark in common.");
  } else {
    const names = sides.map((side) => {
      const [runtime, ...mode] = side.engine.split(":");
      return [`${runtime}@${side.version.split(/[* ]/)[0]}`, ...mode].join(":");
    });
    const command = html("code", {}, `wasmdig report -r ${names.join(",")} -o pair.html`);
    finding.append("To stay small, this page leaves out the change between these two. ", command, " makes one that has it.");
  }
  const widened = "Each benchmark's interval is widened for how many there are. A change from a run that had both can differ from the quotient of the two figures, which may come from other runs.";
  const details = versions.benchmarks.length > 1 && [
    table(changeGrid(versions, sides, pair, from > to), "Each benchmark's change"),
    html("p", { class: "aside" }, widened),
  ];
  return [controls, finding, footnotes.list(), ...(details || [])];
}

/**
 * @param {View} view
 * @param {Versions} versions
 * @param {string} at
 */
export function historyTool(view, versions, at) {
  const index = Math.max(0, versions.benchmarks.findIndex((name) => name.text === choices().get("benchmark")));
  const { text: name, tip: description, caveats: aside = [] } = versions.benchmarks[index];
  /** @type {[string, string][]} */
  const options = versions.benchmarks.map(({ text }) => [text, text]);
  const list = chooser({ id: "benchmark", label: "Benchmark", value: name, options }, (benchmark) => choose({ benchmark, at }));
  const shown = versions.all.filter(filterOf(view));
  const data = shown.flatMap((version) => {
    const value = version.values[index];
    if (!value) return [];
    const [mark, whole, time] = value;
    const { text, caveats = [] } = valueCell(value);
    const label = caveats.length > 0 ? `${text}†` : text;
    return datum(version, mark, { label, tip: [time ? `${time} = ${whole}` : whole], caveats });
  });
  const native = versions.native?.[index]?.[0][0];
  const level = versions.native ? versions.level && native && { ...versions.level, value: native } : versions.level;
  const rows = shown.map((version) => [
    { text: version.engine, detail: version.version },
    valueCell(version.values[index]),
    { text: version.values[index]?.[2] ?? "" },
  ]);
  const grid = narrowed(gridOf(["Runtime", name, "Time"], rows), () => true);
  return [
    html("div", { class: "controls" }, list),
    (description || aside.length > 0) && html("p", {}, [description, ...aside.map((note) => `It is ${note}.`)].filter(Boolean).join(". ")),
    figure({ title: `${view.title}, ${name}`, lead: versions.meaning, versions, level: level || null, data, footnotes: new Footnotes() }),
    html("details", { id: "history-table" }, html("summary", {}, "As a table"), table(grid, name)),
  ];
}
