// Builds the page for what the address says, and keeps the address true to where the reader is.
import { viewControls } from "./controls.js";
import { refill } from "./dom.js";
import { contentsOf } from "./sections.js";
import { address, choices, chosenView, isDark, medium, prefersDark, remember } from "./state.js";

/** The address follows a scroll once it has rested this long, as browsers ration changes to it. */
const SCROLL_REST_MS = 150;
/** A section that ends nearer than this to the top of the window has been read. */
const READ_PAST_PX = 80;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const header = /** @type {HTMLElement} */ (document.getElementById("choices"));
/** @type {View | undefined} */
let builtView;

/** A link keeps all of the view, and changes only where it goes. */
function pointLinks() {
  for (const link of main.querySelectorAll("a")) {
    const { at = null, benchmark } = link.dataset;
    link.href = address(benchmark === undefined ? { at } : { at, benchmark });
  }
}

/** The row of runtimes and the tables, which scroll sideways, by their labels. */
function scrollers() {
  return new Map([...main.querySelectorAll(".runtimes, .scroll")].map((one) => [one.getAttribute("aria-label"), one]));
}

/** @param {Element | null} kept A list that already shows what was chosen in it. */
function build(kept = null) {
  const view = chosenView();
  const focused = document.activeElement?.id;
  const top = scrollY;
  const lefts = new Map([...scrollers()].map(([label, one]) => [label, view === builtView ? one.scrollLeft : 0]));
  builtView = view;
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  document.title = `${view.title} · WebAssembly runtimes over time`;
  refill(header, viewControls(view), kept);
  refill(main, contentsOf(view), kept);
  const open = [...choices().getAll("open"), choices().get("at")];
  for (const details of main.querySelectorAll("details")) details.open = medium.isPaper || open.includes(details.id);
  pointLinks();
  for (const [label, one] of scrollers()) one.scrollLeft = lefts.get(label) ?? 0;
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  scrollTo({ top });
}

/** Builds the page, and goes to where the reader left this address, or else to the section that it names. */
function arrive() {
  build();
  const section = document.getElementById(choices().get("at") ?? "");
  if (history.state || !section) return scrollTo({ top: history.state?.top ?? 0 });
  section.scrollIntoView();
  section.querySelector("a")?.focus({ preventScroll: true });
}

/** The address names the section that it did for as long as that is in sight, and then the first that is. */
function keepPlace() {
  if (medium.isPaper) return;
  const inSight = [...main.querySelectorAll("section, .section[open]")].filter((section) => {
    const { top, bottom } = section.getBoundingClientRect();
    return bottom > READ_PAST_PX && top < innerHeight;
  });
  const at = (inSight.find((section) => section.id === choices().get("at")) ?? inSight[0])?.id ?? null;
  remember({ at: at === "answer" ? null : at });
}

/** @param {Event} event */
function keepFolds({ target }) {
  if (!(target instanceof HTMLDetailsElement) || !target.id || medium.isPaper) return;
  const open = [...main.querySelectorAll("details[id][open]")].map((details) => details.id);
  remember(!target.open && choices().get("at") === target.id ? { open, at: null } : { open });
}

/**
 * A section that the reader unfolds is the one to link to. `toggle` cannot tell, as building fires it too.
 * @param {MouseEvent} event
 */
function followUnfolding({ target }) {
  const folded = target instanceof Element && target.closest("details:not([open]) > summary");
  if (folded) remember({ at: folded.closest("main > [id]")?.id ?? null });
}

/**
 * Links are followed here, since one to the address that the page already has would do nothing.
 * @param {MouseEvent} event
 */
function followLink(event) {
  const { target, ctrlKey, metaKey, shiftKey, altKey } = event;
  if (!(target instanceof HTMLAnchorElement) || ctrlKey || metaKey || shiftKey || altKey) return;
  event.preventDefault();
  keepPlace();
  history.pushState(null, "", target.hash);
  arrive();
}

/** @param {boolean} isPaper */
function buildFor(isPaper) {
  medium.isPaper = isPaper;
  build();
}

let drawnWidth = main.clientWidth;
new ResizeObserver(() => {
  if (main.clientWidth !== drawnWidth) requestAnimationFrame(() => build());
  drawnWidth = main.clientWidth;
}).observe(main);
let resting = 0;
addEventListener("scroll", () => {
  clearTimeout(resting);
  resting = window.setTimeout(keepPlace, SCROLL_REST_MS);
});
main.addEventListener("toggle", keepFolds, { capture: true });
main.addEventListener("click", followUnfolding);
main.addEventListener("click", followLink);
addEventListener("remembered", pointLinks);
addEventListener("chosen", () => build(document.activeElement?.closest("select")));
addEventListener("popstate", arrive);
addEventListener("beforeprint", () => {
  keepPlace();
  buildFor(true);
});
addEventListener("afterprint", () => {
  buildFor(false);
  scrollTo({ top: history.state?.top });
});
prefersDark.addEventListener("change", () => build());
// The browser would scroll before the page has been built for the address.
history.scrollRestoration = "manual";
arrive();
