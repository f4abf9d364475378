// Notes, and the caveats under a table or a passage.
import { html } from "./dom.js";

/** A longer list of caveats starts folded. */
const MAX_OPEN_CAVEATS = 6;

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
    const list = html("ul", { class: "footnotes" }, ...this.lines().map((line) => html("li", {}, line)));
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
    const name = kind === "answer" && note.text.startsWith(`${note.engine} `) ? note.engine : "";
    return html("li", {}, name && html("b", {}, name), note.text.slice(name.length), footnotes.mark(note.caveats), first, more);
  };
  return notes.length > 0 && html("ul", { class: kind }, ...notes.map(item));
}
