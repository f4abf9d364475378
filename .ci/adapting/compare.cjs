// Runs each generated module untouched on this Node, and adapted by the wasmdig on the PATH on another
// runtime. Both must return the same number, or both must trap. Run by adapt-runs.

const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { generate } = require("./generate.cjs");

const [runtime, count] = process.argv.slice(2);

/** @typedef {import("./generate.cjs").Shape | "prepared" | "component"} Way */

/** @type {Record<Way, string[]>} */
const FLAGS = {
    implied: [],
    region: [],
    invoked: ["--invoke", "work"],
    prepared: ["--invoke", "work", "--setup", "prepare(7)"],
    component: ["--invoke", "work"],
};

/**
 * Some of the invoked modules get a set-up, and some go inside a component.
 * @param {number} seed
 * @returns {{ way: Way, text: string }}
 */
function vary(seed) {
    const { shape, text } = generate(seed);
    if (shape === "invoked" && seed % 3 === 0) {
        return { way: "prepared", text: text.replace(/\)\n$/, '(export "prepare" (func $f1)))') };
    }
    return { way: shape === "invoked" && seed % 10 === 1 ? "component" : shape, text };
}

/** @param {string} module */
function componentOf(module) {
    return `(component ${module.replace("(module", "(core module $code")}
        (core instance $made (instantiate $code))
        (func (export "work") (result s32) (canon lift (core func $made "work"))))`;
}

/**
 * @param {Uint8Array<ArrayBuffer>} binary
 * @param {Way} way
 */
function untouched(binary, way) {
    try {
        const { exports } = new WebAssembly.Instance(new WebAssembly.Module(binary), { bench: { start() {}, end() {} } });
        const { _initialize, prepare, work } = /** @type {Record<string, (value?: number) => number>} */ (exports);
        // A component initialises its modules itself, if at all.
        if (way !== "component") _initialize?.();
        prepare?.(7);
        return `result ${work()}`;
    } catch (error) {
        if (error instanceof WebAssembly.RuntimeError) return "trap";
        throw error;
    }
}

/**
 * @param {string} file
 * @param {Way} way
 */
function adapted(file, way) {
    const { status, stdout, stderr, error } = spawnSync("wasmdig", ["exec", runtime, file, ...FLAGS[way]], { encoding: "utf8" });
    if (error) throw error;
    if (status === 0) return stdout.trim();
    return /wasm trap/.test(stderr) ? "trap" : stderr;
}

async function main() {
    const wabt = await require("wabt")();
    let traps = 0;
    for (let seed = 1; seed <= Number(count); seed += 1) {
        const { way, text } = vary(seed);
        const binary = new Uint8Array(wabt.parseWat(`${seed}.wat`, text).toBinary({}).buffer);
        fs.writeFileSync("generated.wasm", way === "component" ? componentOf(text) : binary);
        const [expected, found] = [untouched(binary, way), adapted("generated.wasm", way)];
        traps += Number(expected === "trap");
        if (found === expected) continue;
        console.error(`seed ${seed}, ${way}: expected ${expected} but found ${found} from\n${text}`);
        process.exitCode = 1;
    }
    console.log(`${count} modules, of which ${traps} trap`);
    assert(0.1 < traps / Number(count) && traps / Number(count) < 0.6, "modules should both trap and return");
}

main().catch((error) => {
    console.error(error);
    process.exitCode = 1;
});
