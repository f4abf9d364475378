// Checks the page on paper.

const assert = require("node:assert/strict");
const { forEachView, paper, scrolled, whole } = require("./reader.cjs");

/** @typedef {import("./reader.cjs").Page} Page */

/** The width of A4 inside margins of 1 cm, in CSS pixels. */
const PAPER_WIDTH = 718;

/**
 * Lays the page out as printing does: after the event, at the paper's width, and with no chance
 * for the script to answer that. Gives what a reader of the paper would miss.
 * @param {Page} page
 */
async function faultsOnPaper(page) {
    await page.emulateMedia({ media: "print" });
    const faults = await page.evaluate((width) => {
        dispatchEvent(new Event("beforeprint"));
        document.body.style.width = `${width}px`;
        const edge = document.body.getBoundingClientRect().right + 1;
        const found = [];
        for (const part of document.querySelectorAll(".plot text, th, td, pre")) {
            if (!part.checkVisibility()) found.push(`not printed: ${part.textContent}`);
            else if (part.getBoundingClientRect().right > edge) found.push(`cut off: ${part.textContent}`);
        }
        const label = document.querySelector(".plot text");
        for (const ink of [getComputedStyle(document.body).color, ...(label ? [getComputedStyle(label).fill] : [])]) {
            if (ink.match(/\d+/g)?.some((channel) => Number(channel) > 128)) found.push(`pale: ${ink}`);
        }
        const titles = () => [...document.querySelectorAll("#each-benchmark thead th")].map((title) => title.textContent?.replace(/†[\d,]+/, ""));
        const printed = titles();
        document.body.style.width = "";
        dispatchEvent(new Event("afterprint"));
        found.push(...titles().filter((title) => !printed.includes(title)).map((title) => `no column for ${title}`));
        return found;
    }, PAPER_WIDTH);
    await page.emulateMedia({ media: "screen" });
    return faults;
}

/** @param {Page} page */
async function everyViewFitsOnPaper(page) {
    await page.locator("#theme").click();
    await forEachView(page, async () => assert.deepEqual(await faultsOnPaper(page), [], page.url()));
}

/** @param {Page} page */
async function printingLeavesThePageAsItWas(page) {
    await page.locator("#theme").click();
    await page.locator('nav [data-at="history"]').click();
    const state = async () => [await whole(page), await paper(page), await scrolled(page), page.url()];
    const before = await state();
    await page.pdf();
    assert.deepEqual(await state(), before);
}

module.exports = {
    desktop: [everyViewFitsOnPaper, printingLeavesThePageAsItWas],
};
