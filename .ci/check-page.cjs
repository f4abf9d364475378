// Runs the checks in page/ on the pages that check-page makes, on a desktop and on a phone. Each check
// meets a page as a reader does. None is skipped, so a page that lacks something fails.

const assert = require("node:assert/strict");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** @typedef {import("./page/reader.cjs").Page} Page */
/** @typedef {import("./page/reader.cjs").Checks} Checks */

const [executablePath, pages, screenshots] = process.argv.slice(2);
const report = pathToFileURL(path.join(pages, "report.html")).href;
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
    phone: { viewport: { width: 390, height: 844 }, hasTouch: true },
};

/** @param {Page} page */
async function takeScreenshots(page) {
    for (const theme of ["light", "dark"]) {
        await page.goto(`${report}#theme=${theme}`);
        await page.waitForSelector(`[data-theme=${theme}]`);
        await page.screenshot({ path: path.join(screenshots, `${page.viewportSize()?.width}-${theme}.png`), fullPage: true });
    }
    const margin = { top: "1cm", right: "1cm", bottom: "1cm", left: "1cm" };
    await page.pdf({ path: path.join(screenshots, "printed.pdf"), format: "A4", margin });
}

/** @type {Checks[]} */
const subjects = [
    { everywhere: screenshots ? [takeScreenshots] : [] },
    require("./page/views.cjs"),
    require("./page/overviews.cjs"),
    require("./page/hiding.cjs"),
    require("./page/tools.cjs"),
    require("./page/addresses.cjs"),
    require("./page/controls.cjs"),
    require("./page/copies.cjs"),
    require("./page/printing.cjs"),
];

/**
 * Runs a check on a fresh page, which must load nothing and raise no error.
 * @param {Page} page
 * @param {(page: Page) => Promise<void>} check
 */
async function run(page, check) {
    /** @type {string[]} */
    const faults = [];
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("request", (request) => !request.isNavigationRequest() && faults.push(`a request for ${request.url()}`));
    await page.goto(report);
    await check(page).catch((error) => faults.push(error.stack));
    await page.close();
    return faults;
}

async function main() {
    const browser = await chromium.launch({ executablePath, args });
    try {
        for (const device of /** @type {const} */ (["desktop", "phone"])) {
            const permissions = ["clipboard-read", "clipboard-write"];
            const context = await browser.newContext({ ...devices[device], colorScheme: "light", offline: true, permissions });
            for (const check of subjects.flatMap((checks) => [...(checks.everywhere ?? []), ...(checks[device] ?? [])])) {
                const faults = await run(await context.newPage(), check);
                console.log(`${device}, ${check.name}: ${faults.join("\n") || "ok"}`);
                if (faults.length > 0) process.exitCode = 1;
            }
        }
        const page = await browser.newPage({ javaScriptEnabled: false, offline: true });
        await page.goto(report);
        assert.match(await page.locator("noscript pre").innerText(), /wasmtime.*\d×/, "with no script, the page should show the text");
    } finally {
        await browser.close();
    }
}

main().catch((error) => {
    console.error(error);
    process.exitCode = 1;
});
