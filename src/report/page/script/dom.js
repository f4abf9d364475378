// Making elements. Text goes in only as text nodes, so that a user's text can never become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes */

/**
 * An attribute whose value is a function listens for the event of that name.
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {string} text
 * @param {(event: MouseEvent & { target: HTMLElement }) => void} click
 * @param {Attributes} attributes
 */
export function button(text, click, attributes = {}) {
  return html("button", { type: "button", click, ...attributes }, text);
}

/**
 * A labelled list to choose from. Its `id` lets it keep the focus when the page is built again.
 * @param {{ id: string, label: string, value: string, options: [value: string, text: string][] }} list
 * @param {(value: string) => void} choose
 */
export function chooser({ id, label, value, options }, choose) {
  const items = options.map(([own, text]) => html("option", { value: own, selected: own === value }, text));
  const select = html("select", { id, change: () => choose(select.value) }, ...items);
  return html("label", {}, html("span", {}, label), select);
}

/**
 * Gives `parent` new children, among which `kept` stays in place of its namesake. A list forgets
 * the letters typed into it if it leaves the page even for a moment.
 * @param {Element} parent
 * @param {Node[]} children
 * @param {Element | null} kept
 */
export function refill(parent, children, kept) {
  const holdsNamesake = (/** @type {Node} */ child) =>
    child instanceof Element && (child.id === kept?.id || child.querySelector(`#${kept?.id}`) !== null);
  const holder = [...parent.children].find((child) => child.contains(kept));
  const index = holder ? children.findIndex(holdsNamesake) : -1;
  if (!holder || index < 0) return parent.replaceChildren(...children);
  for (const child of [...parent.childNodes]) if (child !== holder) child.remove();
  holder.before(...children.slice(0, index));
  holder.after(...children.slice(index + 1));
  if (holder !== kept) refill(holder, [...children[index].childNodes], kept);
}

/**
 * A title as a word that can stand in a file's name.
 * @param {string} title
 */
export function slug(title) {
  return (title.toLowerCase().replaceAll("'", "").match(/[\p{L}\p{N}]+/gu) ?? []).join("-");
}
