// Runs a WASI command under Node (from 12.16), Bun or Deno, through the runtime's own WASI.
//
//     wasi.cjs [--dir HOST GUEST]... [--env NAME VALUE]... --module FILE [ARG]...
//
// CommonJS, bare module names and 2019 syntax are what all three have in common. `--module` ends
// the options in place of `--`, which Bun would take for itself.
"use strict";

const fs = require("fs");
const path = require("path");
/** @type {{ WASI?: typeof import("wasi").WASI, default?: typeof import("wasi").WASI }} */
const wasiModule = require("wasi");

// Early releases of Bun export the class as the default.
const WASI = /** @type {typeof import("wasi").WASI} */ (wasiModule.WASI || wasiModule.default);

const EXIT_FAILURE = 1;
// What Wasmtime gives for a trap: the status of an aborted process.
const EXIT_TRAP = 134;
const ERRNO_SUCCESS = 0;
const ERRNO_FAULT = 21;
const ERRNO_IO = 29;
/** @type {Record<string, number>} The WASI numbers of the errors that opening a file can give. */
const OPEN_ERRNOS = {
    EACCES: 2,
    EBADF: 8,
    EEXIST: 20,
    EINVAL: 28,
    EISDIR: 31,
    ELOOP: 32,
    EMFILE: 33,
    ENAMETOOLONG: 37,
    ENOENT: 44,
    ENOSPC: 51,
    ENOTDIR: 54,
    EPERM: 63,
    EROFS: 69,
};
const WASI_MODULE = "wasi_snapshot_preview1";
// The most that Web Crypto fills in one call.
const RANDOM_CHUNK_BYTES = 65536;

/**
 * @typedef {object} BunParts
 * @property {(memory: WebAssembly.Memory) => void} setMemory
 * @property {Map<number, { path?: string }>} FD_MAP
 *
 * @typedef {import("wasi").WASI & BunParts} BunWasi
 */

/**
 * @typedef {object} Invocation
 * @property {string} file
 * @property {string[]} args
 * @property {Record<string, string>} env
 * @property {Record<string, string>} preopens Guest path to host path.
 */

/**
 * @param {string[]} words
 * @returns {Invocation}
 */
function parseInvocation(words) {
    /** @type {Record<string, string>} */
    const env = {};
    /** @type {Record<string, string>} */
    const preopens = {};
    for (let at = 0; at + 1 < words.length; at += 3) {
        const [option, first, second] = words.slice(at, at + 3);
        if (option === "--module") {
            const args = [path.basename(first), ...words.slice(at + 2)];
            return { file: first, args, env, preopens };
        }
        if (option === "--dir") {
            preopens[second] = first;
        } else if (option === "--env") {
            env[first] = second;
        } else {
            throw new Error(`unknown launcher option ${option}`);
        }
    }
    throw new Error("the launcher needs --module FILE");
}

/**
 * Before 1.4, Bun's `random_get` overwrites all of linear memory and returns the length as an
 * errno. Trying it on a spare memory gives the right answer for unreleased builds too.
 *
 * @returns {boolean}
 */
function randomGetIsBroken() {
    if (!process.versions.bun) {
        return false;
    }
    const spare = /** @type {BunWasi} */ (new WASI({ version: "preview1" }));
    const memory = new WebAssembly.Memory({ initial: 1 });
    spare.setMemory(memory);
    const errno = spare.wasiImport.random_get(0, 8);
    return errno !== ERRNO_SUCCESS || new Uint8Array(memory.buffer, 8, 32).some(Boolean);
}

/**
 * @param {WebAssembly.Memory} memory
 * @param {number} start
 * @param {number} length
 * @returns {number} A WASI errno.
 */
function fillRandom(memory, start, length) {
    const { buffer } = memory;
    const end = start + length;
    if (end > buffer.byteLength) {
        return ERRNO_FAULT;
    }
    for (let at = start; at < end; at += RANDOM_CHUNK_BYTES) {
        crypto.getRandomValues(new Uint8Array(buffer, at, Math.min(RANDOM_CHUNK_BYTES, end - at)));
    }
    return ERRNO_SUCCESS;
}

/**
 * Calls Bun's `path_open`, and catches the error that old releases only print.
 *
 * @param {(...args: number[]) => number} open
 * @param {number[]} args
 * @returns {{ errno: number, printed?: { code?: string } }}
 */
function openQuietly(open, args) {
    const print = console.error;
    let printed;
    console.error = (error) => {
        printed = error;
    };
    try {
        return { errno: open(...args), printed };
    } finally {
        console.error = print;
    }
}

/**
 * Before 1.4, Bun's `path_open` looks in the working directory in place of the folder that it is
 * given, and reports success whatever happens. Such a release also "opens" a file in a descriptor
 * that does not exist, which is how it is recognised.
 *
 * @returns {boolean}
 */
function pathOpenIsBroken() {
    if (!process.versions.bun) {
        return false;
    }
    const spare = /** @type {BunWasi} */ (new WASI({ version: "preview1" }));
    spare.setMemory(new WebAssembly.Memory({ initial: 1 }));
    const noSuchDescriptor = 1000;
    const args = [noSuchDescriptor, 0, 0, 1, 0, 0, 0, 0, 8];
    return openQuietly(spare.wasiImport.path_open, args).errno === ERRNO_SUCCESS;
}

/**
 * Makes Bun's own `path_open` start from the right folder and report its errors.
 *
 * @param {BunWasi} wasi
 */
function correctPathOpen(wasi) {
    const open = wasi.wasiImport.path_open;
    let current = "";
    /** @type {(...args: number[]) => number} */
    wasi.wasiImport.path_open = (...args) => {
        const { path: folder } = wasi.FD_MAP.get(args[0]) || {};
        if (!folder) {
            return OPEN_ERRNOS.EBADF;
        }
        if (folder !== current) {
            process.chdir(folder);
            current = folder;
        }
        const { errno, printed } = openQuietly(open, args);
        return printed ? OPEN_ERRNOS[printed.code || ""] || ERRNO_IO : errno;
    };
}

/**
 * Lets a module link although it imports calls that the runtime lacks, as Go's programs do. Using
 * one ends the run: a guest that was given an errno could go on, and be timed for less work.
 *
 * @param {WebAssembly.Module} compiled
 * @param {Record<string, unknown>} calls
 */
function fillMissingCalls(compiled, calls) {
    for (const { module, name, kind } of WebAssembly.Module.imports(compiled)) {
        if (module === WASI_MODULE && kind === "function" && !calls[name]) {
            calls[name] = () => {
                throw new WebAssembly.LinkError(`the guest called ${name}, which this WASI lacks`);
            };
        }
    }
}

/**
 * @param {Invocation} invocation
 * @returns {number} The guest's exit status.
 */
function run({ file, args, env, preopens }) {
    const wasi = new WASI({ version: "preview1", args, env, preopens, returnOnExit: true });
    // Bun has no `getImportObject`.
    const calls = wasi.wasiImport;
    if (randomGetIsBroken()) {
        /** @type {(start: number, length: number) => number} */
        calls.random_get = (start, length) => {
            const memory = /** @type {WebAssembly.Memory} */ (instance.exports.memory);
            // Wasm hands its 32-bit integers over as signed.
            return fillRandom(memory, start >>> 0, length >>> 0);
        };
    }
    if (Object.keys(preopens).length > 0 && pathOpenIsBroken()) {
        correctPathOpen(/** @type {BunWasi} */ (wasi));
    }
    const compiled = new WebAssembly.Module(fs.readFileSync(file));
    fillMissingCalls(compiled, calls);
    const instance = new WebAssembly.Instance(compiled, { [WASI_MODULE]: calls });
    // Bun would return as if such a module had run.
    if (typeof instance.exports._start !== "function") {
        throw new Error("the module exports no _start function");
    }
    // Runtimes that ignore `returnOnExit` end the process in `proc_exit`, and otherwise return
    // nothing.
    return wasi.start(instance) || 0;
}

try {
    process.exit(run(parseInvocation(process.argv.slice(2))));
} catch (error) {
    fs.writeSync(2, `${error}\n`);
    process.exit(error instanceof WebAssembly.RuntimeError ? EXIT_TRAP : EXIT_FAILURE);
}
