// Checks hiding runtimes: what goes, what stays, and what the ranking then says.

const assert = require("node:assert/strict");
const { WASMTIME, chip, chooseSuite, columnOf, drawnRuntimes, forEachView, headlineOf, scrolled, whole } = require("./reader.cjs");

/** @typedef {import("./reader.cjs").Page} Page */

/** @param {Page} page */
async function runtimesCanBeHidden(page) {
    const [all, before] = [await drawnRuntimes(page), await whole(page)];
    await page.evaluate(() => scrollTo(0, 60));
    await chip(page, WASMTIME).click();
    assert.equal(await scrolled(page), 60, "a click should not scroll the page");
    assert.deepEqual(await drawnRuntimes(page), all.filter((name) => name !== WASMTIME));
    assert(!(await columnOf(page.locator("#ranking"), 2)).some((name) => name.includes(WASMTIME)));
    await chip(page, `Only ${WASMTIME}`).click();
    assert.deepEqual(await drawnRuntimes(page), [WASMTIME]);
    await chip(page, "bun").click();
    assert.deepEqual(await columnOf(page.locator("#ranking"), 1), ["1", "2"]);
    await chip(page, "All").click();
    assert.equal(await whole(page), before);
}

/** @param {Page} page */
async function hidingOneRuntimeHidesNoOther(page) {
    await chip(page, "bun").click();
    await chooseSuite(page, /^odd/);
    assert.deepEqual(await drawnRuntimes(page), ["deno", "node", "wasm2c", "wasmer:cranelift", WASMTIME]);
    await chip(page, "deno").click();
    await chooseSuite(page, /^libsodium.*4/);
    await chip(page, "bun").click();
    await chooseSuite(page, /^odd/);
    assert.deepEqual(await drawnRuntimes(page), ["bun", "node", "wasm2c", "wasmer:cranelift", WASMTIME]);
}

/** @param {Page} page */
async function theHeadlineSaysWhatIsHidden(page) {
    assert.doesNotMatch(await headlineOf(page), /hidden/);
    await chip(page, "node").click();
    assert.match(await headlineOf(page), /node hidden: wasmtime/);
    await chip(page, "Only bun").click();
    assert.match(await headlineOf(page), /node and wasmtime:cranelift hidden: bun/);
}

/** @param {Page} page */
async function runtimesWithNoFigureStay(page) {
    const failures = () => page.locator("#failures").textContent();
    const before = await failures();
    assert.match(before ?? "", /wamr/);
    await chip(page, "Only node").click();
    assert.equal(await failures(), before);
    // Node has a peak memory but no compiled size, and so no button there to show it again.
    await chooseSuite(page, /^libsodium.*2/);
    await page.locator("#measure").selectOption("memory");
    await chip(page, "All").click();
    await chip(page, "node").click();
    await page.locator("#measure").selectOption("size");
    assert.match((await failures()) ?? "", /node/);
}

/**
 * The ranks that the page opens with are the report's own, and those after hiding are the script's.
 * Counting each runtime's clear wins and losses, shown two at a time, must give the former.
 * @param {Page} page
 */
async function theScriptRanksAsTheReportDoes(page) {
    const ranking = page.locator("#ranking");
    await forEachView(page, async () => {
        const [ranks, names] = [await columnOf(ranking, 1), await columnOf(ranking, 2)];
        const leaders = await page.locator(".headline b").allTextContents();
        if (names.length > 0) assert.deepEqual(leaders, names.filter((_, index) => /^1(–|$)/.test(ranks[index])), page.url());
    });
    await chooseSuite(page, /^odd/);
    const [address, ranks, names] = [page.url(), await columnOf(ranking, 1), await columnOf(ranking, 2)];
    assert(new Set(ranks).size > 1 && ranks.join().includes("–"), `the fixture should have ties and clear gaps: ${ranks}`);
    const counted = names.map(() => [1, names.length]);
    for (let second = 1; second < names.length; second += 1) {
        for (let first = 0; first < second; first += 1) {
            const others = names.filter((_, index) => index !== first && index !== second);
            await page.goto(address + others.map((name) => `&hide=${name.split(" ")[0]}`).join(""));
            const pair = (await columnOf(ranking, 1)).join();
            if (pair === "1–2,1–2") continue;
            assert.equal(pair, "1,2");
            counted[first][1] -= 1;
            counted[second][0] += 1;
        }
    }
    assert.deepEqual(counted.map((ends) => [...new Set(ends)].join("–")), ranks);
}

/** @param {Page} page */
async function theAxisFitsWhatIsShown(page) {
    const highestTick = async () => {
        const labels = await page.locator("#answer .plot text").allTextContents();
        return Math.max(...labels.filter((label) => /^[\d.]+ MiB$/.test(label)).map(Number.parseFloat));
    };
    await chooseSuite(page, /^libsodium.*2/);
    await page.locator("#measure").selectOption("memory");
    const withNode = await highestTick();
    await chip(page, `Only ${WASMTIME}`).click();
    const alone = await highestTick();
    assert(alone > 0 && alone < withNode, `the axis reaches ${withNode} MiB with Node, and ${alone} without`);
}

module.exports = {
    everywhere: [runtimesCanBeHidden],
    desktop: [hidingOneRuntimeHidesNoOther, theHeadlineSaysWhatIsHidden, runtimesWithNoFigureStay, theScriptRanksAsTheReportDoes, theAxisFitsWhatIsShown],
};
