// Checks a report as a reader meets it: with a mouse and keyboard, and on a phone. Run by check-page.

const assert = require("node:assert/strict");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */

const [executablePath, report, screenshots] = process.argv.slice(2);
const address = pathToFileURL(report).href;
const args = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];
const devices = {
    desktop: { viewport: { width: 1280, height: 900 } },
    phone: { viewport: { width: 360, height: 740 }, hasTouch: true },
};

/** @param {Page} page */
async function checkFilter(page) {
    const box = page.locator("#filter input").first();
    // A report of one runtime has no filter.
    if ((await box.count()) === 0) return;
    const engine = await box.inputValue();
    const shown = () =>
        page.evaluate((engine) => {
            const owner = (/** @type {Element} */ one) => one.getAttribute("data-engine") || one.getAttribute("data-column");
            const marked = [...document.querySelectorAll("[data-engine], [data-column]")];
            const drawn = marked.filter((one) => one.checkVisibility() && one.getBoundingClientRect().width > 0);
            const own = drawn.filter((one) => owner(one) === engine).length;
            return { own, others: drawn.filter((one) => owner(one)).length - own };
        }, engine);
    const before = await shown();
    assert(before.own > 0, `nothing is shown of ${engine}`);
    await box.uncheck();
    assert.deepEqual(await shown(), { own: 0, others: before.others }, `the filter should hide ${engine} and no other`);
    await box.check();
    assert.deepEqual(await shown(), before, `the filter should bring ${engine} back`);
}

/**
 * @param {Page} page
 * @param {boolean} byTouch
 */
async function checkTips(page, byTouch) {
    const tip = page.locator("#tip");
    let checked = 0;
    for (const kind of [".curves", ".dots", ".heat", ".scroll"]) {
        const region = page.locator(`${kind}:visible:has([data-tip])`).first();
        if ((await region.count()) === 0) continue;
        const target = region.locator("[data-tip]").first();
        await target.evaluate((element) => element.scrollIntoView({ block: "center", inline: "center" }));
        // Marks may overlap, and the page answers for the nearest.
        await (byTouch ? target.tap({ force: true }) : target.hover({ force: true }));
        const box = await tip.boundingBox();
        assert(box, `no tooltip on ${kind}`);
        assert(box.x >= 0 && box.x + box.width <= (page.viewportSize()?.width ?? 0), `the tooltip on ${kind} leaves the screen`);
        await page.keyboard.press("Escape");
        assert(await tip.isHidden(), "Escape should close the tooltip");
        await region.press("ArrowRight");
        assert(await tip.isVisible(), `no tooltip on ${kind} by keyboard`);
        assert((await tip.textContent())?.endsWith((await target.getAttribute("data-tip")) ?? ""), `the wrong tooltip on ${kind}`);
        await region.blur();
        checked += 1;
    }
    assert(checked > 0, "nothing has a tooltip");
}

/** @param {Page} page */
async function checkTheme(page) {
    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await page.emulateMedia({ colorScheme: "dark" });
    const dark = await paper();
    assert.notEqual(dark, light, "the page should follow the system's theme");
    for (const expected of [light, dark]) {
        await page.locator("#theme").click();
        assert.equal(await paper(), expected, "the button should switch the theme");
    }
}

/** @param {Page} page */
async function checkLayout(page) {
    const excess = await page.evaluate(() => {
        for (const details of document.querySelectorAll("details")) details.open = true;
        return document.documentElement.scrollWidth - document.documentElement.clientWidth;
    });
    assert(excess <= 0, `the page is ${excess} px wider than the screen`);
}

async function main() {
    const browser = await chromium.launch({ executablePath, args });
    try {
        for (const [device, options] of Object.entries(devices)) {
            const page = await browser.newPage({ ...options, colorScheme: "light", offline: true });
            /** @type {string[]} */
            const faults = [];
            page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
            page.on("pageerror", (error) => faults.push(error.message));
            page.on("request", (request) => request.url() !== address && faults.push(`a request for ${request.url()}`));
            await page.goto(address);
            for (const colorScheme of screenshots ? /** @type {const} */ (["dark", "light"]) : []) {
                await page.emulateMedia({ colorScheme });
                await page.screenshot({ path: path.join(screenshots, `${device}-${colorScheme}.png`), fullPage: true });
            }
            assert.deepEqual(faults, []);
            await checkFilter(page);
            await checkTips(page, "hasTouch" in options);
            await checkTheme(page);
            await checkLayout(page);
            assert.deepEqual(faults, []);
            await page.close();
            console.log(`${device}: ok`);
        }
    } finally {
        await browser.close();
    }
}

main().catch((error) => {
    console.error(error);
    process.exitCode = 1;
});
