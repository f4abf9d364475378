// Exports of every shape that `--invoke` must handle. The package is `counting.cjs`.

import process from "node:process";
import library from "counting";

let step = 1;
let calls = 0;

/** @param {number} times */
export const count = (times) => library.count(times) * step;

/** @param {number} size */
export async function prepare(size) {
    await new Promise((resolve) => setTimeout(resolve, 1));
    step = size;
}

/** @param {string} name */
export const later = async (name) => ({ name, big: 2n ** 53n + 1n, bytes: Uint8Array.of(count(7)) });

export const leaving = () => process.exit(0);

export const drifting = () => Uint8Array.of(++calls < 50 ? 0 : 1);
