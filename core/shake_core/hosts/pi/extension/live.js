// One session of pi, from `session_start` to `session_shutdown`.
import { spawn } from "node:child_process";
import { by, LATE } from "./attempts.js";
import { CONFIG, deadBecause } from "./config.js";
import { shared } from "./core.js";
import { listFoldedFiles, showDigestsWhole } from "./digests.js";
import { mark, mayBeAutomatic, pendingRequest } from "./traces.js";

export const RECEIPT = "shake-receipt";
const AUTOMATIC_MS = 2000; // The longest that an automatic shake holds a request.
const POLL_MS = 400;

export class Live {
  constructor(pi, ctx) {
    Object.assign(this, { pi, ctx, manager: ctx.sessionManager, log: ctx.sessionManager.getSessionFile() ?? "" });
    this.queue = Promise.resolve();
    this.open = true;
    this.broken = false; // The core cannot be started. Only the user's command tries again.
    this.behind = false; // The core has yet to answer a check that came too late.
    this.holding = 0; // How many of pi's requests or compactions are waiting for us.
    this.lateRuns = 0;
    this.wasSlow = false;
    this.lastSaid = "";
    this.cacheIsStale = false; // The context has been edited since the last request.
    this.figureAt = 0;
  }

  ask(op, fields) {
    return shared().core.ask({ op, log: this.log, leaf: this.manager.getLeafId(), ...fields });
  }

  say(text, level = "info") {
    if (!text || !this.open) return;
    this.lastSaid = text;
    if (this.ctx.hasUI) this.ctx.ui.notify(text, level);
    else console.error(text);
  }

  /** Show what the answer has to say, and return it. */
  told(answer) {
    this.say(answer.error ?? answer.text, answer.error ? "warning" : "info");
    return answer;
  }

  /** One piece of work at a time, so that a prompt typed during a shake goes out after it. Nothing is thrown. */
  enqueue(work) {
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
    const changed = await by(deadline, this.enqueue(() => this.check(moment)));
    this.holding -= holds;
    if (changed === LATE) this.fallBehind();
    return changed === true;
  }

  /** Pick up what the screen or the command line schedules while pi is idle. */
  watch() {
    let isChecking = false;
    const look = async () => {
      if (isChecking || this.holding || !this.mayEdit()) return;
      isChecking = true;
      await this.at("idle");
      isChecking = false;
    };
    this.poll = setInterval(look, POLL_MS).unref();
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
    if (answer.seq === undefined) {
      this.told(answer);
      return false;
    }
    const { records, text } = answer;
    // The next moment tries again with a warm core. If that is late too, every later one would be.
    this.lateRuns = this.behind ? this.lateRuns + 1 : 0;
    if (this.lateRuns > 1) throw new Error(CONFIG.late);
    if (!this.mayEdit() || (records.length && records[0].parentId !== this.manager.getLeafId())) {
      this.told(await this.ask("defer", { why: "moved" }));
      return false;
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
   * result of `turn_end`, which calls this same method but never comes while pi is idle.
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
    if (answer.review && this.ctx.mode === "tui") return answer;
    if (!this.told(answer).due) return;
    if (this.mayEdit()) await this.run();
    else this.told(await this.ask("defer", { why: "turn" }));
  }

  /** pi goes on working behind the screen, so a shake that is applied there runs at once. */
  review({ review: [program, ...args], env }) {
    return this.ctx.ui.custom((tui, _theme, _keys, done) => {
      tui.stop({ preserveScreen: tui.mode === "fullscreen" });
      let failure;
      const screen = spawn(program, args, { stdio: "inherit", env: { ...process.env, ...env } }).on("error", (error) => (failure = error));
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
    if (this.open) this.ctx.ui.setStatus("shake", text ? this.ctx.ui.theme.fg("dim", text) : undefined);
  }

  async useTool(name, args) {
    const images = this.ctx.model?.input.includes("image") ?? false;
    const answer = await this.ask("tool", { name, args, images }).catch(({ message }) => ({ error: deadBecause(message) }));
    if (answer.error || answer.isError) throw new Error(answer.error ?? answer.content[0].text);
    return { content: answer.content, details: {} };
  }

  /** Shake first, and let pi compact only if that was not enough. */
  async beforeCompaction({ reason, willRetry, preparation, branchEntries }) {
    this.lastSaid = "";
    // A turn that overflowed is retried only after a compaction.
    if (reason !== "manual" && !willRetry && (await this.at("compaction"))) {
      const { tokens, contextWindow } = this.ctx.getContextUsage() ?? {};
      if (tokens <= contextWindow - preparation.settings.reserveTokens) return { cancel: true };
    }
    showDigestsWhole(preparation);
    listFoldedFiles(preparation.fileOps, branchEntries);
  }

  /** pi clears the chat just after this, and with it what was said about the compaction. */
  afterCompaction() {
    if (this.ctx.mode === "tui") setTimeout((text) => this.say(text), POLL_MS, this.lastSaid).unref();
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
