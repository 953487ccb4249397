// The files by which shake and this pi know of each other.
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { attempt } from "./attempts.js";
import { CONFIG } from "./config.js";
import { shared } from "./core.js";

/** Tell shake which logs this process has open, and which are in a turn, so that it does not write to them. */
export function mark(log, busy) {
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
export function pendingRequest(log) {
  const names = attempt(() => fs.readdirSync(CONFIG.requests)) ?? [];
  const ending = names.length && `-${hashOf(log)}.json`;
  const name = names.find((each) => each.endsWith(ending));
  return name && (attempt(() => JSON.parse(fs.readFileSync(join(CONFIG.requests, name), "utf8"))) ?? {});
}

export function mayBeAutomatic(log) {
  const settings = attempt(() => fs.readFileSync(CONFIG.settings, "utf8")) ?? "";
  return /auto.*true/.test(settings) || fs.existsSync(join(CONFIG.automatic, `${hashOf(log)}.json`));
}

function hashOf(log) {
  const path = attempt(() => fs.realpathSync(log)) ?? log;
  return createHash("sha256").update(process.platform === "win32" ? path.toLowerCase() : path).digest("hex").slice(0, 16);
}
