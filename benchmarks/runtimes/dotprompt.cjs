// Renders .prompt files with the `dotprompt` package: one JSON job in, one JSON reply out.
const fs = require("fs");
const path = require("path");
const { Dotprompt } = require("dotprompt");

async function render(job) {
  const folder = path.dirname(job.path);
  const partials = {};
  for (const name of fs.readdirSync(folder, { recursive: true })) {
    const partial = /^_(.*)\.prompt$/.exec(path.basename(name));
    if (partial) partials[partial[1]] = fs.readFileSync(path.join(folder, name), "utf8");
  }
  // An application registers its named schemas in code. They reach no message.
  const runtime = new Dotprompt({ partials, schemaResolver: () => ({ type: "object" }) });
  // The specification allows comments before the front matter, and version 1.1.2 does not yet.
  const source = fs.readFileSync(job.path, "utf8").replace(/^(#.*\n|\n)+(?=---)/, "");
  const parsed = runtime.parse(source);
  if (parsed.template.trim() === source.trim() && /^---\s*$/m.test(source) && /^model:/m.test(source)) {
    throw new Error("the front matter is not read, and would be sent as text");
  }
  const input = { ...parsed.input?.default, ...job.inputs }; // as Genkit does
  const rendered = await runtime.render(source, { input });
  for (const name of Object.keys(partials)) runtime.handlebars.unregisterPartial(name);
  const messages = rendered.messages.map(({ role, content }) => {
    const parts = content
      .filter((part) => !part.metadata?.pending)
      .map((part) =>
        part.media
          ? { type: "image_url", image_url: { url: part.media.url } }
          : { type: "text", text: part.text },
      );
    const isText = parts.every((part) => part.type === "text");
    return {
      role: role === "model" ? "assistant" : role,
      content: isText ? parts.map((part) => part.text).join("") : parts,
    };
  });
  return { messages: messages.filter((message) => message.content.length) };
}

(async () => {
  console.error = console.warn = () => {};
  for (const line of fs.readFileSync(0, "utf8").trim().split("\n")) {
    const reply = await render(JSON.parse(line)).catch((error) => ({ error: `${error}` }));
    console.log(JSON.stringify(reply));
  }
})();
