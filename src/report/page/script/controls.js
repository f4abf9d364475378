// What the reader chooses with: the suite, measure, feature set, theme and runtimes.
import { button, chooser, html, svg } from "./dom.js";
import { symbol } from "./drawing.js";
import { choices, choose, enginesOf, hiddenIn, isDark, page } from "./state.js";

/** @param {View} view */
export function viewControls(view) {
  const ofSuite = page.views.filter((other) => other.suite === view.suite);
  const ofMeasure = ofSuite.filter((other) => other.measure === view.measure);
  /**
   * @param {"suite" | "measure" | "features"} id
   * @param {string} label
   * @param {View[]} views
   */
  const list = (id, label, views) => {
    const options = [...new Map(views.map((one) => [one[id], id === "measure" ? one.measure_name : one[id]]))];
    return options.length > 1 && chooser({ id, label, value: view[id], options }, (value) => choose({ [id]: value, at: null }));
  };
  const other = isDark() ? "light" : "dark";
  return [
    list("suite", "Suite", page.views),
    list("measure", "Measure", ofSuite),
    list("features", "Feature set", ofMeasure),
    button(isDark() ? "Light theme" : "Dark theme", () => choose({ theme: other }), { id: "theme" }),
  ].filter((control) => control !== false);
}

/**
 * Makes a toolbar one tab stop, within which the arrow keys move.
 * @param {HTMLElement} bar
 */
function roving(bar) {
  const buttons = [...bar.querySelectorAll("button")];
  const stopAt = (/** @type {EventTarget | null} */ stop) => {
    for (const one of buttons) one.tabIndex = one === stop ? 0 : -1;
  };
  bar.addEventListener("focusin", (event) => stopAt(event.target));
  bar.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    buttons.at((buttons.findIndex((one) => one.tabIndex === 0) + step) % buttons.length)?.focus();
  });
  stopAt(buttons[0]);
  return bar;
}

/** @param {View} view */
export function runtimeControls(view) {
  const engines = enginesOf(view).sort();
  if (engines.length < 2) return null;
  const hidden = hiddenIn(view);
  const elsewhere = choices().getAll("hide").filter((engine) => !engines.includes(engine));
  // Hiding the last runtime shows them all.
  const hide = (/** @type {string[]} */ some) => choose({ hide: [...elsewhere, ...(some.length < engines.length ? some : [])], at: null });
  const chip = (/** @type {string} */ engine) => {
    const isOn = !hidden.includes(engine);
    const but = (/** @type {string[]} */ some) => some.filter((other) => other !== engine);
    const toggle = button(engine, () => hide(isOn ? [...hidden, engine] : but(hidden)), { id: `show-${engine}`, "aria-pressed": String(isOn) });
    toggle.prepend(svg("svg", { width: 12, height: 12, "aria-hidden": "true" }, symbol(engine, 6, 6)));
    const only = button("only", () => hide(but(engines)), { id: `only-${engine}`, "aria-label": `Only ${engine}` });
    return html("span", { class: "chip" }, toggle, only);
  };
  const all = html("span", { class: "chip" }, button("All", () => choose({ hide: null, at: null }), { id: "all" }));
  return roving(html("div", { class: "runtimes", role: "toolbar", "aria-label": "Runtimes shown" }, ...engines.map(chip), all));
}
