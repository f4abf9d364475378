// Calls a script's export again and again by the line protocol, as `wasmdig.h` does for C.
//
// wasmdig adds one call of `measure` and saves the whole beside the script, as an ES module or as
// CommonJS. So this text imports nothing, and keeps to the syntax of 2017. It is part of the
// identity of every invoked script.

/**
 * @typedef {object} Call
 * @property {string} name
 * @property {unknown[]} args
 *
 * @typedef {(specifier: string) => any} Load
 *
 * @typedef {object} Host
 * @property {string[]} args
 * @property {boolean} takesTurns
 * @property {() => number} now Nanoseconds.
 * @property {(bytes: Uint8Array) => number} read
 * @property {(line: string) => void} say
 * @property {() => Promise<unknown>} runPendingTasks
 * @property {(status: number) => Promise<void>} exit
 * @property {(isFailure: () => boolean) => void} checkAtExit Whatever ends the process.
 */

const QUOTED_CHARACTERS = 80;
const SHORTEST_BATCH_NS = 1e6;
const BATCHES_IN_BUDGET = 30;
// A longer call loses too little to cold caches to be worth making twice.
const LONGEST_REWARMED_NS = 10e6;
// A run of calls lasts this many times as long as the check of its result.
const RUN_OVER_CHECK = 4;
// A process that works for less than this in a second is waiting.
const IDLE_MICROSECONDS = 10e3;

/** A later call that did not give the first call's result. */
class WrongResult extends Error {}

/** A call that cannot be made or checked. */
class Misuse extends Error {}

/**
 * A script that has used a standard stream may have made it non-blocking.
 *
 * @param {() => number} transfer
 */
function patiently(transfer) {
    for (;;) {
        try {
            return transfer();
        } catch (error) {
            if (/** @type {{ code?: string }} */ (error).code !== "EAGAIN") {
                throw error;
            }
        }
    }
}

/**
 * Deno 1 has no `process`.
 *
 * @param {any} deno
 * @returns {Host}
 */
function denoHost(deno) {
    return {
        args: deno.args,
        takesTurns: Boolean(deno.env.get("WASMDIG_TURNS")),
        now: () => performance.now() * 1e6,
        read: (bytes) => deno.stdin.readSync(bytes) || 0,
        say: (line) => deno.stderr.writeSync(new TextEncoder().encode(`${line}\n`)),
        runPendingTasks: () => new Promise((resolve) => setTimeout(resolve, 0)),
        exit: async (status) => deno.exit(status),
        checkAtExit: (isFailure) => addEventListener("unload", () => isFailure() && deno.exit(1)),
    };
}

/**
 * With nothing pending, Node waits for its compilers to finish, and may hang (nodejs/node#54918).
 * So a timer is pending for as long as the process works, which lets it end if a promise never settles.
 */
function stayAwake() {
    // Early releases of Bun lack this.
    const before = process.cpuUsage ? process.cpuUsage() : undefined;
    setTimeout(() => before && process.cpuUsage(before).user > IDLE_MICROSECONDS && stayAwake(), 1000);
}

/**
 * @param {typeof import("fs")} fs
 * @returns {Host}
 */
function nodeHost(fs) {
    const origin = process.hrtime();
    const runPendingTasks = () => new Promise((resolve) => setImmediate(resolve));
    /** @type {import("worker_threads").Worker[]} */
    const workers = [];
    stayAwake();
    process.on("worker", (worker) => workers.push(worker));
    return {
        args: process.argv,
        takesTurns: Boolean(process.env.WASMDIG_TURNS),
        now: () => {
            const [seconds, ns] = process.hrtime(origin);
            return seconds * 1e9 + ns;
        },
        read: (bytes) => patiently(() => fs.readSync(0, bytes, 0, bytes.length, null)),
        say: (line) => patiently(() => fs.writeSync(2, `${line}\n`)),
        runPendingTasks,
        exit: async (status) => {
            await new Promise((resolve) => process.stdout.write("", resolve));
            // On a busy machine Node often hangs if it is told to exit before its workers have ended.
            if (!process.versions.bun) {
                await runPendingTasks();
                await Promise.all(workers.map((worker) => worker.terminate()));
            }
            process.exit(status);
        },
        checkAtExit: (isFailure) => process.on("exit", () => isFailure() && process.exit(1)),
    };
}

/**
 * FNV-1a, in eight digits.
 *
 * @param {number} length
 * @param {(index: number) => number} unitAt
 */
function checksum(length, unitAt) {
    let sum = 0x811c9dc5;
    for (let index = 0; index < length; index++) {
        sum = Math.imul(sum ^ unitAt(index), 0x01000193);
    }
    return (sum >>> 0).toString(16).padStart(8, "0");
}

/**
 * What keeps a result from showing that the work was done, if anything does.
 *
 * @param {any} value
 */
function faultOf(value) {
    if (value instanceof Error) {
        return `an error (${value})`;
    }
    if (typeof value.then === "function") {
        return "a promise that nothing awaits";
    }
    if (typeof value.next === "function") {
        return "an iterator, whose work is not done until it is read";
    }
    const isPlain = Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value));
    return isPlain || Object.keys(value).length > 0 ? undefined : "an object that shows no contents";
}

/**
 * A replacer for the values that JSON would refuse or leave empty.
 *
 * @this {Record<string, unknown>}
 * @param {string} key
 * @param {unknown} asJson
 */
function withContents(key, asJson) {
    const value = this[key];
    if (value instanceof Map || value instanceof Set) {
        return Array.from(value.entries());
    }
    const isBytes = value instanceof ArrayBuffer || ArrayBuffer.isView(value);
    if (isBytes || typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) {
        return describe(value);
    }
    const isOpaque = key === "" && ["function", "symbol"].includes(typeof value);
    const isObject = typeof asJson === "object" && asJson !== null;
    const fault = isOpaque ? `a ${typeof value}` : isObject && faultOf(asJson);
    if (fault) {
        throw new Misuse(`its result holds ${fault}; return numbers, text, bytes or plain data`);
    }
    return asJson;
}

/**
 * A result in one short line, which is the same on every runtime.
 *
 * @param {unknown} value
 * @returns {string}
 */
function describe(value) {
    if (value === undefined) {
        return "none";
    }
    if (typeof value === "number" || typeof value === "bigint") {
        return String(value);
    }
    if (value instanceof ArrayBuffer) {
        return describe(new Uint8Array(value));
    }
    if (ArrayBuffer.isView(value)) {
        const bytes = new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
        return `${bytes.length} bytes with checksum ${checksum(bytes.length, (at) => bytes[at])}`;
    }
    const text = JSON.stringify(value, withContents);
    if (text.length <= QUOTED_CHARACTERS) {
        return text;
    }
    const sum = checksum(text.length, (at) => text.charCodeAt(at));
    return `${text.length} characters of JSON with checksum ${sum}`;
}

/**
 * @param {Record<string, any>} exported
 * @param {Call} call
 * @returns {() => any}
 */
function bound(exported, { name, args }) {
    // CommonJS that was imported may have all its exports in its default one.
    const owners = [exported, exported.default].filter(Boolean);
    const owner = owners.find((one) => typeof one[name] === "function");
    if (!owner) {
        const names = Object.keys(exported).filter((one) => typeof exported[one] === "function");
        const others = names.join(", ") || "none";
        throw new Misuse(`the script exports no function ${name}; those it has: ${others}`);
    }
    return owner[name].bind(owner, ...args);
}

/**
 * Reading an object may take far longer than making it, and leaves the caches cold. So the clock
 * stops for a check, and short calls are made in runs, of which the last result is checked.
 *
 * @param {() => number} now
 * @param {() => any} call
 * @param {boolean} isAsync
 * @param {(result: unknown) => void} check
 * @returns {(count: number) => Promise<number>}
 */
function objectTimer(now, call, isAsync, check) {
    let callsInRun = 1;
    return async (count) => {
        let ns = 0;
        for (let left = count; left > 0; ) {
            const calls = Math.min(left, callsInRun);
            let result;
            const start = now();
            for (let done = 0; done < calls; done++) {
                result = isAsync ? await call() : call();
            }
            const end = now();
            check(result);
            const nsPerCall = Math.max(end - start, 1) / calls;
            callsInRun = Math.max(1, Math.ceil((RUN_OVER_CHECK * (now() - end)) / nsPerCall));
            ns += end - start;
            left -= calls;
        }
        return ns;
    };
}

/**
 * What makes a number of calls, checks their results against the first, and gives their nanoseconds.
 *
 * @param {Host} host
 * @param {() => any} call
 * @param {unknown} first
 * @param {boolean} isAsync
 * @returns {(count: number) => number | Promise<number>}
 */
function timer({ now }, call, first, isAsync) {
    const expected = describe(first);
    /** @param {unknown} result */
    const check = (result) => {
        if (describe(result) !== expected) {
            throw new WrongResult(`a later call returned ${describe(result)}, not ${expected}`);
        }
    };
    if (typeof first === "object" && first !== null) {
        return objectTimer(now, call, isAsync, check);
    }
    if (isAsync) {
        return async (count) => {
            const start = now();
            for (let done = 0; done < count; done++) {
                const result = await call();
                if (!Object.is(result, first)) {
                    check(result);
                }
            }
            return now() - start;
        };
    }
    return (count) => {
        const start = now();
        for (let done = 0; done < count; done++) {
            const result = call();
            if (!Object.is(result, first)) {
                check(result);
            }
        }
        return now() - start;
    };
}

/**
 * Waits for a line of standard input, and gives its number, or 0 at the end.
 *
 * @param {Host} host
 */
function readTurn(host) {
    const bytes = new Uint8Array(64);
    let line = "";
    while (!line.endsWith("\n")) {
        const count = host.read(bytes);
        if (count === 0) {
            return 0;
        }
        line += String.fromCharCode(...bytes.subarray(0, count));
    }
    return Number(line);
}

/**
 * What makes and reports a batch of calls, and gives its nanoseconds. The tasks that it leaves count
 * if they take longer than the calls and grow with their number, as then they are the work. A cost of
 * each pause alone is not: Bun 1.1 takes up to 16 ms whenever it is let run tasks.
 *
 * @param {Host} host
 * @param {(count: number) => number | Promise<number>} time
 * @returns {Promise<(count: number) => Promise<number>>}
 */
async function reporter(host, time) {
    const pendingNs = async () => {
        const start = host.now();
        await host.runPendingTasks();
        return host.now() - start;
    };
    const idleNs = Math.min(await pendingNs(), await pendingNs(), await pendingNs());
    /** @param {number} count */
    const sortedLeftNs = async (count) => {
        const all = [];
        while (all.length < 5) {
            await time(count);
            all.push((await pendingNs()) - idleNs);
        }
        return all.sort((one, other) => one - other);
    };
    /** @type {boolean | undefined} */
    let leavesWork;
    return async (count) => {
        const ownNs = await time(count);
        // Finalisers, and work that a call has not awaited, run only between tasks.
        const leftNs = (await pendingNs()) - idleNs;
        const outweighs = leftNs > ownNs + idleNs;
        if (outweighs && leavesWork === undefined) {
            const [few, many] = [await sortedLeftNs(count), await sortedLeftNs(8 * count)];
            leavesWork = few[0] > ownNs && many[0] > 4 * few[2];
        }
        const ns = outweighs && leavesWork ? ownNs + leftNs : ownNs;
        host.say(`@wasmdig batch ${count} ${Math.round(ns)}`);
        return ns;
    };
}

/**
 * @param {Host} host
 * @param {(count: number) => Promise<number>} batch
 * @param {() => any} call
 */
async function takeTurns(host, batch, call) {
    let nsPerCall = Number.POSITIVE_INFINITY;
    host.say("@wasmdig ready");
    for (let count = readTurn(host); count > 0; count = readTurn(host)) {
        // The size of a script's data is not known, so it may not have stayed in the caches.
        if (nsPerCall < LONGEST_REWARMED_NS) {
            await call();
        }
        nsPerCall = (await batch(count)) / count;
    }
}

/**
 * @param {(count: number) => Promise<number>} batch
 * @param {number} warmupNs What is left of the warm-up.
 * @param {number} budgetNs
 */
async function runAlone(batch, warmupNs, budgetNs) {
    let count = 1;
    let spentNs = 0;
    let steadyNs = 0;
    for (;;) {
        const ns = await batch(count);
        steadyNs += spentNs >= warmupNs ? ns : 0;
        if (steadyNs >= budgetNs && ns >= SHORTEST_BATCH_NS) {
            return;
        }
        spentNs += ns;
        if (ns < Math.max(SHORTEST_BATCH_NS, budgetNs / BATCHES_IN_BUDGET)) {
            count *= 2;
        }
    }
}

/**
 * The warm-up and the budget, which are the last two arguments if the call is to be repeated.
 *
 * @param {string[]} args
 */
function takeDurations(args) {
    const found = /^warmup_ns=(\d+) budget_ns=(\d+)$/.exec(args.slice(-2).join(" "));
    if (found && !Object.isFrozen(args)) {
        args.length -= 2;
    }
    return found ? { warmupNs: Number(found[1]), budgetNs: Number(found[2]) } : undefined;
}

/**
 * @param {Host} host
 * @param {() => any} loadScript
 * @param {Call} invoked
 * @param {Call} [setup]
 */
async function run(host, loadScript, invoked, setup) {
    const durations = takeDurations(host.args);
    const exported = await loadScript();
    const call = bound(exported, invoked);
    if (setup) {
        await bound(exported, setup)();
    }
    // A runtime may set up its clock on first use, which is not the function's cost.
    host.now();
    const start = host.now();
    const returned = call();
    const isAsync = Boolean(returned) && typeof returned.then === "function";
    const first = isAsync ? await returned : returned;
    const coldNs = host.now() - start;
    console.log(`result ${describe(first)}`);
    if (!durations) {
        return;
    }
    const batch = await reporter(host, timer(host, call, first, isAsync));
    host.say(`@wasmdig cold ${Math.round(coldNs)}`);
    if (host.takesTurns) {
        await takeTurns(host, batch, call);
    } else {
        await runAlone(batch, durations.warmupNs - coldNs, durations.budgetNs);
    }
    host.say("@wasmdig done");
}

/**
 * @param {Load} load
 * @param {string} script
 * @param {Call} invoked
 * @param {Call} [setup]
 */
// biome-ignore lint/correctness/noUnusedVariables: the line that wasmdig adds calls it.
async function measure(load, script, invoked, setup) {
    // @ts-expect-error: only Deno has this global.
    const host = typeof Deno === "undefined" ? nodeHost(await load("fs")) : denoHost(Deno);
    let status = 0;
    let isUnderWay = true;
    host.checkAtExit(() => {
        if (!isUnderWay) {
            return false;
        }
        isUnderWay = false;
        host.say(`@wasmdig fail the script ended before its call of ${invoked.name} had returned`);
        return true;
    });
    try {
        await run(host, () => load(script), invoked, setup);
    } catch (error) {
        status = 1;
        if (error instanceof WrongResult) {
            const advice = "`--timing process` times a single call";
            host.say(`@wasmdig fail ${error.message}, so it cannot be repeated; ${advice}`);
        } else {
            console.error(error instanceof Misuse ? `Error: ${error.message}` : error);
        }
    }
    isUnderWay = false;
    await host.exit(status);
}
