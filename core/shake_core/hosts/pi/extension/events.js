// What the extension registers with pi.
import { Text } from "@earendil-works/pi-tui";
import { CONFIG } from "./config.js";
import { digestsIn } from "./digests.js";
import { Live, RECEIPT } from "./live.js";
import { mark } from "./traces.js";

const FIGURE_MS = 10_000; // Within a turn, the figure is renewed no more often than this.

export default function (pi) {
  let live;

  pi.on("session_start", (_, ctx) => {
    live = new Live(pi, ctx);
    mark(live.log, false);
    live.showFigure();
    if (ctx.hasUI) live.watch();
  });
  pi.on("session_shutdown", ({ reason }) => live?.close(reason));

  pi.on("before_agent_start", async () => void (await live?.at("prompt")));
  pi.on("agent_start", () => live && mark(live.log, true));
  // Not `turn_end`: for a handler of that, pi copies the whole session twice at every step.
  pi.on("turn_start", async ({ turnIndex }) => {
    if (!live) return;
    if (turnIndex) await live.at("step");
    live.cacheIsStale = false;
    if (Date.now() - live.figureAt > FIGURE_MS) live.showFigure();
  });
  pi.on("agent_before_settle", async ({ outcome }) => {
    if (outcome === "completed") await live?.at("turn-end");
  });
  pi.on("agent_settled", () => live && mark(live.log, false));
  for (const event of ["agent_settled", "session_compact", "session_tree", "model_select"]) {
    pi.on(event, () => void live?.showFigure());
  }
  pi.on("session_before_compact", (event) => live?.beforeCompaction(event));
  pi.on("session_compact", () => live?.afterCompaction());
  // pi would go on paying to keep the request from before the shake in the provider's cache.
  pi.on("cache_warming_decision", () => (live?.cacheIsStale ? { action: "stop" } : undefined));
  // An edit cannot rename a result, and Google's and Mistral's models, once switched to, compare the names.
  pi.on("context", ({ messages }) => digestsIn(messages).forEach((digest) => (digest.toolName = "shake_find")));

  pi.registerEntryRenderer(RECEIPT, ({ data }, _, theme) => new Text(theme.fg("accent", data.text), 1, 0));
  pi.registerCommand("shake", {
    description: CONFIG.description,
    getArgumentCompletions(typed) {
      const verbs = CONFIG.hint.slice(1, -1).split(" | ").filter((verb) => verb.startsWith(typed) && verb !== typed);
      return typed ? verbs.map((verb) => ({ value: verb, label: verb })) : null;
    },
    async handler(input) {
      const review = await live.enqueue(() => live.command(input));
      if (review) await live.review(review);
    },
  });
  for (const tool of CONFIG.tools) {
    pi.registerTool({ ...tool, label: tool.name, execute: (_id, args) => live.useTool(tool.name, args) });
  }
}
