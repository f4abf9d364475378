import { readFileSync } from "node:fs";
import oniguruma from "vscode-oniguruma";

const file = new URL("node_modules/vscode-oniguruma/release/onig.wasm", import.meta.url);
await oniguruma.loadWASM(new Uint8Array(readFileSync(file)).buffer);

const scanner = new oniguruma.OnigScanner([
    "//.*$",
    String.raw`"(?:[^"\\]|\\.)*"`,
    String.raw`\b(?:const|if|return)\b`,
    String.raw`\b\d+(?:\.\d+)?\b`,
    String.raw`\b[A-Za-z_]\w*(?=\()`,
    String.raw`\b[A-Za-z_]\w*\b`,
]);

/**
 * Scans source code as an editor does to colour it, and counts the tokens of each sort.
 *
 * @param {number} lines
 */
export function tokenise(lines) {
    const counts = [0, 0, 0, 0, 0, 0];
    for (let index = 0; index < lines; index++) {
        const text = `if (size > ${index}) return scale(size, 2.5, "a \\"b\\""); // line ${index}`;
        const line = new oniguruma.OnigString(text);
        let match = scanner.findNextMatchSync(line, 0);
        while (match) {
            counts[match.index]++;
            match = scanner.findNextMatchSync(line, match.captureIndices[0].end);
        }
        line.dispose();
    }
    return counts.join(" ");
}
