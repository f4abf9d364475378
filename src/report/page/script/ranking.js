// The ranking among the runtimes that are shown. Who is clearly behind whom comes with the data, and
// is never judged here: hiding a runtime only takes it out of the count.
import { html } from "./dom.js";
import { filterOf, hiddenIn } from "./state.js";

/** More hidden runtimes than this are counted, and not named. */
const MAX_NAMED = 3;

/**
 * The best and the worst rank that an entrant may have among those that are shown.
 * @param {View} view
 * @param {number} index
 */
function rankOf(view, index) {
  const entrants = view.ranking?.entrants ?? [];
  const isShown = filterOf(view);
  return {
    best: 1 + entrants[index].behind.filter((other) => isShown(entrants[other])).length,
    worst: entrants.filter((other) => isShown(other) && !other.behind.includes(index)).length,
  };
}

/**
 * The ranking's table, whose rows are the entrants and begin with their ranks.
 * @param {View} view
 * @param {Grid} grid
 * @returns {Grid}
 */
export function reranked(view, grid) {
  if (hiddenIn(view).length === 0) return grid;
  const rows = grid.rows.map(({ engine, cells: [, ...rest] }, index) => {
    const { best, worst } = rankOf(view, index);
    return { engine, cells: [{ text: best === worst ? `${best}` : `${best}–${worst}` }, ...rest] };
  });
  return { ...grid, rows };
}

/**
 * What comes before the item at `index`, in a list such as `a, b and c`.
 * @param {number} index
 * @param {number} length
 */
function joint(index, length) {
  if (index === 0) return "";
  return index + 1 < length ? ", " : " and ";
}

/**
 * The headline up to the names of the leaders. It must not pass a leader of some for the leader of all.
 * @param {View} view
 * @param {string} opening
 * @param {number} shown
 */
function headlineOpening(view, opening, shown) {
  const hidden = hiddenIn(view);
  if (hidden.length === 0) return shown > 1 ? `${opening}: ` : "";
  const names = hidden.map((name, index) => joint(index, hidden.length) + name).join("");
  const which = hidden.length > MAX_NAMED ? `${hidden.length} runtimes` : names;
  return shown > 1 ? `${opening}, with ${which} hidden: ` : `With ${which} hidden: `;
}

/**
 * @param {View} view
 * @param {import("./notes.js").Footnotes} footnotes
 */
export function headline(view, footnotes) {
  if (!view.ranking) return null;
  const { opening, entrants } = view.ranking;
  const isShown = filterOf(view);
  const leaders = entrants.filter((entrant, index) => isShown(entrant) && rankOf(view, index).best === 1);
  if (leaders.length === 0) return null;
  const names = leaders.flatMap((entrant, index) => [
    joint(index, leaders.length),
    html("b", {}, entrant.text),
    " at ",
    html("span", {}, entrant.figure),
    footnotes.mark(entrant.caveats),
  ]);
  const doubt = leaders.flatMap((leader) => leader.open ?? []).find(({ index }) => leaders.includes(entrants[index]));
  const tie = doubt ? [`${doubt.reason} to rank `, ...names, "."] : ["a tie between ", ...names, ", as no gap is clear."];
  const words = leaders.length > 1 ? tie : [...names, "."];
  return html("p", { class: "headline" }, headlineOpening(view, opening, entrants.filter(isShown).length), ...words);
}
