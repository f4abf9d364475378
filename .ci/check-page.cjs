// Checks a report as a reader meets it: with a mouse and keyboard, and on a phone. Run by check-page,
// on the page that page-runs makes. No check is skipped, so a page that lacks something fails.

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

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
    phone: { viewport: { width: 390, height: 844 }, hasTouch: true },
};
const RUNTIME = "wasmtime:cranelift";
const COMPARE = "#compare-two-versions";
const HISTORY = "#one-benchmarks-history";

/** @param {Page} page */
const isPhone = (page) => page.viewportSize()?.width === devices.phone.viewport.width;
/** @param {Page} page */
const whole = (page) => page.locator("main").innerText();
/** @param {Page} page */
const paper = (page) => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
/** @param {Page} page */
const scrolled = (page) => page.evaluate(() => Math.round(scrollY));
/** @param {Locator} list */
const optionsOf = (list) => list.locator("option").evaluateAll((all) => all.map((one) => one.getAttribute("value") ?? ""));
/** @param {Locator} within @param {string} name */
const button = (within, name) => within.getByRole("button", { name, exact: true });
/** @param {Locator} within @param {number} column From 1. */
const columnOf = (within, column) => within.locator(`tbody tr > :nth-child(${column})`).allTextContents();
/** @param {string} text As `−12.0% faster`. */
const percentOf = (text) => Number.parseFloat(text.replace("−", "-"));

/** @param {Page} page */
async function drawnRuntimes(page) {
    const marks = page.locator("#answer .plot [data-engine]");
    return [...new Set(await marks.evaluateAll((all) => all.map((one) => one.getAttribute("data-engine"))))].sort();
}

/** @param {Page} page */
async function answerComesFirst(page) {
    const headline = await page.locator(".headline").innerText();
    assert.match(headline, /^Fastest .+ at \d.*× \(/);
    assert.match(await page.locator(".answer").innerText(), /wasmtime.* from \S+ to \S+: [−+]\d.*% \(.+ to .+\)/);
    const chart = await page.locator("#answer .plot").boundingBox();
    assert(chart && chart.y < 0.8 * (page.viewportSize()?.height ?? 0), `the chart starts at ${chart?.y} px`);
    const ranks = await columnOf(page.locator("#ranking"), 1);
    const names = await columnOf(page.locator("#ranking"), 2);
    const firsts = names.filter((_, index) => /^1(–|$)/.test(ranks[index]));
    assert.deepEqual(
        names.filter((name) => headline.includes(`${name} at`)),
        firsts,
        "the headline should name all who may be first, and no others",
    );
}

/** @param {Page} page */
async function aVersionHasOneFigure(page) {
    const bare = (/** @type {string} */ text) => text.replace(/†[\d,]+/, "");
    const [names, figures] = await Promise.all([2, 3].map((column) => columnOf(page.locator("#ranking"), column)));
    const [allNames, allFigures] = await Promise.all([1, 2].map((column) => columnOf(page.locator("#every-version"), column)));
    const labels = await page.locator("#answer .plot text").allTextContents();
    for (const [index, name] of names.entries()) {
        const figure = bare(figures[index]);
        assert.equal(bare(allFigures[allNames.indexOf(name)]), figure, name);
        assert(labels.some((label) => label.startsWith(`${name}: ${figure.split(" ")[0]}`)), `${name} in the chart`);
    }
}

/**
 * What must hold on every view, with all its sections open.
 * @param {Page} page
 */
async function checkView(page) {
    const faults = await page.evaluate(() => {
        const found = [];
        const folded = [...document.querySelectorAll("details")].filter((details) => !details.open);
        for (const details of folded) details.open = true;
        const { scrollWidth, clientWidth } = document.documentElement;
        if (scrollWidth > clientWidth) found.push(`the page is ${scrollWidth - clientWidth} px wider than the screen`);
        for (const table of document.querySelectorAll(".scroll")) if (table.scrollLeft !== 0) found.push("a table opens scrolled");
        for (const coloured of document.querySelectorAll("main :is(span, b):is(.good, .bad)")) {
            if (!/faster|slower|smaller|larger/.test(coloured.textContent ?? "")) found.push(`coloured: ${coloured.textContent}`);
        }
        for (const mark of document.querySelectorAll("sup")) {
            const notes = mark.closest("section, .section")?.textContent ?? "";
            if (!mark.title.split("\n").every((caveat) => notes.includes(caveat.replaceAll("`", "")))) found.push(`no note nearby for: ${mark.title}`);
        }
        for (const label of document.querySelectorAll(".plot text")) {
            const [own, plot] = [label, label.closest(".plot") ?? label].map((one) => one.getBoundingClientRect());
            if (own.left < plot.left - 1 || own.right > plot.right + 1) found.push(`cut off: ${label.textContent}`);
        }
        for (const figure of document.querySelectorAll("figure")) {
            const hasMark = [...figure.querySelectorAll("text")].some((label) => /\S†/.test(label.textContent ?? ""));
            if (hasMark && !figure.querySelector(".footnotes")) found.push("a chart does not spell out its caveat");
        }
        const main = document.querySelector("main");
        found.push(...(main?.innerHTML.match(/.{0,40}\b(NaN|undefined|null|Infinity|\[object)\b.{0,40}/g) ?? []));
        if (main?.querySelector("img")) found.push("a name has become markup");
        for (const details of folded) details.open = false;
        return found;
    });
    assert.deepEqual(faults, [], page.url());
}

/** @param {Page} page */
async function everyViewCanBeChosen(page) {
    const seen = new Set();
    /** @param {string[]} ids */
    const visit = async ([id, ...inner]) => {
        if (!id) {
            await checkView(page);
            assert(!seen.has(await whole(page)), `${page.url()} shows what another view does`);
            seen.add(await whole(page));
            return;
        }
        const values = await optionsOf(page.locator(id));
        if (values.length === 0) await visit(inner);
        for (const value of values) {
            await page.locator(id).selectOption(value);
            seen.add(id);
            await visit(inner);
        }
    };
    const lists = ["#suite", "#measure", "#features"];
    await visit(lists);
    assert.deepEqual(lists.filter((id) => !seen.has(id)), [], "these could not be chosen");
    const views = await page.evaluate(() => JSON.parse(document.getElementById("data")?.textContent ?? "").views.length);
    assert.equal(seen.size - lists.length, views, "some view cannot be reached");
}

/** @param {Page} page */
async function runtimesCanBeChosen(page) {
    const [all, before] = [await drawnRuntimes(page), await whole(page)];
    const toolbar = page.getByRole("toolbar");
    await page.evaluate(() => scrollTo(0, 60));
    await button(toolbar, RUNTIME).click();
    assert.equal(await scrolled(page), 60, "a click should not scroll the page");
    assert.deepEqual(await drawnRuntimes(page), all.filter((name) => name !== RUNTIME));
    assert(!(await columnOf(page.locator("#ranking"), 2)).some((name) => name.includes(RUNTIME)));
    await button(toolbar, `Only ${RUNTIME}`).click();
    assert.deepEqual(await drawnRuntimes(page), [RUNTIME]);
    await button(toolbar, "node").click();
    const ranks = await columnOf(page.locator("#ranking"), 1);
    assert(["1,2", "1–2,1–2"].includes(ranks.join()), `two runtimes are ranked ${ranks}`);
    await button(toolbar, "All").click();
    assert.equal(await whole(page), before);
}

/**
 * Noise can stretch one runtime's times over the whole axis, but Node always takes far more memory.
 * @param {Page} page
 */
async function theAxisFitsWhatIsShown(page) {
    const highestTick = async () => {
        const labels = await page.locator("#answer .plot text").allTextContents();
        return Math.max(...labels.filter((label) => /^[\d.]+ MiB$/.test(label)).map(Number.parseFloat));
    };
    await page.locator("#suite").selectOption("libsodium (2 benchmarks)");
    await page.locator("#measure").selectOption("memory");
    const withNode = await highestTick();
    await button(page.getByRole("toolbar"), `Only ${RUNTIME}`).click();
    const alone = await highestTick();
    assert(alone > 0 && alone < withNode, `the axis reaches ${withNode} MiB with Node, and ${alone} without`);
}

/** @param {Page} page */
async function twoVersionsCanBeCompared(page) {
    const section = page.locator(COMPARE);
    const versions = await optionsOf(page.locator("#a"));
    const own = versions.filter((version) => version.startsWith(`${RUNTIME}@`));
    await page.locator("#a").selectOption(own[0]);
    await page.locator("#b").selectOption(own[own.length - 1]);
    const [, overall, interval] = (await section.locator(".finding").innerText()).match(/^(\S+%) [a-z ]+ (\(.*?\))/) ?? [];
    assert((await page.locator(".answer").innerText()).includes(`${overall} ${interval}`), "the ends should agree with the answer");
    const changes = await columnOf(section, 2);
    assert.equal(changes.length, 10);
    for (const change of changes) assert.match(change, /^[−+][\d.]+% (faster|slower|same|inconclusive)/);
    const percents = changes.map(percentOf);
    assert.deepEqual(percents, [...percents].sort((a, b) => a - b));
    const verdict = await section.locator("tbody tr > :nth-child(2)").first().boundingBox();
    assert(verdict && verdict.x + verdict.width <= (page.viewportSize()?.width ?? 0), "the verdicts are cut off");

    await button(section, "Swap").click();
    const back = (await columnOf(section, 2)).map(percentOf).reverse();
    for (const [index, percent] of percents.entries()) {
        assert(Math.abs((1 + percent / 100) * (1 + back[index] / 100) - 1) < 0.005, `${percent}% is not the inverse of ${back[index]}%`);
    }
    for (const version of versions.filter((version) => version !== own[0])) {
        await page.locator("#a").selectOption(version);
        assert.match(await section.locator(".finding").innerText(), /^[−+].* on \d+ of 10 benchmarks/, version);
    }
    await checkView(page);
}

/** @param {Page} page */
async function aBenchmarkHasAHistory(page) {
    await page.locator("#each-benchmark").getByRole("link", { name: "scalarmult", exact: true }).click();
    await page.waitForFunction(() => document.querySelector("#benchmark option:checked")?.textContent === "scalarmult");
    const section = page.locator(HISTORY);
    assert(Math.abs((await section.boundingBox())?.y ?? 999) < 100, "the link should go to the history");
    assert.match(await section.innerText(), /X25519/);
    const drawn = await section.locator(".plot").innerHTML();
    await page.locator("#benchmark").selectOption("auth");
    assert.notEqual(await section.locator(".plot").innerHTML(), drawn);
    assert.deepEqual((await columnOf(section, 1)).length, (await optionsOf(page.locator("#a"))).length);
}

/** @param {Page} page */
async function theAddressKeepsTheView(page) {
    await page.locator("#theme").click();
    await page.locator("#features").selectOption({ index: 1 });
    await button(page.getByRole("toolbar"), `Only ${RUNTIME}`).click();
    await page.locator("#features").selectOption({ index: 0 });
    await page.locator("#a").selectOption({ index: 1 });
    await page.locator("#benchmark").selectOption("codecs");
    await page.locator("#every-version > summary").click();
    await page.locator("#history-table > summary").click();
    await page.waitForURL(/history-table/);
    await page.locator(`${COMPARE} h2 a`).click();
    await page.waitForURL(/at=compare/);
    const state = async () => [await whole(page), await paper(page), await page.locator("#a").inputValue(), await scrolled(page)];
    const [before, link] = [await state(), page.url()];
    await page.goto("about:blank");
    await page.goto(link);
    assert.deepEqual(await state(), before);

    await page.goto(`${address}#suite=none&measure=%&runtime=none&a=1&b=1&benchmark=none&at=%3Cb%3E&theme=x`);
    await page.reload();
    await answerComesFirst(page);
}

/**
 * @param {Page} page
 * @param {Locator} save
 */
async function saved(page, save) {
    const [download] = await Promise.all([page.waitForEvent("download"), save.click()]);
    if (screenshots) await download.saveAs(path.join(screenshots, download.suggestedFilename()));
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
 * @param {Page} page
 * @param {Locator} table
 * @param {string} form
 */
async function copied(page, table, form) {
    await button(table, `Copy as ${form}`).click();
    return (await page.evaluate(() => navigator.clipboard.readText())).trimEnd().split("\n");
}

/** @param {Page} page */
async function tablesCanBeCopied(page) {
    const tables = await page.locator(".table:visible").all();
    assert(tables.length >= 4);
    for (const table of tables) {
        const count = await table.locator("tbody tr").count();
        const notes = await table.locator(".footnotes li").count();
        const rows = (await copied(page, table, "Markdown")).filter((line) => line.startsWith("|"));
        assert.equal(rows.length, count + 2);
        assert.equal(new Set(rows.map((row) => row.split(/(?<!\\)\|/).length)).size, 1, rows.join("\n"));
        assert.match(rows.join("\n"), /\d.* \(.+\)/, "a figure and its interval should share a line");
        assert.equal((await copied(page, table, "CSV")).length, 1 + count + notes);
    }
}

/** @param {Page} page */
async function namesStayText(page) {
    await page.locator("#suite").selectOption("odd");
    const table = page.locator("#each-benchmark");
    const names = ["<img src=x onerror=alert(1)>", "=1+1", 'a|b, "c" & d'];
    assert.deepEqual(await columnOf(table, 1), names);
    const starts = (/** @type {string[]} */ lines, /** @type {string[]} */ some) =>
        assert.deepEqual(some.filter((start) => !lines.some((line) => line.startsWith(start))), [], lines.join("\n"));
    starts(await copied(page, table, "CSV"), ["'=1+1,", '"a|b, ""c"" & d",']);
    starts(await copied(page, table, "Markdown"), ["| \\<img", '| a\\|b, "c" \\& d |']);
    await table.getByRole("link", { name: names[2] }).click();
    await page.waitForURL(/benchmark=/);
    await page.reload();
    assert.equal(await page.locator("#benchmark").inputValue(), names[2]);
}

/** @param {Page} page */
async function marksHaveTips(page) {
    const tip = page.locator("#answer .tip");
    const mark = page.locator(`#answer .plot [data-engine="${RUNTIME}"]`).first();
    // The page answers for the nearest mark, whatever lies over it.
    await (isPhone(page) ? mark.tap({ force: true }) : mark.hover({ force: true }));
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

/** @param {Page} page */
async function takeScreenshots(page) {
    for (const theme of ["dark", "light"]) {
        await page.goto(`${address}#theme=${theme}`);
        await page.waitForSelector(`[data-theme=${theme}]`);
        await page.screenshot({ path: path.join(screenshots, `${page.viewportSize()?.width}-${theme}.png`), fullPage: true });
    }
}

const checks = [
    ...(screenshots ? [takeScreenshots] : []),
    answerComesFirst,
    aVersionHasOneFigure,
    everyViewCanBeChosen,
    runtimesCanBeChosen,
    theAxisFitsWhatIsShown,
    twoVersionsCanBeCompared,
    aBenchmarkHasAHistory,
    theAddressKeepsTheView,
    chartsCanBeSaved,
    tablesCanBeCopied,
    namesStayText,
    marksHaveTips,
    theKeyboardIsEnough,
    bothThemesWork,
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
    page.on("request", (request) => request.url().split("#")[0] !== address && faults.push(`a request for ${request.url()}`));
    await page.goto(address);
    await check(page).catch((error) => faults.push(error.stack));
    await page.close();
    return faults;
}

async function main() {
    const browser = await chromium.launch({ executablePath, args });
    try {
        for (const [device, options] of Object.entries(devices)) {
            const context = await browser.newContext({ ...options, colorScheme: "light", offline: true, permissions: ["clipboard-read"] });
            for (const check of checks) {
                const faults = await run(await context.newPage(), check);
                console.log(`${device}, ${check.name}: ${faults.join("\n") || "ok"}`);
                if (faults.length > 0) process.exitCode = 1;
            }
        }
        const page = await browser.newPage({ javaScriptEnabled: false, offline: true });
        await page.goto(address);
        assert.match(await page.locator("noscript pre").innerText(), /Fastest/, "with no script, the page should show the text");
    } finally {
        await browser.close();
    }
}

main().catch((error) => {
    console.error(error);
    process.exitCode = 1;
});
