// The page's data, and what the reader has chosen of it. The address holds every choice.
/// <reference path="types.d.ts" />

/** @type {PageData} */
export const page = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const prefersDark = matchMedia("(prefers-color-scheme: dark)");
/** While it is printed, the page is light, unfolded and as wide as paper. */
export const medium = { isPaper: false };

/** @typedef {Record<string, string | string[] | null>} Changes */

export function choices() {
  return new URLSearchParams(location.hash.slice(1));
}

/**
 * The address of this view with some choices changed. Null takes a choice back.
 * @param {Changes} changes
 */
export function address(changes) {
  const all = choices();
  for (const [name, value] of Object.entries(changes)) {
    all.delete(name);
    for (const one of [value ?? []].flat()) all.append(name, one);
  }
  return `#${all.toString().replaceAll("%3A", ":").replaceAll("%40", "@")}`;
}

/**
 * Keeps a choice that the page already shows, and how far it is scrolled.
 * @param {Changes} changes
 */
export function remember(changes) {
  history.replaceState({ top: scrollY }, "", address(changes));
  dispatchEvent(new Event("remembered"));
}

/**
 * Makes a choice that Back undoes, and has the page built again for it.
 * @param {Changes} changes
 */
export function choose(changes) {
  remember({});
  history.pushState({ top: scrollY }, "", address(changes));
  dispatchEvent(new Event("chosen"));
}

/** The view that fits the address best. A choice that no view has is passed over. */
export function chosenView() {
  let views = page.views;
  for (const name of /** @type {const} */ (["suite", "measure", "features"])) {
    const wanted = views.find((view) => view[name] === choices().get(name)) ?? views[0];
    views = views.filter((view) => view[name] === wanted[name]);
  }
  return views[0];
}

/**
 * The runtimes that have a figure, best first.
 * @param {View} view
 */
export function enginesOf(view) {
  return [...new Set(view.versions?.all.map((version) => version.engine))];
}

/**
 * The runtimes that the reader has hidden, of those that this view lets them show again. A view in
 * which that would hide all hides none.
 * @param {View} view
 */
export function hiddenIn(view) {
  const [engines, names] = [enginesOf(view), choices().getAll("hide")];
  const hidden = engines.filter((engine) => names.includes(engine)).sort();
  return hidden.length < engines.length ? hidden : [];
}

/**
 * Tells whether something about a runtime is shown.
 * @param {View} view
 * @returns {(item: { engine: string }) => boolean}
 */
export function filterOf(view) {
  const hidden = hiddenIn(view);
  return ({ engine }) => !hidden.includes(engine);
}

export function isDark() {
  if (medium.isPaper) return false;
  const theme = choices().get("theme");
  return theme === "dark" || (theme !== "light" && prefersDark.matches);
}

/**
 * @param {string} engine
 */
export function styleOf(engine) {
  const { colours, shape } = page.styles[engine];
  return { colour: colours[Number(isDark())], shape };
}
