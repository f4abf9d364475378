// A library with a module of one function, in the syntax of the oldest releases.

// biome-ignore format: one section of the module to a line.
const BYTES = [
    0, 97, 115, 109, 1, 0, 0, 0,
    1, 6, 1, 96, 1, 127, 1, 127,
    3, 2, 1, 0,
    7, 8, 1, 4, 110, 101, 120, 116, 0, 0,
    10, 9, 1, 7, 0, 32, 0, 65, 1, 106, 11,
];
const { exports: wasm } = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(BYTES)));

/** @param {number} times */
exports.count = (times) => {
    let total = 0;
    for (let done = 0; done < times; done++) {
        total = wasm.next(total);
    }
    return total;
};
