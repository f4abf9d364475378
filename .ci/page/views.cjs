// Checks what each view says, and that its parts agree.

const assert = require("node:assert/strict");
const { checkView, columnOf, forEachView, headlineOf, paper, whole } = require("./reader.cjs");

/** @typedef {import("./reader.cjs").Page} Page */

/** @param {Page} page */
async function answerComesFirst(page) {
    assert.match(await headlineOf(page), /node .*\d× \(/);
    assert.match(await page.locator(".answer").innerText(), /wasmtime.*22\.0\.0.*46\.0\.1.*−\d.*% \(.+ to .+\)/);
    const chart = await page.locator("#answer .plot").boundingBox();
    assert(chart && chart.y < 0.8 * (page.viewportSize()?.height ?? 0), `the chart starts at ${chart?.y} px`);
}

/** @param {Page} page */
async function aVersionHasOneFigure(page) {
    const bare = (/** @type {string} */ text) => text.replace(/†[\d,]+/, "");
    const [names, figures] = await Promise.all([2, 3].map((column) => columnOf(page.locator("#ranking"), column)));
    const [allNames, allFigures] = await Promise.all([1, 2].map((column) => columnOf(page.locator("#every-version"), column)));
    const labels = await page.locator("#answer .plot text").allTextContents();
    assert.equal(names.length, 3);
    for (const [index, name] of names.entries()) {
        const figure = bare(figures[index]);
        assert.equal(bare(allFigures[allNames.indexOf(name)]), figure, name);
        assert(labels.some((label) => label.startsWith(`${name}: ${figure.split(" ")[0]}`)), `${name} in the chart`);
    }
}

/** @param {Page} page */
async function everyViewCanBeChosen(page) {
    const seen = new Set();
    await forEachView(page, async () => {
        await checkView(page);
        seen.add(await whole(page));
    });
    const views = await page.evaluate(() => JSON.parse(document.getElementById("data")?.textContent ?? "").views.length);
    assert(views >= 7, `the page has only ${views} views`);
    assert.equal(seen.size, views, "some view cannot be reached, or shows what another does");
}

/** @param {Page} page */
async function aComparisonHasAPage(page) {
    await page.goto(new URL("comparison.html", page.url()).href);
    assert.match(await page.locator("#answer").innerText(), /−11\.5%/);
    assert.match(await page.locator("tbody tr", { hasText: "auth" }).first().innerText(), /−21\.7%/);
    await checkView(page);
}

/** @param {Page} page */
async function bothThemesWork(page) {
    const light = await paper(page);
    await page.emulateMedia({ colorScheme: "dark" });
    await page.waitForSelector("[data-theme=dark]");
    const dark = await paper(page);
    assert.notEqual(dark, light, "the page should follow the system's theme");
    for (const expected of [light, dark]) {
        await page.locator("#theme").click();
        assert.equal(await paper(page), expected, "the button should switch the theme");
    }
}

module.exports = {
    everywhere: [answerComesFirst, everyViewCanBeChosen, aComparisonHasAPage],
    desktop: [aVersionHasOneFigure, bothThemesWork],
};
