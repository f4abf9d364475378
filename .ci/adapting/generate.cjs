// Makes a module from a seed. Modules are small, and lean towards the edges at which an added page,
// an added table slot, a borrowed byte or a skipped start function would show.

/** @typedef {"invoked" | "implied" | "region"} Shape How the work is found and timed. */

const TYPES = `(type $get (func (result i32))) (type $map (func (param i32) (result i32))) (type $act (func))`;
const FUNCTIONS = /** @type {const} */ (["get", "map", "act", "map", "get"]);

class Generator {
    /** @param {number} seed */
    constructor(seed) {
        this.state = Math.imul(seed, 0x9e3779b9) || 1;
        this.memory = this.pick([null, [0], [0], [0, 0], [0, 1], [1], [1, 1], [1, 2]]);
        this.tableSize = this.pick([null, 0, 1, 2, 2, 3]);
        this.copiesTables = this.chance(5);
    }

    /**
     * A whole number below `limit`, by Marsaglia's xorshift.
     * @param {number} limit
     */
    below(limit) {
        this.state ^= this.state << 13;
        this.state ^= this.state >>> 17;
        this.state ^= this.state << 5;
        return (this.state >>> 8) % limit;
    }

    /** @param {number} odds True once in this many times. */
    chance(odds) {
        return this.below(odds) === 0;
    }

    /**
     * @template T
     * @param {readonly T[]} choices
     */
    pick(choices) {
        return choices[this.below(choices.length)];
    }

    /**
     * Mostly one of the bytes that the harness borrows, and at times one at the end of the first page.
     * @returns {string}
     */
    address() {
        return `(i32.const ${this.chance(10) ? 65530 + this.below(4) : this.below(96)})`;
    }

    /**
     * A place in the table, or at times the one just past it.
     * @returns {number}
     */
    place() {
        const size = this.tableSize ?? 0;
        return size === 0 || this.chance(3) ? size : this.below(size);
    }

    /**
     * Instructions that fold something which the module can see into `$sum`, or that change it.
     * @returns {string}
     */
    statement() {
        const fold = (/** @type {string} */ value) => `(global.set $sum (i32.add (i32.mul (global.get $sum) (i32.const 31)) ${value}))`;
        const call = (/** @type {string} */ type, /** @type {(argument: string) => string} */ instruction) =>
            type === "act" ? instruction("") : fold(instruction(type === "map" ? "(global.get $sum)" : ""));
        const callee = this.below(FUNCTIONS.length);
        const type = FUNCTIONS[callee];
        const choices = [fold(`(i32.const ${this.below(100)})`), call(type, (argument) => `(call $f${callee} ${argument})`)];
        if (this.memory) {
            choices.push(fold("(memory.size)"), fold("(memory.grow (i32.const 1))"));
            const access = this.pick([fold(`(i32.load ${this.address()})`), `(i32.store ${this.address()} (global.get $sum))`]);
            // Unguarded, nearly every module with an empty memory would trap.
            choices.push(this.chance(4) ? access : `(if (memory.size) (then ${access}))`);
        }
        if (this.tableSize !== null && this.chance(4)) {
            const wanted = this.pick([type, "get"]);
            choices.push(call(wanted, (argument) => `(call_indirect (type $${wanted}) ${argument} (i32.const ${this.place()}))`));
        }
        if (this.tableSize !== null && this.copiesTables) {
            choices.push(`(table.copy (i32.const ${this.place()}) (i32.const 0) (i32.const 1))`);
        }
        return this.pick(choices);
    }

    /** @param {number} count */
    statements(count) {
        return Array.from({ length: count }, () => this.statement()).join("\n    ");
    }

    /**
     * Calls burn fuel, so that recursion ends.
     * @param {string} head
     * @param {string} type
     * @param {string} body
     */
    func(head, type, body) {
        const burn = "(global.set $fuel (i32.sub (global.get $fuel) (i32.const 1)))";
        const result = type === "act" ? "" : "(global.get $sum)";
        return `(func ${head} (type $${type})\n    (if (global.get $fuel) (then ${burn}\n    ${body}))\n    ${result})`;
    }

    memoryFields() {
        if (!this.memory) return [];
        const name = this.pick(["", '(export "memory")', '(export "heap")']);
        const hasData = this.memory[0] > 0 || this.chance(8);
        return [`(memory ${name} ${this.memory.join(" ")})`, hasData ? `(data (i32.const ${this.below(40)}) "${"wasm".repeat(12)}")` : ""];
    }

    tableFields() {
        if (this.tableSize === null) return [];
        // A segment that is one too long makes instantiation fail.
        const length = this.tableSize + Number(this.chance(10));
        const entries = Array.from({ length }, () => `$f${this.pick([0, 0, 1, 2, 4])}`);
        return [`(table ${this.tableSize} ${this.pick(["", this.tableSize])} funcref)`, `(elem (i32.const 0) ${entries.join(" ")})`];
    }

    /** @param {Shape} shape */
    module(shape) {
        const hooks = '(import "bench" "start" (func $open)) (import "bench" "end" (func $close))';
        const [before, inside, after] = [1, 2, 2].map((count) => this.statements(count));
        const body = shape === "region" ? `${before} (call $open) ${inside} (call $close) ${after}` : `${before} ${inside} ${after}`;
        const fields = [
            TYPES,
            shape === "region" ? hooks : "",
            ...this.memoryFields(),
            ...this.tableFields(),
            "(global $sum (mut i32) (i32.const 1)) (global $fuel (mut i32) (i32.const 4))",
            ...FUNCTIONS.map((type, index) => this.func(`$f${index}`, type, this.statements(2))),
            this.chance(3) ? "(start $f2)" : "",
            this.chance(3) ? '(export "_initialize" (func $f2))' : "",
            `(func (export "work") (type $get)
    ;; Only a call that has come through a slot which is not the module's own finds this set.
    (if (global.get $entered) (then (return (i32.const -1))))
    (global.set $entered (i32.const 1)) (global.set $fuel (i32.const 4))\n    ${body}\n    (global.get $sum))`,
            "(global $entered (mut i32) (i32.const 0))",
        ];
        return `(module\n  ${fields.filter(Boolean).join("\n  ")})\n`;
    }
}

/**
 * A module in the text format, whose export `work` takes nothing and returns an `i32`.
 * @param {number} seed
 * @returns {{ shape: Shape, text: string }}
 */
function generate(seed) {
    const generator = new Generator(seed);
    const shape = generator.pick(/** @type {const} */ (["invoked", "invoked", "implied", "region"]));
    return { shape, text: generator.module(shape) };
}

module.exports = { generate };
