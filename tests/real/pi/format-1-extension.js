// shake's extension for pi. It has no rules of its own: it forwards to the Python core, and leaves a marker
// that tells shake which session this pi has open. `shake install pi` copies it and fills in the last line.
import { execFile } from "node:child_process";
import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export default function (pi) {
  const { command: [program, ...prefix], markers, tool } = config();
  const marker = join(markers, `${process.pid}.json`);

  const run = (verb, question, signal) => new Promise((resolve, reject) => {
    const options = { signal, timeout: 60_000, windowsHide: true };
    const child = execFile(program, [...prefix, verb], options, (error, out) => error ? reject(error) : resolve(out));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(question));
  });

  const mark = (busy) => (_, { sessionManager }) => {
    mkdirSync(markers, { recursive: true, mode: 0o700 });
    writeFileSync(`${marker}.new`, JSON.stringify({ log: sessionManager.getSessionFile() ?? "", busy }), { mode: 0o600 });
    renameSync(`${marker}.new`, marker);
  };

  pi.on("session_start", mark(false));
  pi.on("agent_start", mark(true));
  pi.on("agent_end", mark(false));
  pi.on("session_shutdown", async ({ reason }, { sessionManager }) => {
    if (reason === "reload") return;
    await run("ended", { transcript_path: sessionManager.getSessionFile() }).catch(() => {});
    if (reason === "quit") process.once("exit", () => rmSync(marker, { force: true }));
  });

  pi.registerTool({
    ...tool,
    label: tool.name,
    async execute(_id, args, signal, _onUpdate, { sessionManager }) {
      const text = await run("plugin", { protocol: 1, op: "read", log: sessionManager.getSessionFile(), args }, signal);
      const page = JSON.parse(text);
      if (page.error) throw new Error(page.error);
      return { content: [{ type: "text", text: JSON.stringify(page) }], details: {} };
    },
  });
}

