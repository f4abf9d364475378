// Checks that an address holds what the reader sees, for a link and for Back.

const assert = require("node:assert/strict");
const { WASMTIME, chip, chooseSuite, paper, scrolled, whole } = require("./reader.cjs");

/** @typedef {import("./reader.cjs").Page} Page */

/**
 * Opens the page's address as someone who was sent it would.
 * @param {Page} page
 */
async function followOwnAddress(page) {
    const link = page.url();
    await page.goto("about:blank");
    await page.goto(link);
}

/**
 * Whether a section's heading is in the window.
 * @param {Page} page
 * @param {string} id
 */
async function isInSight(page, id) {
    const box = await page.locator(`${id} h2`).boundingBox();
    return box !== null && box.y >= 0 && box.y < (page.viewportSize()?.height ?? 0);
}

/** @param {Page} page */
async function theAddressKeepsTheView(page) {
    await page.locator("#theme").click();
    await page.locator("#features").selectOption({ index: 1 });
    await chip(page, `Only ${WASMTIME}`).click();
    await page.locator("#features").selectOption({ index: 0 });
    await page.locator("#a").selectOption({ index: 1 });
    await page.locator("#benchmark").selectOption("codecs");
    await page.locator("#every-version > summary").click();
    await page.locator("#history-table > summary").click();
    await page.waitForURL(/history-table/);
    await page.locator("#compare h2 a").click();
    await page.waitForURL(/at=compare/);
    const state = async () => [await whole(page), await paper(page), await page.locator("#a").inputValue(), await scrolled(page)];
    const before = await state();
    await followOwnAddress(page);
    assert.deepEqual(await state(), before);
}

/** @param {Page} page */
async function nonsenseInTheAddressIsPassedOver(page) {
    const before = await whole(page);
    await page.goto(`${page.url()}#suite=none&measure=%&hide=none&a=1&b=1&benchmark=none&at=%3Cb%3E&theme=x`);
    await followOwnAddress(page);
    assert.equal(await whole(page), before);
}

/** @param {Page} page */
async function backUndoesAChoice(page) {
    const first = await whole(page);
    await chooseSuite(page, /^odd/);
    const second = await whole(page);
    await chip(page, "bun").click();
    for (const earlier of [second, first]) {
        await page.goBack();
        assert.match(page.url(), /report\.html/, "Back has left the page");
        assert.equal(await whole(page), earlier);
    }
    await page.goForward();
    assert.equal(await whole(page), second);
}

/** @param {Page} page */
async function backReturnsToTheLinkThatWasFollowed(page) {
    const link = page.locator("#each-benchmark").getByRole("link", { name: "codecs", exact: true });
    await link.evaluate((element) => element.scrollIntoView({ block: "center" }));
    const top = await scrolled(page);
    await link.click();
    assert.notEqual(await scrolled(page), top);
    await page.goBack();
    assert.equal(await scrolled(page), top);
}

/** @param {Page} page */
async function aLinkLandsOnTheSectionThatWasOpened(page) {
    await page.locator('nav [data-at="ranking"]').click();
    await page.locator("#failures > summary").click();
    await page.waitForURL(/open=failures/);
    await followOwnAddress(page);
    assert(await isInSight(page, "#failures"), page.url());
}

/** @param {Page} page */
async function aLinkLandsOnTheSectionThatWasScrolledTo(page) {
    await page.locator('nav [data-at="ranking"]').click();
    await page.locator("#history").evaluate((section) => section.scrollIntoView());
    await page.waitForURL(/at=history/);
    await followOwnAddress(page);
    assert(await isInSight(page, "#history"), page.url());
}

module.exports = {
    everywhere: [theAddressKeepsTheView, aLinkLandsOnTheSectionThatWasOpened],
    desktop: [
        nonsenseInTheAddressIsPassedOver,
        backUndoesAChoice,
        backReturnsToTheLinkThatWasFollowed,
        aLinkLandsOnTheSectionThatWasScrolledTo,
    ],
};
