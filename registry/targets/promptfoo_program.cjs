// Runs a promptfoo suite's JavaScript. It reads one JSON request a line and answers each, as
// worker_program.py does. A result holds `returned`, `raised`, or `missing` where the code cannot
// run here at all.
const { createRequire } = require("node:module");
const path = require("node:path");
const readline = require("node:readline");
const { pathToFileURL } = require("node:url");

// The code's own console.log must not touch the channel.
const reply = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);
process.mainModule.require = createRequire(path.resolve("promptfooconfig.js"));

async function fromFile(file, name) {
  const loaded = await import(pathToFileURL(path.resolve(file)).href);
  const main = loaded.default?.default ?? loaded.default;
  const found = name ? (loaded[name] ?? main?.[name]) : main;
  if (typeof found !== "function") throw new Error(`it exports no function ${name}`.trim());
  return found;
}

// Several lines are a function's body. One line is an expression, which declarations may precede.
function fromText(text) {
  const compiled = (body) => new Function("output", "context", "process", body);
  if (text.includes("\n")) return compiled(text);
  const line = text.trim().replace(/;+$/, "");
  if (!/^(const|let|var)\s/.test(line)) return compiled(`return ${line}`);
  const marks = [...line.matchAll(/(["'`])(?:\\.|(?!\1).)*\1|;/g)];
  const cut = marks.findLast((mark) => mark[0] === ";")?.index;
  return compiled(cut === undefined ? line : `${line.slice(0, cut)}; return ${line.slice(cut + 1)}`);
}

async function run(text, file, name, args) {
  let found;
  try {
    found = file ? await fromFile(file, name) : fromText(text);
    return { returned: (await found(...args, process)) ?? null };
  } catch (error) {
    const cannotRun = /MODULE_NOT_FOUND/.test(error?.code) || (file && !found);
    return { [cannotRun ? "missing" : "raised"]: String(error) };
  }
}

(async () => {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    reply(`${JSON.stringify({ result: await run(...JSON.parse(line).args) })}\n`);
  }
})();
