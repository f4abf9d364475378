import { readFileSync } from "node:fs";
import { initWasm, Resvg } from "@resvg/resvg-wasm";

await initWasm(readFileSync(new URL("node_modules/@resvg/resvg-wasm/index_bg.wasm", import.meta.url)));

/** @param {number} index */
const circle = (index) =>
    `<circle cx="${(index * 37) % 96}" cy="${(index * 59) % 96}" r="${8 + (index % 9)}"
        fill="url(#glow)" stroke="navy" stroke-width="1.5"/>`;

/**
 * Draws an SVG picture of 96 by 96 pixels, and gives the pixels.
 *
 * @param {number} circles
 */
export function render(circles) {
    const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="96" height="96">
        <radialGradient id="glow">
            <stop stop-color="gold"/><stop offset="1" stop-color="crimson" stop-opacity="0.5"/>
        </radialGradient>
        ${Array.from({ length: circles }, (_, index) => circle(index)).join("")}
    </svg>`;
    const picture = new Resvg(svg);
    const image = picture.render();
    const { pixels } = image;
    image.free();
    picture.free();
    return pixels;
}
