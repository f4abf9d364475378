// Checks copied tables and saved charts, which must make sense without the page.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const { button, chip, chooseSuite, columnOf, copied, forEachView, numberOf } = require("./reader.cjs");

/** @typedef {import("./reader.cjs").Page} Page */
/** @typedef {import("./reader.cjs").Locator} Locator */

/**
 * @param {Page} page
 * @param {Locator} save
 */
async function saved(page, save) {
    const [download] = await Promise.all([page.waitForEvent("download"), save.click()]);
    return fs.readFileSync(await download.path());
}

/** @param {Page} page */
async function chartsCanBeSaved(page) {
    const figures = await page.locator("figure").all();
    assert.equal(figures.length, 2);
    for (const figure of figures) {
        for (const [form, type] of [["SVG", "image/svg+xml"], ["PNG", "image/png"]]) {
            const file = await saved(page, button(figure, `Save as ${form}`));
            // As an image, it has none of the page's styles.
            const { white, coloured } = await page.evaluate(async (source) => {
                const image = Object.assign(new Image(), { src: source });
                await image.decode();
                const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
                context?.drawImage(image, 0, 0);
                const pixels = [...new Uint32Array(context?.getImageData(0, 0, image.width, image.height).data.buffer ?? new ArrayBuffer(0))];
                const share = (/** @type {(pixel: number) => boolean} */ holds) => pixels.filter(holds).length / pixels.length;
                return { white: share((pixel) => pixel === 0xffffffff), coloured: share((pixel) => Math.abs((pixel & 255) - ((pixel >> 16) & 255)) > 80) };
            }, `data:${type};base64,${file.toString("base64")}`);
            assert(white > 0.8 && coloured > 0.001, `the ${form} is ${white} white and ${coloured} coloured`);
        }
    }
}

/**
 * The rows of a CSV, each with as many fields as the first.
 * @param {string} text
 */
function parsed(text) {
    const fields = (/** @type {string} */ line) =>
        [...`${line},`.matchAll(/(?:"((?:[^"]|"")*)"|([^,"]*)),/g)].map(([, quoted, bare]) => quoted?.replaceAll('""', '"') ?? bare);
    const rows = text.trimEnd().split("\n").map(fields);
    assert.deepEqual([...new Set(rows.map((row) => row.length))], [rows[0].length], text);
    return rows;
}

/**
 * @param {string} text
 * @param {(RegExp | string)[]} parts
 */
function holds(text, parts) {
    const missing = parts.filter((part) => (typeof part === "string" ? !text.includes(part) : !part.test(text)));
    assert.deepEqual(missing, [], text);
}

/** A copy of the first view names its suite, build and machine, and explains ×, brackets and `*`. */
const CONTEXT = ["libsodium", "baseline", "AMD EPYC", "native", "95%", /\* .*stands in/i];

/** @param {Page} page */
async function aSavedChartStandsAlone(page) {
    const words = async () => {
        const file = await saved(page, button(page.locator("#answer figure"), "Save as SVG"));
        return file.toString().replace(/<[^>]+>/g, " ").replace(/ +/g, " ");
    };
    await chip(page, "bun").click();
    const changes = (await page.locator(".answer").innerText()).match(/[−+][\d.]+%/g) ?? [];
    holds(await words(), [...CONTEXT, "2× is", "Hidden: bun", changes[0] ?? "an overall change", ...changes]);
    await chooseSuite(page, /^libsodium.*2/);
    await page.locator("#measure").selectOption("memory");
    const marked = await words();
    assert.doesNotMatch(marked.replace("† marks", ""), /†(?!\d)/, "each mark should have the number of its caveat");
    holds(marked, [/†1 .*library/]);
}

/** @param {Page} page */
async function everyTableCanBeCopied(page) {
    for (const summary of await page.locator("details[id] > summary").all()) await summary.click();
    const tables = await page.locator(".table").all();
    assert(tables.length >= 6);
    for (const table of tables) {
        const rows = (await copied(page, table, "Markdown")).split("\n").filter((line) => line.startsWith("|"));
        const count = await table.locator("tbody tr").count();
        assert([2, 3].includes(rows.length - count), `${count} rows became\n${rows.join("\n")}`);
        assert.equal(new Set(rows.map((row) => row.split(/(?<!\\)\|/).length)).size, 1, rows.join("\n"));
        assert.equal(parsed(await copied(page, table, "CSV")).length, rows.length - 1);
    }
}

/** @param {Page} page */
async function aCopiedTableStandsAlone(page) {
    await chip(page, "bun").click();
    const section = page.locator("#compare");
    const overall = await section.locator(".finding b").innerText();
    holds(await copied(page, section, "Markdown"), [...CONTEXT, "2× is", "Hidden: bun", overall, "at least 2%"]);
    holds(await copied(page, section, "CSV"), [...CONTEXT, "Hidden: bun", `,${String(numberOf(overall)).slice(0, -1)}`]);
    await chooseSuite(page, /^odd/);
    holds(await copied(page, page.locator("#ranking"), "Markdown"), ["odd", /\) †1/, /^- †1 ./m]);
    holds(await copied(page, page.locator("#ranking"), "CSV"), ["odd", "library"]);
}

/** @param {Page} page */
async function csvHoldsNumbers(page) {
    const [heading, , ...changes] = parsed(await copied(page, page.locator("#compare"), "CSV"));
    const shown = await columnOf(page.locator("#compare"), 2);
    const expected = shown.map((text) => [...(text.match(/[−+]?[\d.]+(?=%)/g) ?? []).map(numberOf), text.match(/% ([a-z ]+)(?:†[\d,]+)? \(/)?.[1]]);
    assert.deepEqual(changes.map(([, value, low, high, verdict]) => [...[value, low, high].map(Number), verdict]), expected);
    assert.match(heading[1], /\(%\)$/);

    await forEachView(page, async () => {
        // Waiting for the clipboard after each of so many buttons would take long.
        const texts = await page.locator("button", { hasText: "Copy as CSV" }).evaluateAll((buttons) => {
            /** @type {string[]} */
            const all = [];
            navigator.clipboard.writeText = async (text) => void all.push(text);
            for (const one of buttons) one.dispatchEvent(new MouseEvent("click"));
            return all;
        });
        assert(texts.length > 0);
        const prose = texts.flatMap(parsed).flat().filter((field) => /^'?[−+]?[\d.,]+(%|×|\/s| [µmn]?s\b| [KM]iB)/.test(field));
        assert.deepEqual(prose, [], page.url());
    });
}

/** @param {Page} page */
async function aRefusedCopySaysSo(page) {
    await page.evaluate(() => {
        navigator.clipboard.writeText = () => Promise.reject(new Error("refused"));
    });
    await button(page.locator("#ranking"), "Copy as CSV").click();
    assert.match(await page.locator("#ranking .actions").innerText(), /refused/);
}

/** @param {Page} page */
async function namesStayText(page) {
    await chooseSuite(page, /^odd/);
    const table = page.locator("#each-benchmark");
    const names = ["<img src=x onerror=alert(1)>", "=1+1", 'a|b, "c" & d', "trap"];
    assert.deepEqual(await table.locator("tbody a").allTextContents(), names);
    const rows = parsed(await copied(page, table, "CSV")).slice(1);
    assert.deepEqual(rows.map(([name]) => name), names.map((name) => name.replace(/^=/, "'=")));
    holds(await copied(page, table, "Markdown"), ["\n| \\<img", '\n| a\\|b, "c" \\& d ']);
    await table.getByRole("link", { name: names[2] }).click();
    await page.waitForURL(/benchmark=/);
    await page.reload();
    assert.equal(await page.locator("#benchmark").inputValue(), names[2]);
}

module.exports = {
    desktop: [
        chartsCanBeSaved,
        aSavedChartStandsAlone,
        everyTableCanBeCopied,
        aCopiedTableStandsAlone,
        csvHoldsNumbers,
        aRefusedCopySaysSo,
        namesStayText,
    ],
};
