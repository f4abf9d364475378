// The page's runtime filter, theme switch and tooltips. Without them it still shows every chart.

/** How far from a mark, in pixels, a pointer still means it. */
const REACH = 28;
const EDGE = 8;

const tip = /** @type {HTMLElement} */ (document.getElementById("tip"));
/** @type {Element | undefined} */
let current;

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
function all(selector, within = document) {
    return [...within.querySelectorAll(selector)];
}

function setUpFilter() {
    const filter = document.getElementById("filter");
    if (!filter) return;
    const apply = () => {
        const off = new Set(all("input:not(:checked)", filter).map((box) => box.getAttribute("value")));
        for (const element of all("[data-engine]")) {
            element.classList.toggle("filtered", off.has(element.getAttribute("data-engine")));
        }
        for (const heading of /** @type {HTMLTableCellElement[]} */ (all("[data-column]"))) {
            const isOff = off.has(heading.getAttribute("data-column"));
            if (isOff === heading.classList.contains("filtered")) continue;
            for (const row of heading.closest("table")?.rows ?? []) {
                row.cells[heading.cellIndex].classList.toggle("filtered", isOff);
            }
        }
    };
    filter.addEventListener("change", apply);
    // A browser may restore the boxes when the page is loaded again.
    window.addEventListener("pageshow", apply);
    filter.hidden = false;
}

function setUpTheme() {
    const button = /** @type {HTMLElement} */ (document.getElementById("theme"));
    const root = document.documentElement.style;
    const system = matchMedia("(prefers-color-scheme: dark)");
    const isDark = () => (root.colorScheme ? root.colorScheme === "dark" : system.matches);
    const label = () => {
        button.textContent = isDark() ? "Light theme" : "Dark theme";
    };
    button.addEventListener("click", () => {
        root.colorScheme = isDark() ? "light" : "dark";
        label();
    });
    system.addEventListener("change", label);
    label();
    button.hidden = false;
}

/**
 * A heat map has too many cells for each to repeat its row and column.
 * @param {Element} target
 */
function tipText(target) {
    const text = target.getAttribute("data-tip") ?? "";
    if (!(target instanceof HTMLTableCellElement) || target.cellIndex === 0 || !target.closest(".heat")) return text;
    const column = target.closest("table")?.rows[0].cells[target.cellIndex];
    return `${target.closest("tr")?.cells[0].textContent}\n${column?.textContent}\n${text}`;
}

/** @param {Element | undefined} target */
function show(target) {
    current?.classList.remove("current");
    current = target;
    tip.hidden = !target;
    if (!target) return;
    target.classList.add("current");
    const text = tipText(target);
    if (tip.textContent !== text) tip.textContent = text;
    const box = target.getBoundingClientRect();
    const centred = box.left + (box.width - tip.offsetWidth) / 2;
    const above = box.top - tip.offsetHeight - EDGE;
    tip.style.left = `${Math.max(EDGE, Math.min(centred, document.documentElement.clientWidth - tip.offsetWidth - EDGE))}px`;
    tip.style.top = `${above >= EDGE ? above : box.bottom + EDGE}px`;
}

/** @param {ParentNode} within */
function targets(within) {
    return all("[data-tip]", within).filter((target) => !target.closest(".filtered"));
}

/**
 * A mark is smaller than a finger, so on a chart the nearest one answers.
 * @param {PointerEvent} event
 */
function pointedAt(event) {
    if (!(event.target instanceof Element)) return undefined;
    const chart = event.target.closest(".curves");
    if (!chart) return event.target.closest("[data-tip]") ?? undefined;
    let nearest;
    let least = REACH;
    for (const target of targets(chart)) {
        const box = target.getBoundingClientRect();
        const distance = Math.hypot(box.left + box.width / 2 - event.clientX, box.top + box.height / 2 - event.clientY);
        if (distance < least) [nearest, least] = [target, distance];
    }
    return nearest;
}

/**
 * Each chart or table is one tab stop, and the arrow keys move within it.
 * @param {KeyboardEvent} event
 */
function step(event) {
    if (event.key === "Escape") show(undefined);
    const region = event.target;
    const direction = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!direction || event.altKey || !(region instanceof Element) || !region.matches("[data-tips]")) return;
    let stops = targets(region);
    if (current instanceof HTMLTableCellElement && ["ArrowDown", "ArrowUp"].includes(event.key)) {
        const column = current.cellIndex;
        stops = stops.filter((stop) => stop instanceof HTMLTableCellElement && stop.cellIndex === column);
    }
    const index = current ? stops.indexOf(current) : -1;
    const next = stops[index < 0 ? 0 : index + direction];
    if (!next) return;
    event.preventDefault();
    next.scrollIntoView({ block: "nearest", inline: "center" });
    show(next);
}

function setUpTips() {
    for (const type of /** @type {const} */ (["pointermove", "pointerdown"])) {
        document.addEventListener(type, (event) => show(pointedAt(event)));
    }
    // A touch that turns into scrolling was not a tap.
    document.addEventListener("pointercancel", () => show(undefined));
    document.addEventListener("keydown", step);
    document.addEventListener("focusout", (event) => {
        if (current && event.target instanceof Element && event.target.contains(current)) show(undefined);
    });
    document.addEventListener("scroll", () => show(current), { capture: true, passive: true });
}

/** A narrow screen has room for few years, and the latest matter most. */
function showLatestYears() {
    for (const region of all(".scroll")) {
        const years = all("thead th", region).filter((heading) => /^\d{4}(-\d\d-\d\d)?$/.test(heading.textContent ?? ""));
        const latest = years.at(-1)?.getBoundingClientRect();
        if (latest) region.scrollLeft += latest.right - region.getBoundingClientRect().right;
    }
}

showLatestYears();
setUpFilter();
setUpTheme();
setUpTips();
