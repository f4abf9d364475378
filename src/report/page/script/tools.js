// The sections in which the reader asks a question: two versions compared, and one benchmark's history.
import { datum, figure } from "./charts.js";
import { aboutView } from "./copies.js";
import { button, chooser, html, svg } from "./dom.js";
import { Footnotes } from "./notes.js";
import { choices, choose, filterOf, page } from "./state.js";
import { narrowed, table } from "./tables.js";

const BAR_WIDTH = 240;
const ACROSS_RUNS = "taken across runs, as no run had both versions";
const UNPLACED = "no verdict, as where the code lies can cause a change of this size; wasmdig compare can tell";
const NOT_PARTED = "The ranking, which allows for how many pairs it compares, does not part these two.";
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

/** @param {number} tenths */
function percent(tenths) {
  return `${tenths < 0 ? "−" : "+"}${(Math.abs(tenths) / 10).toFixed(1)}%`;
}

/**
 * A change's place on a scale on which half and double are equally far from 0.
 * @param {number} tenths
 */
const logOf = (tenths) => Math.log1p(Math.max(tenths, -999.5) / 1000);

/**
 * A change's interval beside the line of no change. `reach` is the greatest logarithm that fits.
 * @param {Change} change
 * @param {Cell} verdict
 * @param {number} reach
 */
function bar([tenths, lowest = tenths, highest = tenths], verdict, reach) {
  const x = (/** @type {number} */ at) => (BAR_WIDTH / 2) * (1 + 0.96 * Math.max(-1, Math.min(at / reach, 1)));
  const low = lowest === null ? -Infinity : logOf(lowest);
  const high = highest === null ? Infinity : logOf(highest);
  const arrows = `${low < -reach ? `M${x(low) + 5} 5l-5 3l5 3` : ""}${high > reach ? `M${x(high) - 5} 5l5 3l-5 3` : ""}`;
  return svg(
    "svg",
    { class: `bar ${verdict.tone ?? ""}`, width: BAR_WIDTH, height: 16, viewBox: `0 0 ${BAR_WIDTH} 16`, "aria-hidden": "true" },
    svg("path", { class: "zero", d: `M${x(0)} -8v32` }),
    svg("path", { d: `M${x(low)} 8H${x(high)}${arrows}` }),
    svg("circle", { cx: x(logOf(tenths)), cy: 8, r: 3.5 }),
  );
}

/**
 * @param {Change} change
 * @param {Cell} verdict
 * @returns {Cell}
 */
function changeCell([tenths, low, high], verdict) {
  const cell = { text: `${percent(tenths)} ${verdict.text}`, tone: verdict.tone };
  const number = { value: tenths / 10, unit: "%", verdict: verdict.text };
  if (typeof low !== "number" || typeof high !== "number") return { ...cell, number, detail: low === null ? "(very wide)" : "" };
  return { ...cell, number: { ...number, low: low / 10, high: high / 10 }, detail: `(${percent(low)} to ${percent(high)})` };
}

/**
 * @param {Value | null} value
 * @param {Versions} versions
 * @returns {Cell}
 */
function valueCell(value, { unit }) {
  if (!value) return { text: "" };
  const [[own, low, high], figure, , caveats] = value;
  const [text, detail] = figure.split(/ (?=\()/);
  const cell = { text, detail, caveats: caveatsAt(caveats) };
  if (own === null) return { ...cell, tone: "absent" };
  return { ...cell, number: { value: own, low: low ?? undefined, high: high ?? undefined, unit } };
}

/**
 * @param {Versions} versions
 * @param {Version[]} sides
 * @param {Pair | null | undefined} pair
 * @param {number} way An index into whatever the pair has for each direction.
 */
function changeGrid(versions, sides, pair, way) {
  const changes = versions.benchmarks.map((name, index) => ({ name, index, change: pair?.changes[way][index] }));
  const cost = (/** @type {(typeof changes)[0]} */ { change }) =>
    change ? change[0] * (versions.higher_is_better ? -1 : 1) : Number.MAX_VALUE;
  const reach = Math.max(0.05, ...changes.map(({ change }) => 1.25 * Math.abs(logOf(change?.[0] ?? 0))));
  // The sentence above the table says so if all of the change is taken across runs.
  const marked = pair && pair.across_runs.length < changes.filter(({ change }) => change).length ? pair.across_runs : [];
  const rows = changes.sort((a, b) => cost(a) - cost(b)).map(({ name, index, change }) => {
    const values = sides.map((side) => valueCell(side.values[index], versions));
    if (!change) return [name, { text: "" }, { text: "" }, ...values];
    const verdict = page.verdicts[Number(pair?.verdicts[way][index])];
    const reasons = [marked.includes(index) ? [ACROSS_RUNS] : [], pair?.unplaced?.includes(index) ? [UNPLACED] : []];
    const caveats = [...reasons.flat(), ...values.flatMap((value) => value.caveats ?? [])];
    return [name, { ...changeCell(change, verdict), caveats }, { text: "", picture: bar(change, verdict, reach) }, ...values];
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
 * Whether both versions are ranked, and neither is clearly behind the other.
 * @param {View} view
 * @param {Versions} versions
 * @param {number[]} indexes Of the two among all versions.
 */
function shareARank(view, versions, indexes) {
  const [earlier, later] = indexes.map((index) => versions.current.indexOf(index)).sort((a, b) => a - b);
  return earlier >= 0 && view.ranking?.entrants[later]?.behind.includes(earlier) === false;
}

/**
 * @param {View} view
 * @param {Versions} versions
 * @param {Section} section
 */
export function compareTool(view, versions, { id: at, title }) {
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
  const way = Number(from > to);
  const footnotes = new Footnotes();
  const finding = html("p", { class: "finding" });
  if (pair) {
    const { text, detail, tone } = pair.overall[way];
    const mark = footnotes.mark(caveatsAt(pair.caveats));
    finding.append(html("b", { class: tone }, text), ` ${detail ?? ""}`, mark, ` on ${pair.coverage} benchmarks. ${ROUTES[pair.route]}`);
    if (tone && shareARank(view, versions, [from, to])) finding.append(` ${NOT_PARTED}`);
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
  const about = [...aboutView(view, "benchmarks"), pair ? ROUTES[pair.route] : finding.textContent ?? "", widened];
  const blank = { text: "" };
  const overall = pair
    ? [{ text: `Overall, on ${pair.coverage} benchmarks` }, { ...pair.overall[way], caveats: caveatsAt(pair.caveats) }, blank, blank, blank]
    : undefined;
  const details = versions.benchmarks.length > 1 && [
    table(changeGrid(versions, sides, pair, way), { view, title, about, overall }),
    html("p", { class: "aside" }, widened),
  ];
  return [controls, finding, footnotes.list(), ...(details || [])];
}

/**
 * @param {View} view
 * @param {Versions} versions
 * @param {Section} section
 */
export function historyTool(view, versions, { id: at }) {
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
    const { text, caveats = [] } = valueCell(value, versions);
    const label = caveats.length > 0 ? `${text}†` : text;
    return datum(version, mark, { label, tip: [time ? `${time.text} = ${whole}` : whole], caveats });
  });
  const native = versions.native?.[index]?.[0][0];
  const level = versions.native ? versions.level && native && { ...versions.level, value: native } : versions.level;
  const rows = shown.map((version) => [
    { text: version.engine, detail: version.version },
    valueCell(version.values[index], versions),
    version.values[index]?.[2] ?? { text: "" },
  ]);
  const grid = narrowed(gridOf(["Runtime", name, versions.time_title], rows), () => true);
  const about = aboutView(view, "benchmarks");
  const chart = { title: `${view.title}, ${name}`, lead: about.join(" "), versions, level: level || null, data };
  return [
    html("div", { class: "controls" }, list),
    (description || aside.length > 0) && html("p", {}, [description, ...aside.map((note) => `It is ${note}.`)].filter(Boolean).join(". ")),
    figure({ ...chart, findings: [], footnotes: new Footnotes() }),
    html("details", { id: "history-table" }, html("summary", {}, "As a table"), table(grid, { view, title: `History of ${name}`, about })),
  ];
}
