// The geometry of the two kinds of chart. Colours are plain attributes, so a saved chart keeps them.
import { svg } from "./dom.js";
import { styleOf } from "./state.js";

/** An interval wider than this factor runs off the chart, so that the rest stays legible. */
const WIDEST = 1.5;
/** An axis ends within this factor of 1, so that no arithmetic on it overflows. */
const MAX_EXTENT = 1e100;
/** Fewer values than this have no bulk from which one could stand out. */
const MIN_FOR_OUTLIERS = 6;
/** A value within this factor of the bulk is never left off the scale. */
const NEAR_BULK = 2;
/** The key names no more figures that are off the scale than this. */
const MAX_NAMED_OFF = 8;
/** With more older figures than this that have caveats, their marks lose their numbers. */
const MAX_NUMBERED = 8;
/** Below this width, labels go under a chart or over its rows rather than beside them. */
const NARROW = 640;
const LETTER = 7;
const LINE = 18;

/** @param {"paper" | "ink" | "faint" | "rule"} name */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Round numbers from `low` to `high`, and no more than `most`.
 * @param {number} low
 * @param {number} high
 * @param {number} most
 */
function roundValues(low, high, most) {
  const multiples = (/** @type {number[]} */ factors, /** @type {number} */ from, /** @type {number} */ to) =>
    Array.from({ length: to - from + 1 }, (_, index) => factors.map((factor) => factor * 10 ** (from + index))).flat();
  const [least, greatest] = [low, high].map((end) => Math.floor(Math.log10(end)));
  if (high / low < 4) {
    const step = multiples([1, 2, 5], least - 3, least + 1).find((step) => (high - low) / step < most) ?? low;
    return Array.from({ length: most }, (_, index) => (Math.ceil(low / step) + index) * step).filter((value) => value <= high);
  }
  const choices = [[1, 1.5, 2, 3, 4, 5, 7], [1, 2, 5], [1, 3], [1]].map((factors) =>
    multiples(factors, least, greatest).filter((value) => low <= value && value <= high),
  );
  const values = choices.find((values) => values.length <= most) ?? choices[3];
  return values.filter((_, index) => index % Math.ceil(values.length / most) === 0);
}

/**
 * The data that an axis must fit, by the rule of `worth_fitting` in `scale.rs`. It is applied here
 * because it depends on which runtimes are shown.
 * @param {Datum[]} data
 * @param {Datum[]} newest
 */
function worthFitting(data, newest) {
  if (data.length < MIN_FOR_OUTLIERS) return data;
  const values = data.map((datum) => datum.value).sort((a, b) => a - b);
  const fifth = Math.floor(values.length / 5);
  const bulk = [values[fifth], values[values.length - 1 - fifth], ...newest.map((datum) => datum.value)];
  const [low, high] = [Math.min(...bulk), Math.max(...bulk)];
  const reach = Math.max(NEAR_BULK, Math.sqrt(high / low));
  return data.filter(({ value }) => low / reach <= value && value <= high * reach);
}

/**
 * Names the figures that are off the scale, as a sentence that follows another.
 * @param {Datum[]} off
 */
function offTheScale(off) {
  const named = off.slice(0, MAX_NAMED_OFF).map(({ engine, version, label }) => `${engine} ${version} at ${label.replace("†", "")}`);
  const more = off.length > named.length ? ` and ${off.length - named.length} more` : "";
  return off.length > 0 ? ` Off the scale: ${named.join(", ")}${more}.` : "";
}

/**
 * A logarithmic axis from pixel `start` to pixel `end` that fits the chart's values. It also takes
 * in the chart's level if that is within a factor of `reach`.
 * @param {Chart} chart
 * @param {{ start: number, end: number, reach: number, most: number }} room
 */
function valueAxis({ data, level, versions }, { start, end, reach, most }) {
  const within = (/** @type {number} */ value) => Math.min(MAX_EXTENT, Math.max(1 / MAX_EXTENT, value));
  let low = within(Math.min(...data.map((datum) => Math.max(datum.low, datum.value / WIDEST))));
  let high = within(Math.max(...data.map((datum) => Math.min(datum.high, datum.value * WIDEST))));
  const near = level && low / reach <= level.value && level.value <= high * reach ? level : null;
  const margin = Math.max(1.02, (high / low) ** 0.05);
  low = Math.min(low, near?.value ?? low) / margin;
  high = Math.max(high, near?.value ?? high) * margin;
  const at = (/** @type {number} */ value) => {
    const share = Math.log(Math.min(high, Math.max(low, value)) / low) / Math.log(high / low);
    return Math.round(10 * (start + share * (end - start))) / 10;
  };
  const [size, unit] = versions.units.filter(([size]) => size <= Math.sqrt(low * high)).at(-1) ?? versions.units[0];
  const ticks = roundValues(low / size, high / size, most).map((value) => ({
    at: at(value * size),
    label: `${Number(value.toPrecision(4))}${unit}`,
  }));
  return { at, ticks, level: near, isCut: (/** @type {number} */ value) => value < low || value > high };
}

/**
 * @param {number} x
 * @param {number} y
 * @param {string} words
 * @param {"start" | "middle" | "end"} anchor
 * @param {"ink" | "faint"} tone
 */
export function text(x, y, words, anchor = "start", tone = "faint") {
  return svg("text", { x, y, dy: 4, "text-anchor": anchor, fill: colour(tone), "font-size": 12.5 }, words);
}

/**
 * @param {string} engine
 * @param {number} x
 * @param {number} y
 */
export function symbol(engine, x, y, { isHollow = false, size = 1 } = {}) {
  const style = styleOf(engine);
  const [fill, stroke] = isHollow ? [colour("paper"), style.colour] : [style.colour, colour("paper")];
  const transform = `translate(${x} ${y}) scale(${size})`;
  return svg("path", { d: style.shape, transform, fill, stroke, "stroke-width": isHollow ? 1.5 : 0.6, "data-engine": engine });
}

/**
 * @param {string} d
 * @param {string} stroke
 * @param {Record<string, string | number>} more
 */
function line(d, stroke, more = {}) {
  return svg("path", { d, stroke, fill: "none", ...more });
}

/**
 * A label under the mark of an axis at `x`, moved in as far as keeps it inside the chart.
 * @param {number} x
 * @param {number} y
 * @param {string} label
 * @param {number} width
 */
function tickLabel(x, y, label, width) {
  const half = ((label.length + 1) * LETTER) / 2;
  return text(Math.max(half, Math.min(x, width - half)), y, label, "middle");
}

const DASHED = { "stroke-dasharray": "4 3" };

/**
 * Says what a chart's marks mean, as far as it has them.
 * @param {Datum[]} data
 * @param {boolean} isCut
 */
function key(data, isCut) {
  const hasStandIn = data.some((datum) => datum.spots.some((spot) => spot.stand_in));
  const intervals = `Thin lines are 95% intervals${isCut ? ", and an arrow is one that runs off the chart" : ""}.`;
  return `${intervals} The scale is logarithmic.${hasStandIn ? " Hollow marks are stand-ins." : ""}`;
}

/**
 * A figure as a chart spells it out, with the numbers of its caveats.
 * @param {Datum} datum
 * @param {Chart} chart
 */
function labelOf({ label, caveats }, { footnotes }) {
  return label.replace("†", footnotes.text(caveats));
}

/**
 * Moves heights apart as little as keeps labels from overlapping, and keeps them above `floor`.
 * @param {{ y: number }[]} labels
 * @param {number} floor
 */
function spread(labels, floor) {
  labels.sort((a, b) => a.y - b.y);
  let least = 0;
  for (const label of labels) {
    label.y = Math.max(label.y, least);
    least = label.y + LINE;
  }
  let most = floor;
  for (const label of [...labels].reverse()) {
    label.y = Math.min(label.y, most);
    most = label.y - LINE;
  }
}

/**
 * The axis of time from pixel `start` to pixel `end`, stretched over the dates that are shown.
 * @param {Chart} chart
 * @param {number} start
 * @param {number} end
 */
function timeAxis({ data, versions }, start, end) {
  const spots = data.flatMap((datum) => datum.spots.map((spot) => ({ at: spot.at, label: spot.date ?? datum.version })));
  const [first, last] = [spots.sort((a, b) => a.at - b.at)[0], spots[spots.length - 1]];
  const at = (/** @type {number} */ place) => Math.round(start + ((place - first.at) / (last.at - first.at)) * (end - start));
  const inside = versions.ticks.filter((tick) => first.at <= tick.at && tick.at <= last.at);
  /** @type {typeof inside} */
  const ticks = [];
  for (const { at: place, label } of inside.length > 1 ? inside : [first, last]) {
    const before = ticks.at(-1);
    if (!before || at(place) - before.at > ((before.label.length + label.length) * LETTER) / 2 + 8) {
      ticks.push({ at: at(place), label });
    }
  }
  return { at, ticks };
}

/**
 * Each runtime's values over time.
 * @param {Chart} chart
 * @param {number} width
 * @returns {Drawing}
 */
function lines(chart, width) {
  const engines = [...new Set(chart.data.map((datum) => datum.engine))];
  const curves = engines.map((engine) => chart.data.filter((datum) => datum.engine === engine));
  const newest = curves.map((curve) => curve[curve.length - 1]);
  const names = newest.map((datum) => `${datum.engine} ${datum.version}: ${labelOf(datum, chart)}`);
  const isNarrow = width < NARROW;
  const floor = Math.max(isNarrow ? 260 : 360, LINE * engines.length);
  const up = valueAxis({ ...chart, data: worthFitting(chart.data, newest) }, { start: floor, end: 8, reach: WIDEST, most: 8 });
  const left = 12 + LETTER * Math.max(2, ...up.ticks.map((tick) => tick.label.length));
  const labelRoom = Math.min(0.45 * width, 30 + LETTER * Math.max(...names.map((name) => name.length)));
  const right = width - (isNarrow ? 12 : labelRoom);
  const across = timeAxis(chart, left + 26, right - 26);
  const parts = [
    ...up.ticks.flatMap(({ at, label }) => [line(`M${left} ${at}H${right}`, colour("rule")), text(left - 6, at, label, "end")]),
    ...across.ticks.flatMap(({ at, label }) => [line(`M${at} ${floor}v6`, colour("faint")), tickLabel(at, floor + 16, label, width)]),
  ];
  if (up.level) {
    const y = up.at(up.level.value);
    parts.push(line(`M${left} ${y}H${right}`, colour("faint"), DASHED), text(left + 2, y - 9, up.level.name));
  }
  /** @type {Drawing["targets"]} */
  const targets = [];
  const marked = chart.data.filter((datum) => datum.caveats.length > 0 && !newest.includes(datum));
  const isCrowded = marked.length > MAX_NUMBERED;
  const places = new Set(chart.data.flatMap((datum) => datum.spots.map((spot) => spot.at))).size;
  const pitch = (right - left) / places;
  const size = pitch < 40 ? 0.7 : 1;
  // The marks of one date are set a little apart, so that none hides another.
  const dodge = Math.min(6, Math.min(isNarrow ? 26 : 44, 0.4 * pitch) / curves.length);
  for (const [index, curve] of curves.entries()) {
    const { engine } = curve[0];
    const stroke = styleOf(engine).colour;
    const shift = (index - (curves.length - 1) / 2) * dodge;
    const points = curve.flatMap((datum) => datum.spots.map((spot) => ({ datum, spot, x: across.at(spot.at) + shift, y: up.at(datum.value) })));
    const joined = points.sort((a, b) => a.x - b.x).filter(({ spot }) => spot.is_joined);
    // A line to the edge would show a far smaller change than there was.
    const isDrawn = (/** @type {number} */ to) => to > 0 && !up.isCut(joined[to - 1].datum.value) && !up.isCut(joined[to].datum.value);
    const corners = joined.map(({ x, y }, index) => `${isDrawn(index) ? "L" : "M"}${x} ${y}`);
    parts.push(line(corners.join(""), stroke, { "stroke-width": 2, "stroke-linejoin": "round" }));
    let nextFree = 0;
    for (const { datum, spot, x, y } of points) {
      const top = `M${x} ${y}V${up.at(datum.high)}${up.isCut(datum.high) ? "m-3 5l3-5l3 5" : ""}`;
      const bottom = `M${x} ${y}V${up.at(datum.low)}${up.isCut(datum.low) ? "m-3-5l3 5l3-5" : ""}`;
      if (up.isCut(datum.value)) {
        const words = `${y < floor / 2 ? "↑" : "↓"}${datum.label.replace("†", "")}`;
        const end = x + LETTER * words.length;
        if (x >= nextFree) {
          parts.push(svg("text", { x: x - 5, y, dy: 4, fill: stroke, "font-size": 12.5 }, end <= width ? words : words[0]));
          nextFree = end;
        }
      } else {
        parts.push(line(top + bottom, stroke, { opacity: 0.7 }), symbol(engine, x, y, { isHollow: spot.stand_in, size }));
      }
      if (marked.includes(datum)) {
        parts.push(isCrowded ? svg("text", { x: x + 3, y: y - 4, fill: stroke, "font-size": 9 }, "†") : text(x + 5, y - 9, chart.footnotes.text(datum.caveats)));
      }
      targets.push({ x, y, tip: [`${engine} ${datum.version}${spot.date ? `, ${spot.date}` : ""}`, ...datum.tip] });
    }
  }
  const labels = newest.map((datum, index) => ({ engine: datum.engine, name: names[index], y: up.at(datum.value) }));
  spread(labels, floor);
  for (const [index, { engine, name, y }] of labels.entries()) {
    const [x, height] = isNarrow ? [8, floor + 42 + index * LINE] : [right + 12, y];
    parts.push(symbol(engine, x, height), text(x + 11, height, name, "start", "ink"));
  }
  const off = chart.data.filter((datum) => up.isCut(datum.value));
  const isCut = chart.data.some((datum) => !off.includes(datum) && (up.isCut(datum.low) || up.isCut(datum.high)));
  const height = floor + (isNarrow ? 36 + labels.length * LINE : 28);
  const bare = isCrowded ? " On the page, point at a mark for a † that has no number." : "";
  return { parts, height, targets, key: `${chart.versions.caption} ${key(chart.data, isCut)}${bare}${offTheScale(off)}` };
}

/**
 * Values side by side, a row each, best first.
 * @param {Chart} chart
 * @param {number} width
 * @returns {Drawing}
 */
function dots(chart, width) {
  const data = [...chart.data].sort((a, b) => (a.value - b.value) * (chart.versions.higher_is_better ? -1 : 1));
  const isNarrow = width < NARROW;
  const room = (/** @type {string[]} */ texts) => 20 + LETTER * Math.max(...texts.map((one) => one.length));
  const names = data.map((datum) => `${datum.engine} ${datum.version}`);
  const left = isNarrow ? 16 : Math.min(room(names), 0.4 * width);
  const right = width - (isNarrow ? 16 : room(data.map((datum) => labelOf(datum, chart))));
  const across = valueAxis(chart, { start: left, end: right, reach: 10, most: isNarrow ? 5 : 8 });
  const pitch = isNarrow ? 44 : 32;
  const floor = 20 + pitch * data.length;
  const parts = across.ticks.flatMap(({ at, label }) => [line(`M${at} 20V${floor}`, colour("rule")), tickLabel(at, floor + 12, label, width)]);
  if (across.level) {
    const x = across.at(across.level.value);
    parts.push(line(`M${x} 16V${floor}`, colour("faint"), DASHED), text(x, 8, across.level.name, x < width / 2 ? "start" : "end"));
  }
  const targets = data.map((datum, index) => {
    const [x, y] = [across.at(datum.value), 20 + pitch * (index + 1) - 15];
    const low = `M${x} ${y}H${across.at(datum.low)}${across.isCut(datum.low) ? "m5-3l-5 3l5 3" : ""}`;
    const high = `M${x} ${y}H${across.at(datum.high)}${across.isCut(datum.high) ? "m-5-3l5 3l-5 3" : ""}`;
    const level = isNarrow ? y - 17 : y;
    parts.push(
      line(low + high, styleOf(datum.engine).colour, { "stroke-width": 1.5 }),
      symbol(datum.engine, x, y, { isHollow: datum.spots.every((spot) => spot.stand_in), size: 1.15 }),
      text(0, level, names[index], "start", "ink"),
      text(width, level, labelOf(datum, chart), "end", "ink"),
    );
    return { x, y, tip: [names[index], ...datum.tip] };
  });
  const isCut = data.some((datum) => across.isCut(datum.low) || across.isCut(datum.high));
  return { parts, height: floor + 24, targets, key: key(data, isCut) };
}

/**
 * Lines if some runtime has values at two times, and otherwise dots.
 * @param {Chart} chart
 * @param {number} width
 */
export function draw(chart, width) {
  const hasHistory = chart.data.some((one) =>
    chart.data.some((other) => other.engine === one.engine && other.spots[0].at !== one.spots[0].at),
  );
  return (hasHistory ? lines : dots)(chart, width);
}
