// Has a worker do each call, and says whether the main thread may use as many cores as at its start.

import { readFileSync } from "node:fs";
import { isMainThread, parentPort, Worker } from "node:worker_threads";
import library from "counting";

const allowedCores = () => /Cpus_allowed_list:.*/.exec(readFileSync("/proc/self/status", "utf8"))[0];
const atStart = allowedCores();
const worker = isMainThread ? new Worker(new URL(import.meta.url)) : undefined;
parentPort?.on("message", (times) => parentPort.postMessage(library.count(times)));

/** @param {number} times */
export async function count(times) {
    const answer = new Promise((resolve) => worker.once("message", resolve));
    worker.postMessage(times);
    return [await answer, allowedCores() === atStart];
}
