// A chart on the page: its tooltip, its keys, and saving it as a file.
import { legendFor } from "./copies.js";
import { button, html, slug, svg } from "./dom.js";
import { colour, draw, text } from "./drawing.js";
import { medium } from "./state.js";

/** How far from a mark, in pixels, a pointer still means it. */
const REACH = 32;
const SAVED_WIDTH = 960;
const SAVED_MARGIN = 20;
/** About the width of A4 or Letter inside its margins. The style scales it to fit. */
const PRINTED_WIDTH = 700;

/**
 * A chart as a picture that stands alone, with its title, its findings, its key, its caveats and a background.
 * @param {Chart} chart
 */
function picture(chart) {
  const drawing = draw(chart, SAVED_WIDTH - 2 * SAVED_MARGIN);
  const wrapped = (/** @type {string} */ words) => words.match(/\S.{0,130}(?=\s|$)|\S{131}/g) ?? [];
  const labels = drawing.parts.map((part) => part.textContent ?? "");
  const legend = legendFor([chart.lead, ...chart.findings, ...labels]).join(" ");
  const findings = chart.findings.flatMap(wrapped);
  const [lead, key] = [wrapped(chart.lead), [drawing.key, legend, ...chart.footnotes.lines()].flatMap(wrapped)];
  /** @type {(lines: string[], top: number, tone?: "ink") => Element[]} */
  const print = (lines, top, tone) => lines.map((line, index) => text(SAVED_MARGIN, top + 17 * index, line, "start", tone));
  const findingsTop = 54 + 17 * lead.length;
  const top = findingsTop + 8 + 17 * findings.length;
  const height = top + drawing.height + 17 * key.length + SAVED_MARGIN;
  const size = { width: SAVED_WIDTH, height };
  const whole = svg(
    "svg",
    { ...size, viewBox: `0 0 ${SAVED_WIDTH} ${height}`, "font-family": "system-ui, Helvetica, Arial, sans-serif" },
    svg("title", {}, chart.title),
    svg("rect", { ...size, fill: colour("paper") }),
    svg("text", { x: SAVED_MARGIN, y: 30, fill: colour("ink"), "font-size": 16, "font-weight": 600 }, chart.title),
    ...print(lead, 48),
    ...print(findings, findingsTop, "ink"),
    svg("g", { transform: `translate(${SAVED_MARGIN} ${top})` }, ...drawing.parts),
    ...print(key, top + drawing.height + 12),
  );
  return `data:image/svg+xml;charset=utf-8,${encodeURIComponent(new XMLSerializer().serializeToString(whole))}`;
}

/**
 * At twice the size, so that it stays sharp on a dense screen.
 * @param {string} source
 */
async function asPng(source) {
  const image = html("img", { src: source });
  await image.decode();
  const canvas = html("canvas", { width: 2 * image.width, height: 2 * image.height });
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL();
}

/** @param {Chart} chart */
function saveButtons(chart) {
  const save = (/** @type {string} */ href, /** @type {string} */ extension) =>
    html("a", { href, download: `${slug(chart.title)}.${extension}` }).click();
  return html(
    "p",
    { class: "actions" },
    button("Save as SVG", () => save(picture(chart), "svg")),
    button("Save as PNG", async () => save(await asPng(picture(chart)), "png")),
  );
}

/**
 * The drawing as one tab stop, within which the arrow keys go from mark to mark.
 * @param {Drawing} drawing
 * @param {number} width
 * @param {string} title
 */
function explorable({ parts, height, targets }, width, title) {
  const tip = html("div", { class: "tip", role: "status", hidden: true });
  const ring = svg("circle", { r: 9, fill: "none", stroke: colour("ink"), visibility: "hidden" });
  let current = -1;
  const show = (/** @type {number} */ index) => {
    current = index;
    const target = targets[index];
    tip.hidden = !target;
    ring.setAttribute("visibility", target ? "visible" : "hidden");
    if (!target) return;
    ring.setAttribute("transform", `translate(${target.x} ${target.y})`);
    tip.textContent = target.tip.join("\n");
    const above = target.y - tip.offsetHeight - 14;
    tip.style.left = `${Math.max(0, Math.min(target.x - tip.offsetWidth / 2, width - tip.offsetWidth))}px`;
    tip.style.top = `${above >= 0 ? above : target.y + 14}px`;
  };
  // A mark is smaller than a finger, so the nearest one answers.
  const point = (/** @type {PointerEvent} */ event) => {
    const { left, top } = plot.getBoundingClientRect();
    const distances = targets.map(({ x, y }) => Math.hypot(left + x - event.clientX, top + y - event.clientY));
    show(distances.indexOf(Math.min(REACH, ...distances)));
  };
  const keydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Escape") show(-1);
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    show(Math.max(0, Math.min(current + step, targets.length - 1)));
  };
  const plot = html(
    "div",
    {
      class: "plot",
      tabindex: 0,
      role: "group",
      "aria-label": `Chart of ${title}. The left and right arrow keys go from mark to mark.`,
      pointermove: point,
      pointerdown: point,
      // A finger leaves as soon as it is lifted, and its tooltip should stay.
      pointerleave: (/** @type {PointerEvent} */ event) => event.pointerType === "mouse" && show(-1),
      blur: () => show(-1),
      keydown,
    },
    svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" }, ...parts, ring),
    tip,
  );
  return plot;
}

/**
 * A version's value for a chart, or nothing if it has none.
 * @param {Point} version
 * @param {Mark} mark
 * @param {{ label: string, tip: string[], caveats: string[] }} words
 * @returns {Datum[]}
 */
export function datum({ engine, version, spots }, [value, low, high], { label, tip, caveats }) {
  if (value === null) return [];
  const words = { label, caveats, tip: [...tip, ...caveats.map((caveat) => `† ${caveat}`)] };
  return [{ engine, version, spots, value, low: low ?? value, high: high ?? value, ...words }];
}

/**
 * @param {Chart} chart
 * @param {Element | false} below What goes between the drawing and its small print.
 */
export function figure(chart, below = false) {
  if (chart.data.length === 0) return null;
  const width = medium.isPaper ? PRINTED_WIDTH : (document.querySelector("main")?.clientWidth ?? SAVED_WIDTH);
  const drawing = draw(chart, width);
  const caption = html("figcaption", {}, `${chart.lead} ${drawing.key}`);
  return html("figure", {}, explorable(drawing, width, chart.title), below, chart.footnotes.list(), caption, saveButtons(chart));
}
