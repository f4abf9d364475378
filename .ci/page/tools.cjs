// Checks the sections in which a reader asks a question: two versions, and one benchmark's history.

const assert = require("node:assert/strict");
const { BENCHMARKS, WASMTIME, button, checkView, chooseSuite, columnOf, headlineOf, numberOf, optionsOf } = require("./reader.cjs");

/** @typedef {import("./reader.cjs").Page} Page */

/** @param {Page} page */
async function twoVersionsCanBeCompared(page) {
    const section = page.locator("#compare");
    const versions = await optionsOf(page.locator("#a"));
    const own = versions.filter((version) => version.startsWith(`${WASMTIME}@`));
    await page.locator("#a").selectOption(own[0]);
    await page.locator("#b").selectOption(own[own.length - 1]);
    const [, overall, interval] = (await section.locator(".finding").innerText()).match(/^(\S+%) [a-z ]+ (\(.*?\))/) ?? [];
    assert((await page.locator(".answer").innerText()).includes(`${overall} ${interval}`), "the ends should agree with the answer");
    const changes = await columnOf(section, 2);
    assert.equal(changes.length, BENCHMARKS.length);
    for (const change of changes) assert.match(change, /^[−+]?[\d.]+% (faster|slower|same|inconclusive|no verdict.*†)/);
    assert.match(await section.innerText(), /no verdict, as where the code lies/);
    const percents = changes.map(numberOf);
    assert.deepEqual(percents, [...percents].sort((a, b) => a - b));
    const verdict = await section.locator("tbody tr > :nth-child(2)").first().boundingBox();
    assert(verdict && verdict.x + verdict.width <= (page.viewportSize()?.width ?? 0), "the verdicts are cut off");

    await button(section, "Swap").click();
    const back = (await columnOf(section, 2)).map(numberOf).reverse();
    for (const [index, percent] of percents.entries()) {
        assert(Math.abs((1 + percent / 100) * (1 + back[index] / 100) - 1) < 0.005, `${percent}% is not the inverse of ${back[index]}%`);
    }
    for (const version of versions.filter((version) => version !== own[0])) {
        await page.locator("#a").selectOption(version);
        assert.match(await section.locator(".finding").innerText(), /^[−+]?\d.*%.* 4 of 4/, version);
    }
    await checkView(page);
}

/** @param {Page} page */
async function aClearChangeBetweenTiedRuntimesIsExplained(page) {
    const finding = page.locator("#compare .finding");
    await page.locator("#a").selectOption("bun@1.3.14");
    assert.doesNotMatch(await finding.innerText(), /ranking/);
    await chooseSuite(page, /^odd/);
    await page.locator("#b").selectOption(`${WASMTIME}@46.0.1`);
    assert.match(await headlineOf(page), /wasmtime.*bun/);
    assert.match(await finding.innerText(), /faster.*ranking/);
}

/** @param {Page} page */
async function aBenchmarkHasAHistory(page) {
    await page.locator("#each-benchmark").getByRole("link", { name: "scalarmult", exact: true }).click();
    assert.equal(await page.locator("#benchmark").inputValue(), "scalarmult");
    const section = page.locator("#history");
    assert(Math.abs((await section.boundingBox())?.y ?? 999) < 100, "the link should go to the history");
    assert.match(await section.innerText(), /X25519/);
    const drawn = await section.locator(".plot").innerHTML();
    await page.locator("#benchmark").selectOption("auth");
    assert.notEqual(await section.locator(".plot").innerHTML(), drawn);
    assert.deepEqual((await columnOf(section, 1)).length, (await optionsOf(page.locator("#a"))).length);
}

module.exports = {
    everywhere: [twoVersionsCanBeCompared, aBenchmarkHasAHistory],
    desktop: [aClearChangeBetweenTiedRuntimesIsExplained],
};
