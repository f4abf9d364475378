// Checks working the page with a mouse, a finger and a keyboard.

const assert = require("node:assert/strict");
const { WASMTIME, chip, chooseSuite, drawnRuntimes, scrolled } = require("./reader.cjs");

/** @typedef {import("./reader.cjs").Page} Page */

/** @param {Page} page */
async function marksHaveTips(page) {
    const tip = page.locator("#answer .tip");
    const mark = page.locator(`#answer .plot [data-engine="${WASMTIME}"]`).first();
    const hasTouch = await page.evaluate(() => navigator.maxTouchPoints > 0);
    // The page answers for the nearest mark, whatever lies over it.
    await (hasTouch ? mark.tap({ force: true }) : mark.hover({ force: true }));
    assert.match(await tip.innerText(), /^wasmtime.*\n.*× \(/);
    const box = await tip.boundingBox();
    assert(box && box.x >= 0 && box.x + box.width <= (page.viewportSize()?.width ?? 0), "the tooltip leaves the screen");
}

/** @param {Page} page */
async function theKeyboardIsEnough(page) {
    const focused = page.locator(":focus");
    const tip = page.locator("#answer .tip");
    for (let tabs = 0; (await page.locator(".plot:focus").count()) === 0; tabs += 1) {
        assert(tabs < 8, "the chart is too many Tabs away");
        await page.keyboard.press("Tab");
    }
    await page.keyboard.press("ArrowRight");
    const first = await tip.innerText();
    await page.keyboard.press("ArrowRight");
    assert.notEqual(await tip.innerText(), first);
    await page.keyboard.press("Escape");
    assert(await tip.isHidden(), "Escape should close the tooltip");

    await page.keyboard.press("Shift+Tab");
    const top = await scrolled(page);
    for (const key of ["ArrowRight", "ArrowRight", "ArrowRight", "Enter"]) await page.keyboard.press(key);
    assert.equal(`Only ${await drawnRuntimes(page)}`, await focused.getAttribute("aria-label"), "the focus should stay");
    assert.equal(await scrolled(page), top, "the keys should not scroll the page");

    await page.locator("#suite").focus();
    const title = await page.title();
    await page.keyboard.press("ArrowDown");
    assert.notEqual(await page.title(), title);
    assert.equal(await focused.getAttribute("id"), "suite");
}

/**
 * In each list, the last letter alone would choose another entry.
 * @param {Page} page
 */
async function typingInAListFindsTheWholeWord(page) {
    await page.locator("#benchmark").focus();
    await page.keyboard.type("sca");
    assert.equal(await page.locator("#benchmark").inputValue(), "scalarmult");
    assert.match(await page.locator("#history").innerText(), /X25519/);

    await page.locator("#b").focus();
    await page.keyboard.type("bun");
    assert.match(await page.locator("#b").inputValue(), /^bun@/);
    assert.match(await page.locator("#compare thead").innerText(), /B: bun/);

    await page.locator("#suite").focus();
    await page.keyboard.type("bro");
    assert.match(await page.title(), /^broken/);
}

/** @param {Page} page */
async function rowsStayWhereTheyWereScrolled(page) {
    await chooseSuite(page, /^odd/);
    const [toolbar, table] = [page.getByRole("toolbar"), page.locator("#each-benchmark .scroll")];
    await table.evaluate((element) => element.scrollTo({ left: 50 }));
    await chip(page, "wasm2c").evaluate((element) => element.scrollIntoView({ inline: "center", block: "center" }));
    const lefts = () => Promise.all([toolbar, table].map((one) => one.evaluate((element) => element.scrollLeft)));
    const before = await lefts();
    assert(!before.includes(0), "both should be wider than the screen");
    await chip(page, "wasm2c").tap();
    assert.equal(await chip(page, "wasm2c").getAttribute("aria-pressed"), "false");
    assert.deepEqual(await lefts(), before);
}

module.exports = {
    everywhere: [marksHaveTips],
    desktop: [theKeyboardIsEnough, typingInAListFindsTheWholeWord],
    phone: [rowsStayWhereTheyWereScrolled],
};
