// Exports of every shape that `--invoke` must handle. The package is `counting.cjs`.

import { setImmediate } from "node:timers";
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

// None of these results shows that any work was done.
export const opaque = () => new WeakMap();
export const lazy = () => [count].values();
export const unawaited = () => [later("a")];
export const failing = () => new Error("no");
export const closure = () => count;
export const stuck = () => new Promise(() => {});

const frame = new Uint8Array(4 << 20);
export const large = () => frame.fill(count(1000), 0, 1);

export function hasty() {
    setImmediate(() => {
        const end = performance.now() + 1;
        while (performance.now() < end) {
            count(1);
        }
    });
}

export const drifting = () => Uint8Array.of(++calls < 50 ? 0 : 1);
