// Runs a WASI 0.2 component under Node, Bun or Deno, through jco.
//
//     jco.mjs transpile JCO COMPONENT OUT
//     jco.mjs run JCO [--dir HOST GUEST]... [--env NAME VALUE]... --module SCRIPT [ARG]...
//
// JCO is the folder whose `node_modules` holds jco's packages. The script that `transpile` writes
// takes its imports as an argument, so it names no path and survives a move of the cache.

import fs from "node:fs";
import path from "node:path";
import process from "node:process";
import { setImmediate } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const EXIT_FAILURE = 1;
// What Wasmtime gives for a trap: the status of an aborted process.
const EXIT_TRAP = 134;

/**
 * What a guest is given.
 *
 * @typedef {object} Sandbox
 * @property {string[]} args
 * @property {Record<string, string>} env
 * @property {Record<string, string>} preopens Guest path to host path.
 */

/**
 * Imports a file of one of jco's packages.
 *
 * @param {string} jco
 * @param {string} file
 */
function importFrom(jco, file) {
    return import(pathToFileURL(path.join(jco, "node_modules/@bytecodealliance", file)).href);
}

/**
 * One part of jco's WASI 0.2, such as `http`.
 *
 * @param {string} jco
 * @param {string} part
 */
export function shim(jco, part) {
    return importFrom(jco, `preview2-shim/dist/nodejs/${part}.js`);
}

/**
 * Instantiates a transpiled component, and gives its exports. As under Wasmtime, the guest has no
 * network, and no folder or variable beyond those of `sandbox`.
 *
 * @param {string} jco
 * @param {string} script
 * @param {Sandbox} sandbox
 */
export async function load(jco, script, sandbox) {
    const { WASIShim } = await importFrom(jco, "preview2-shim/dist/common/instantiation.js");
    const { instantiate } = await import(pathToFileURL(script).href);
    const wasi = new WASIShim({ sandbox: { ...sandbox, enableNetwork: false } });
    /** @param {string} name */
    const coreModule = (name) =>
        new WebAssembly.Module(fs.readFileSync(path.join(path.dirname(script), name)));
    return instantiate(coreModule, wasi.getImportObject());
}

/**
 * @param {string[]} words
 * @returns {{ script: string, sandbox: Sandbox }}
 */
export function parseInvocation(words) {
    /** @type {Sandbox} */
    const sandbox = { args: [], env: {}, preopens: {} };
    for (let at = 0; at + 1 < words.length; at += 3) {
        const [option, first, second] = words.slice(at, at + 3);
        switch (option) {
            case "--module":
                sandbox.args = [path.basename(first), ...words.slice(at + 2)];
                return { script: first, sandbox };
            case "--dir":
                sandbox.preopens[second] = first;
                break;
            case "--env":
                sandbox.env[first] = second;
                break;
            default:
                throw new Error(`unknown launcher option ${option}`);
        }
    }
    throw new Error("the launcher needs --module SCRIPT");
}

/**
 * @param {string} jco
 * @param {string[]} words
 */
async function transpile(jco, [component, out]) {
    const { transpileBytes } = await importFrom(jco, "jco-transpile/dist/transpile.js");
    const options = { name: "component", instantiation: "sync", emitTypescriptDeclarations: false };
    const { files } = await transpileBytes(fs.readFileSync(component), options);
    for (const [name, bytes] of Object.entries(files)) {
        // With no package.json beside it, only this ending makes a script an ES module.
        fs.writeFileSync(path.join(out, name.replace(/\.js$/, ".mjs")), bytes);
    }
}

/**
 * @param {string} jco
 * @param {string[]} words
 */
async function run(jco, words) {
    const { script, sandbox } = parseInvocation(words);
    const exports = await load(jco, script, sandbox);
    const entry = Object.keys(exports).find((name) => name.startsWith("wasi:cli/run@"));
    if (!entry) {
        throw new Error("the component does not export wasi:cli/run");
    }
    // This throws if the guest returns an error.
    await exports[entry].run();
}

/** @param {string[]} words */
async function main([verb, jco, ...rest]) {
    /** @type {import("node:worker_threads").Worker[]} */
    const workers = [];
    process.on("worker", (worker) => workers.push(worker));
    let status = 0;
    try {
        await (verb === "transpile" ? transpile : run)(jco, rest);
    } catch (error) {
        fs.writeSync(2, `${error}\n`);
        status = error instanceof WebAssembly.RuntimeError ? EXIT_TRAP : EXIT_FAILURE;
    }
    // The thread on which jco does its input and output could keep the process alive. On a busy
    // machine Node often hangs if it is told to exit before that thread has ended.
    if (!process.versions.bun && !process.versions.deno) {
        await setImmediate();
        await Promise.all(workers.map((worker) => worker.terminate()));
    }
    process.exit(status);
}

// Other launchers import this one.
if (path.basename(process.argv[1]) === "jco.mjs") {
    main(process.argv.slice(2));
}
