import hashWasm from "hash-wasm";

const data = Uint8Array.from({ length: 1 << 17 }, (_, index) => index % 251);

/**
 * The SHA-256 digest of the data's start, by the library's asynchronous call.
 *
 * @param {number} bytes
 */
export function sha256(bytes) {
    return hashWasm.sha256(data.subarray(0, bytes));
}
