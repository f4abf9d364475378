// Checks what sets much side by side: measures, hosts, builds, and releases of very different speeds.

const assert = require("node:assert/strict");
const { WASMTIME, checkView, chip, chooseSuite, columnOf, copied } = require("./reader.cjs");

/** @typedef {import("./reader.cjs").Page} Page */

/** @param {Page} page */
const openAltered = (page) => page.goto(new URL("altered.html", page.url()).href);

/** @param {Page} page */
async function measuresStandSideBySide(page) {
    await chooseSuite(page, /^libsodium.*2/);
    await page.locator("#measure").selectOption("memory");
    const section = page.locator("#every-measure");
    assert.deepEqual(await section.locator("thead th").allTextContents(), ["Runtime", "Compiled size", "Peak memory"]);
    const bare = (/** @type {string[]} */ texts) => texts.map((text) => text.replace(/†[\d,]+/, ""));
    const [ranked, peaks] = [bare(await columnOf(page.locator("#ranking"), 3)), bare(await columnOf(section, 3))];
    assert(ranked.length > 1 && ranked.every((figure) => peaks.includes(figure)), `${ranked} against ${peaks}`);
    assert.doesNotMatch(await copied(page, section, "Markdown"), /^\*\*.*peak memory/, "a copy should not be titled by one measure");
    await chip(page, "node").click();
    assert.doesNotMatch(await section.locator("table").innerText(), /node/);
}

/** @param {Page} page */
async function hostsStandSideBySide(page) {
    await openAltered(page);
    const section = page.locator("#hosts-side-by-side");
    assert.deepEqual(await section.locator("thead th").allTextContents(), ["Runtime", "example", "other"]);
    const changes = await section.locator("tbody tr", { hasText: /wasmtime.*→/ }).locator("td").allTextContents();
    assert(changes.length === 2 && changes.every((change) => /^−\d.*% /.test(change)) && changes[0] !== changes[1], `${changes}`);
    assert.match(await copied(page, section, "Markdown"), /AMD EPYC.*Another processor/);
    await checkView(page);
}

/** @param {Page} page */
async function theBestBuildHasAChart(page) {
    await page.locator("#features").selectOption("lime1+simd128");
    const plot = page.locator("#best-build-by-year .plot");
    assert.match((await plot.textContent()) ?? "", /wasmtime\S* 46\.0\.1\* on baseline: 1\.91×/);
    // A mark for each of its four dates, and one beside its name.
    assert.equal(await plot.locator(`[data-engine="${WASMTIME}"]`).count(), 5);
    await chip(page, WASMTIME).click();
    assert.equal(await plot.locator(`[data-engine="${WASMTIME}"]`).count(), 0);
}

/** @param {Page} page */
async function aVerySlowReleaseFlattensNothing(page) {
    await openAltered(page);
    const labels = await page.locator("#answer .plot text").allTextContents();
    const ticks = labels.filter((label) => /^[\d.]+×$/.test(label)).map(Number.parseFloat);
    assert(ticks.length > 2 && Math.max(...ticks) < 4, `the axis has ${ticks}`);
    assert(labels.includes("↑84.3×"), `${labels}`);
    assert.match(await page.locator("#answer figcaption").innerText(), /wasmtime\S* 22\.0\.0 at 84\.3×/);
}

module.exports = {
    everywhere: [hostsStandSideBySide, theBestBuildHasAChart, aVerySlowReleaseFlattensNothing],
    desktop: [measuresStandSideBySide],
};
