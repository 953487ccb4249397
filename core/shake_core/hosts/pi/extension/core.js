// The one core of this process.
import { spawn } from "node:child_process";
import { homedir } from "node:os";
import { createInterface } from "node:readline";
import { attempt } from "./attempts.js";
import { CONFIG } from "./config.js";

const HUNG_MS = 30_000;

/** It starts when it is first asked, and ends when its input closes. */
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
    child.on("close", (code, signal) => {
      this.#stop(child, (!signal && complaint) || CONFIG.ended.replace("{status}", signal ?? code));
    });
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
export function shared() {
  return (globalThis[Symbol.for(`shake ${CONFIG.format} ${CONFIG.command}`)] ??= (() => {
    const core = new Core();
    process.on("exit", () => core.stopIfBusy());
    return { core, sessions: new Map() };
  })());
}
