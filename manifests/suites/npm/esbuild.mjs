import { readFileSync } from "node:fs";

// The package's entry for Node starts a program called `node`, whichever runtime has imported it.
// Its entry for browsers runs in this thread, but needs `self`, which Node lacks and which some
// releases of Deno hide from packages.
const entry = readFileSync(new URL("node_modules/esbuild-wasm/lib/browser.js", import.meta.url), "utf8");
const loaded = { exports: {} };
new Function("module", "self", entry)(loaded, globalThis);
const esbuild = loaded.exports;

const bytes = readFileSync(new URL("node_modules/esbuild-wasm/esbuild.wasm", import.meta.url));
await esbuild.initialize({ wasmModule: await WebAssembly.compile(bytes), worker: false });

/** @param {number} index */
const typedFunction = (index) => `
    export function scaled${index}(values: number[], factor: number = ${index}): number {
        let total: number = 0;
        for (const value of values) { total += value * factor + (value > 1 ? 1 : 0); }
        return total;
    }`;

/**
 * Compiles and minifies a TypeScript file.
 *
 * @param {number} functions
 */
export async function minify(functions) {
    const source = Array.from({ length: functions }, (_, index) => typedFunction(index)).join("");
    const { code } = await esbuild.transform(source, { loader: "ts", minify: true });
    return code;
}
