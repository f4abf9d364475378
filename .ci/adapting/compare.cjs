// Runs each generated module untouched on this Node, and adapted by the wasmdig on the PATH on another
// runtime. Both must return the same number, or both must trap. Run by adapt-runs.

const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { generate } = require("./generate.cjs");

const [runtime, count] = process.argv.slice(2);

/** @param {Uint8Array<ArrayBuffer>} binary */
function untouched(binary) {
    try {
        const { exports } = new WebAssembly.Instance(new WebAssembly.Module(binary), { bench: { start() {}, end() {} } });
        const { _initialize, work } = /** @type {Record<string, () => number>} */ (exports);
        _initialize?.();
        return `result ${work()}`;
    } catch (error) {
        if (error instanceof WebAssembly.RuntimeError) return "trap";
        throw error;
    }
}

/**
 * @param {string} file
 * @param {import("./generate.cjs").Shape} shape
 */
function adapted(file, shape) {
    const call = shape === "invoked" ? ["--invoke", "work"] : [];
    const { status, stdout, stderr, error } = spawnSync("wasmdig", ["exec", runtime, file, ...call], { encoding: "utf8" });
    if (error) throw error;
    if (status === 0) return stdout.trim();
    return /wasm trap/.test(stderr) ? "trap" : stderr;
}

async function main() {
    const wabt = await require("wabt")();
    let traps = 0;
    for (let seed = 1; seed <= Number(count); seed += 1) {
        const { shape, text } = generate(seed);
        const binary = new Uint8Array(wabt.parseWat(`${seed}.wat`, text).toBinary({}).buffer);
        fs.writeFileSync("generated.wasm", binary);
        const [expected, found] = [untouched(binary), adapted("generated.wasm", shape)];
        traps += Number(expected === "trap");
        if (found === expected) continue;
        console.error(`seed ${seed}, ${shape}: expected ${expected} but found ${found} from\n${text}`);
        process.exitCode = 1;
    }
    console.log(`${count} modules, of which ${traps} trap`);
    assert(0.1 < traps / Number(count) && traps / Number(count) < 0.6, "modules should both trap and return");
}

main().catch((error) => {
    console.error(error);
    process.exitCode = 1;
});
