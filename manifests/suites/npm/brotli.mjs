import { createRequire } from "node:module";

// An `import` would get the build for browsers, which fetches its module from an address.
const brotli = createRequire(import.meta.url)("brotli-wasm");

const records = Array.from({ length: 1000 }, (_, id) => ({ id, name: `item ${(id * 7919) % 613}` }));
const json = new TextEncoder().encode(JSON.stringify(records));

/**
 * Compresses the start of a JSON document, at a quality that servers use.
 *
 * @param {number} bytes
 */
export function compress(bytes) {
    return brotli.compress(json.subarray(0, bytes), { quality: 5 });
}
