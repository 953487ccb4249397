// shake's extension for pi. It picks the moments, and the Python core decides and words everything else.
// `shake install pi` copies this file and adds the function `config` as its last line.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Text } from "@earendil-works/pi-tui";

const CONFIG = config();
const RECEIPT = "shake-receipt";
const AUTOMATIC_MS = 2000; // The longest that an automatic shake holds a request.
const HUNG_MS = 30_000;
const LATE = Symbol("late");
const POLL_MS = 400;
const FIGURE_MS = 10_000; // Within a turn, the figure is renewed no more often than this.

/** The one core of this process. It starts when it is first asked, and ends when its input closes. */
class Core {
  #child;
  #waiting = [];

  ask(question) {
    const child = (this.#child ??= this.#start());
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.#stop(child, CONFIG.late), HUNG_MS);
      this.#waiting.push({ resolve, reject, timer });
      child.stdin.write(`${JSON.stringify(question)}\n`);
    });
  }

  #start() {
    const [program, ...args] = CONFIG.command;
    // In a process group of its own, so that keys meant for pi or for the review screen do not signal it.
    const child = spawn(program, args, { cwd: homedir(), detached: process.platform !== "win32", windowsHide: true });
    let complaint = "";
    createInterface(child.stderr).on("line", (line) => (complaint = line || complaint));
    createInterface(child.stdout).on("line", (line) => this.#take(child, line));
    child.stdin.on("error", () => {}); // "close" follows, and tells more.
    child.on("error", (error) => this.#stop(child, error.message));
    child.on("close", (code, signal) => this.#stop(child, signal ?? (complaint || `exit ${code}`)));
    for (const handle of [child, child.stdin, child.stdout, child.stderr]) handle.unref();
    return child;
  }

  #take(child, line) {
    if (child !== this.#child) return;
    const answer = attempt(() => JSON.parse(line));
    if (!answer || !this.#waiting.length) return this.#stop(child, line.slice(0, 80));
    const { resolve, timer } = this.#waiting.shift();
    clearTimeout(timer);
    resolve(answer);
  }

  #stop(child, cause) {
    if (child !== this.#child) return;
    this.#child = undefined;
    child.kill("SIGKILL");
    for (const { reject, timer } of this.#waiting.splice(0)) {
      clearTimeout(timer);
      reject(new Error(cause));
    }
  }

  /** A core that is busy or hung would not notice that pi has gone. */
  stopIfBusy() {
    if (this.#waiting.length) this.#stop(this.#child, "exit");
  }
}

/** pi loads this file anew for each session and each /reload, so what belongs to the process lives outside it. */
function shared() {
  return (globalThis[Symbol.for(`shake ${CONFIG.format} ${CONFIG.command}`)] ??= (() => {
    const core = new Core();
    process.on("exit", () => core.stopIfBusy());
    return { core, sessions: new Map() };
  })());
}

/** Tell shake which logs this process has open, and which are in a turn, so that it does not write to them. */
function mark(log, busy) {
  const { sessions } = shared();
  const marker = join(CONFIG.markers, `${process.pid}.json`);
  if (busy === undefined) sessions.delete(log);
  else sessions.set(log, busy);
  try {
    if (!sessions.size) return fs.rmSync(marker, { force: true });
    fs.mkdirSync(CONFIG.markers, { recursive: true, mode: 0o700 });
    const content = JSON.stringify({ format: 2, sessions: Object.fromEntries(sessions) });
    fs.writeFileSync(`${marker}.new`, content, { mode: 0o600 });
    fs.renameSync(`${marker}.new`, marker);
  } catch {
    attempt(() => fs.rmSync(marker)); // With no marker shake takes this pi to have any session open.
  }
}

// These two only spare a session with nothing to do the wait for the core, which has the last word.
function pendingRequest(log) {
  const names = attempt(() => fs.readdirSync(CONFIG.requests)) ?? [];
  const ending = names.length && `-${hashOf(log)}.json`;
  const name = names.find((each) => each.endsWith(ending));
  return name && (attempt(() => JSON.parse(fs.readFileSync(join(CONFIG.requests, name), "utf8"))) ?? {});
}

function mayBeAutomatic(log) {
  const settings = attempt(() => fs.readFileSync(CONFIG.settings, "utf8")) ?? "";
  return /auto.*true/.test(settings) || fs.existsSync(join(CONFIG.automatic, `${hashOf(log)}.json`));
}

function hashOf(log) {
  const path = attempt(() => fs.realpathSync(log)) ?? log;
  return createHash("sha256").update(process.platform === "win32" ? path.toLowerCase() : path).digest("hex").slice(0, 16);
}

function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** The promise's value, or LATE if it has none by the deadline. */
function by(deadline, promise) {
  if (!deadline) return promise;
  let timer;
  const late = new Promise((resolve) => (timer = setTimeout(resolve, deadline - Date.now(), LATE)));
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

/** One session of pi, from `session_start` to `session_shutdown`. */
class Live {
  constructor(pi, ctx) {
    Object.assign(this, { pi, ctx, manager: ctx.sessionManager, log: ctx.sessionManager.getSessionFile() ?? "" });
    this.queue = Promise.resolve();
    this.open = true;
    this.broken = false; // The core cannot be started. Only the user's command tries again.
    this.behind = false; // The core has yet to answer a check that came too late.
    this.holding = 0; // How many of pi's requests or compactions are waiting for us.
    this.lateRuns = 0;
    this.figureAt = 0;
  }

  ask(op, fields) {
    return shared().core.ask({ op, log: this.log, leaf: this.manager.getLeafId(), ...fields });
  }

  say(text, level = "info") {
    if (!text || !this.open) return;
    if (this.ctx.hasUI) this.ctx.ui.notify(text, level);
    else console.error(text);
  }

  /** Show what the answer has to say, and return it. */
  told(answer) {
    this.say(answer.error ?? answer.text, answer.error ? "warning" : "info");
    return answer;
  }

  /** One piece of work at a time, so that a prompt typed during a shake goes out after it. Nothing is thrown. */
  inTurn(work) {
    return (this.queue = this.queue.then(() => this.open && work()).catch((error) => this.fail(error.message)));
  }

  async fail(cause) {
    try {
      const { text, error } = await this.ask("done", { error: cause });
      this.say(text ?? error, "warning");
    } catch {
      this.broken = true;
      this.say(deadBecause(cause), "warning");
    }
  }

  /** Run what is due at this moment, while pi waits. It tells whether the context changed. */
  async at(moment) {
    if (this.broken || !this.log) return false;
    const request = pendingRequest(this.log);
    if (!request && (moment === "idle" || !mayBeAutomatic(this.log))) return false;
    const isAutomatic = !request || request.automatic;
    if (isAutomatic && this.behind) return false;
    const holds = moment === "idle" ? 0 : 1;
    const deadline = isAutomatic && holds ? Date.now() + AUTOMATIC_MS : 0;
    this.holding += holds;
    const changed = await by(deadline, this.inTurn(() => this.check(moment)));
    this.holding -= holds;
    if (changed === LATE) this.fallBehind();
    return changed === true;
  }

  /** The core is still starting or counting, which is no failure: the next moment takes up what it finds. */
  fallBehind() {
    this.behind = true;
    this.queue.then(() => (this.behind = false));
    if (!this.wasSlow) this.say(CONFIG.slow);
    this.wasSlow = true;
  }

  async check(moment) {
    const { due } = this.told(await this.ask("check", { moment }));
    return Boolean(due) && this.mayEdit() && !this.behind && this.run();
  }

  /** A reply that is on its way was written for the history as it was sent. */
  mayEdit() {
    return this.open && (this.holding > 0 || this.ctx.isIdle());
  }

  async run() {
    const answer = await this.ask("run", { records: true, inTurn: !this.ctx.isIdle() });
    if (answer.error || answer.seq === undefined) return this.told(answer) && false;
    const { records, text } = answer;
    // The next moment tries again with a warm core. If that is late too, every later one would be.
    this.lateRuns = this.behind ? this.lateRuns + 1 : 0;
    if (this.lateRuns > 1) throw new Error(CONFIG.late);
    if (!this.mayEdit() || (records.length && records[0].parentId !== this.manager.getLeafId())) {
      return this.told(await this.ask("defer", { why: "moved" })) && false;
    }
    this.append(records);
    if (records.length) this.receipt(text);
    else this.say(text);
    // A core that dies now has lost nothing, so a second one only has to close the request.
    await this.ask("done").catch(() => this.ask("done"));
    this.showFigure();
    return records.length > 0;
  }

  /**
   * pi builds each request from its session manager, so edits take effect with no reload, and the model, the
   * editor and the other extensions stay as they are. Its types offer `appendContextEdit` only through the
   * result of `turn_end`, which calls this same method.
   */
  append(records) {
    for (const record of records) {
      if (record.type === "custom") this.pi.appendEntry(record.customType, record.data);
      else this.manager.appendContextEdit(record.targetId, record.replacement);
    }
    this.cacheIsStale ||= records.length > 0;
  }

  receipt(text) {
    this.pi.appendEntry(RECEIPT, { text });
    if (this.ctx.mode !== "tui") this.say(text);
  }

  async command(input) {
    this.broken = false;
    // /tree moves pi without a word in the log, and the review screen goes by the log's last line.
    if (this.manager.getLeafId() !== (this.manager.getEntries().at(-1)?.id ?? null)) this.pi.appendEntry("shake-leaf");
    const answer = await this.ask("command", { input });
    if (answer.review && this.ctx.mode === "tui") return answer.review;
    if (!this.told(answer).due) return;
    if (this.mayEdit()) await this.run();
    else this.told(await this.ask("defer", { why: "turn" }));
  }

  /** pi goes on working behind the screen, so a shake that is applied there runs at once. */
  review([program, ...args]) {
    return this.ctx.ui.custom((tui, _theme, _keys, done) => {
      tui.stop();
      let failure;
      const screen = spawn(program, args, { stdio: "inherit" }).on("error", (error) => (failure = error));
      screen.on("close", () => {
        tui.start();
        tui.requestRender(true);
        done();
        if (failure) this.say(deadBecause(failure.message), "warning");
      });
      return { render: () => [], invalidate() {} };
    });
  }

  async showFigure() {
    if (!this.open || this.broken || this.ctx.mode !== "tui") return;
    this.figureAt = Date.now();
    const { text } = await this.ask("figure").catch(() => ({}));
    if (this.open) this.ctx.ui.setStatus("shake", text || undefined);
  }

  async useTool(name, args) {
    const images = this.ctx.model?.input.includes("image") ?? false;
    const answer = await this.ask("tool", { name, args, images }).catch(({ message }) => ({ error: deadBecause(message) }));
    if (answer.error || answer.isError) throw new Error(answer.error ?? answer.content[0].text);
    return { content: answer.content, details: {} };
  }

  /** Shake first, and let pi compact only if that was not enough. */
  async beforeCompaction({ reason, willRetry, preparation, branchEntries }) {
    // A turn that overflowed is retried only after a compaction.
    if (reason !== "manual" && !willRetry && (await this.at("compaction"))) {
      const { tokens, contextWindow } = this.ctx.getContextUsage() ?? {};
      if (tokens <= contextWindow - preparation.settings.reserveTokens) return { cancel: true };
    }
    showDigestsWhole(preparation);
    listFoldedFiles(preparation.fileOps, branchEntries);
  }

  async close(reason) {
    clearInterval(this.poll);
    this.open = false;
    if (reason !== "reload" && this.log && pendingRequest(this.log)) {
      await by(Date.now() + 2 * AUTOMATIC_MS, this.ask("ended").catch(() => {}));
    }
    mark(this.log, undefined);
  }
}

function deadBecause(cause) {
  return CONFIG.dead.replace("{cause}", () => cause);
}

/** The results that are digests. Each answers a call that shake put in the place of another. */
function digestsIn(messages) {
  return messages.filter((message, index) => {
    const call = message.role === "toolResult" && messages[index - 1]?.content?.[0];
    return call?.name === "shake_find" && call.id === message.toolCallId && message.toolName !== call.name;
  });
}

/** pi shows its summariser only the first 2,000 characters of a result, but all of a reply. */
function showDigestsWhole(preparation) {
  for (const messages of [preparation.messagesToSummarize, preparation.turnPrefixMessages]) {
    for (const digest of digestsIn(messages)) messages[messages.indexOf(digest)] = { ...digest, role: "assistant" };
  }
}

/** pi ends a summary with the files that were read and changed, which it takes from the calls it still sees. */
function listFoldedFiles(fileOps, entries) {
  const prefaces = entries.filter((entry) => entry.customType === "shake-edits");
  const folded = new Set(prefaces.flatMap(({ data }) => Object.values(data.notes).flatMap((note) => note.stamp.folded ?? [])));
  const lists = new Map([["read", fileOps.read], ["write", fileOps.written], ["edit", fileOps.edited]]);
  for (const { id, message } of entries) {
    if (!folded.has(id) || message?.role !== "assistant") continue;
    for (const { name, arguments: args } of message.content) if (typeof args?.path === "string") lists.get(name)?.add(args.path);
  }
}

export default function (pi) {
  let live;

  pi.on("session_start", (_, ctx) => {
    live = new Live(pi, ctx);
    mark(live.log, false);
    live.showFigure();
    if (ctx.hasUI) live.poll = setInterval(pollWhileIdle(live), POLL_MS).unref();
  });
  pi.on("session_shutdown", ({ reason }) => live?.close(reason));

  pi.on("before_agent_start", async () => void (await live?.at("prompt")));
  pi.on("agent_start", () => live && mark(live.log, true));
  pi.on("turn_start", () => {
    if (!live) return;
    live.cacheIsStale = false;
    if (Date.now() - live.figureAt > FIGURE_MS) live.showFigure();
  });
  pi.on("turn_end", async ({ outcome, toolResults }) => {
    if (outcome === "completed") await live?.at(toolResults.length ? "step" : "turn-end");
  });
  pi.on("agent_settled", () => live && mark(live.log, false));
  for (const event of ["agent_settled", "session_compact", "session_tree", "model_select"]) {
    pi.on(event, () => void live?.showFigure());
  }
  pi.on("session_before_compact", (event) => live?.beforeCompaction(event));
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
      const review = await live.inTurn(() => live.command(input));
      if (review) await live.review(review);
    },
  });
  for (const tool of CONFIG.tools) {
    pi.registerTool({ ...tool, label: tool.name, execute: (_id, args) => live.useTool(tool.name, args) });
  }
}

/** Picks up what the screen or the command line has scheduled. */
function pollWhileIdle(live) {
  let isChecking = false;
  return async () => {
    if (isChecking || !live.mayEdit() || live.holding) return;
    isChecking = true;
    await live.at("idle");
    isChecking = false;
  };
}

