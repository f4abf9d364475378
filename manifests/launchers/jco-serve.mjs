// Serves a wasi:http component under Node or Deno, through jco. One instance answers every request.
//
//     jco-serve.mjs JCO PORT [--dir HOST GUEST]... [--env NAME VALUE]... --module SCRIPT

import process from "node:process";
import { load, parseInvocation, shim } from "./jco.mjs";

/** @param {string[]} words */
async function serve([jco, port, ...rest]) {
    const { script, sandbox } = parseInvocation(rest);
    const exports = await load(jco, script, sandbox);
    const { HTTPServer } = await shim(jco, "http");
    const entry = Object.keys(exports).find((name) => name.startsWith("wasi:http/incoming-handler"));
    if (!entry) {
        throw new Error("the component does not export wasi:http/incoming-handler");
    }
    new HTTPServer(exports[entry]).listen(Number(port), "127.0.0.1");
}

serve(process.argv.slice(2));
