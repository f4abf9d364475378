// What the checks share: names from the fixture, and ways to read and work the page. They go by ids,
// names and figures, and not by the wording of a report.

const assert = require("node:assert/strict");

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */
/** @typedef {Partial<Record<"everywhere" | "desktop" | "phone", ((page: Page) => Promise<void>)[]>>} Checks */

const WASMTIME = "wasmtime:cranelift";
/** The benchmarks of the view that the page opens with. */
const BENCHMARKS = ["auth", "codecs", "generichash", "scalarmult"];

/** @param {Page} page */
const whole = (page) => page.locator("main").innerText();
/** @param {Page} page */
const headlineOf = (page) => page.locator(".headline").innerText();
/** @param {Page} page */
const paper = (page) => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
/** @param {Page} page */
const scrolled = (page) => page.evaluate(() => Math.round(scrollY));
/** @param {Locator} list */
const optionsOf = (list) => list.locator("option").evaluateAll((all) => all.map((one) => one.getAttribute("value") ?? ""));
/** @param {Locator} within @param {string} name */
const button = (within, name) => within.getByRole("button", { name, exact: true });
/** @param {Page} page @param {string} name */
const chip = (page, name) => button(page.getByRole("toolbar"), name);
/** @param {Locator} within @param {number} column From 1. */
const columnOf = (within, column) => within.locator(`tbody tr > :nth-child(${column})`).allTextContents();
/** @param {string} text As `−12.0% faster`. */
const numberOf = (text) => Number.parseFloat(text.replace("−", "-").replace(",", ""));

/** @param {Page} page */
async function drawnRuntimes(page) {
    const marks = page.locator("#answer .plot [data-engine]");
    return [...new Set(await marks.evaluateAll((all) => all.map((one) => one.getAttribute("data-engine"))))].sort();
}

/**
 * @param {Page} page
 * @param {RegExp} name
 */
async function chooseSuite(page, name) {
    const suite = (await optionsOf(page.locator("#suite"))).find((one) => name.test(one));
    assert(suite, `no suite is called ${name}`);
    await page.locator("#suite").selectOption(suite);
}

/**
 * @param {Page} page
 * @param {Locator} table
 * @param {string} form
 */
async function copied(page, table, form) {
    await page.evaluate(() => navigator.clipboard.writeText(""));
    await button(table, `Copy as ${form}`).click();
    await table.getByText("Copied").waitFor();
    return page.evaluate(() => navigator.clipboard.readText());
}

/**
 * Calls `visit` on each view that the lists at the top lead to.
 * @param {Page} page
 * @param {() => Promise<void>} visit
 */
async function forEachView(page, visit, lists = ["#suite", "#measure", "#features"]) {
    const [id, ...inner] = lists;
    if (!id) return visit();
    const values = await optionsOf(page.locator(id));
    if (values.length === 0) await forEachView(page, visit, inner);
    for (const value of values) {
        await page.locator(id).selectOption(value);
        await forEachView(page, visit, inner);
    }
}

/**
 * What must hold on every view, with all its sections open.
 * @param {Page} page
 */
async function checkView(page) {
    const faults = await page.evaluate(() => {
        const found = [];
        const folded = [...document.querySelectorAll("details")].filter((details) => !details.open);
        for (const details of folded) details.open = true;
        const { scrollWidth, clientWidth } = document.documentElement;
        if (scrollWidth > clientWidth) found.push(`the page is ${scrollWidth - clientWidth} px wider than the screen`);
        for (const table of document.querySelectorAll(".scroll")) if (table.scrollLeft !== 0) found.push("a table opens scrolled");
        for (const coloured of document.querySelectorAll("main :is(span, b):is(.good, .bad)")) {
            if (!/faster|slower|smaller|larger/.test(coloured.textContent ?? "")) found.push(`coloured: ${coloured.textContent}`);
        }
        for (const mark of document.querySelectorAll("sup")) {
            const notes = mark.closest("section, .section")?.textContent ?? "";
            if (!mark.title.split("\n").every((caveat) => notes.includes(caveat))) found.push(`no note nearby for: ${mark.title}`);
        }
        for (const label of document.querySelectorAll(".plot text")) {
            const [own, plot] = [label, label.closest(".plot") ?? label].map((one) => one.getBoundingClientRect());
            if (own.left < plot.left - 1 || own.right > plot.right + 1) found.push(`cut off: ${label.textContent}`);
            const notes = label.closest("figure")?.querySelector(".footnotes")?.textContent ?? "";
            const mark = label.textContent?.match(/†\d*/);
            if (mark && !notes.includes(`${mark[0]} `)) found.push(`a chart does not spell out its ${mark[0]}`);
        }
        const main = document.querySelector("main");
        found.push(...(main?.innerHTML.match(/.{0,40}\b(NaN|undefined|null|Infinity|\[object)\b.{0,40}/g) ?? []));
        if (main?.querySelector("img")) found.push("a name has become markup");
        for (const details of folded) details.open = false;
        return found;
    });
    assert.deepEqual(faults, [], page.url());
}

module.exports = {
    BENCHMARKS,
    WASMTIME,
    button,
    checkView,
    chip,
    chooseSuite,
    columnOf,
    copied,
    drawnRuntimes,
    forEachView,
    headlineOf,
    numberOf,
    optionsOf,
    paper,
    scrolled,
    whole,
};
