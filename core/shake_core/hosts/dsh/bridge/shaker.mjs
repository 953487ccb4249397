// Running a session's request: the core makes the records, and DSH itself appends them.
import { randomUUID } from 'node:crypto'
import { Unanswered } from './core.mjs'
import { giveUp, storedRequest } from './requests.mjs'

const AUTOMATIC_MS = 1900
const PROMPT_AT_RISK_MS = 50
const TRIES = 3

export class Shaker {
  #ctx
  #core
  #config
  #agent
  #session
  /** Records that DSH accepts only inside a step. */
  #forNextStep = []
  /** Set while a turn is open only to run a `/shake`. */
  #emptyTurn
  #toldOfDeath = false
  #wasLate = false
  /** How many checks have not ended yet. One that was too late goes on behind the next step. */
  #underWay = 0
  /** The line of this turn that matters most: a failure, or else the last. */
  #lineOfTurn

  constructor(ctx, core, config, agent) {
    this.#ctx = ctx
    this.#core = core
    this.#config = config
    this.#agent = agent
    this.#session = agent.session
  }

  async ask(question) {
    const saved = await this.#ctx.sessions.flush(this.#session)
    const answer = await this.#core.ask({ log: saved ? this.#log() : null, ...question })
    this.#toldOfDeath = false
    return answer
  }

  /** `/shake` and its verbs. The result is the line for the chat. */
  async command(input, attachments) {
    const { due, text } = await this.ask({ op: 'command', input, attachments })
    if (!due) return success(text)
    const agent = this.#agent
    if (!canOpenEmptyTurn(agent)) return this.#defer()
    // DSH accepts a shake only inside a turn, and counts turns in memory, so the turn has to be its own.
    const turn = this.#emptyTurn = {}
    agent.wakeDriver()
    await agent.whenIdle()
    this.#emptyTurn = undefined
    // A turn without a step does not look for a prompt that came meanwhile.
    if (agent.inbox.hasPending && turn.signal?.aborted === false) agent.wakeDriver()
    return turn.line ?? this.#defer()
  }

  /** Returns whether the step is to go ahead. It never throws, since that would cost the user's prompt. */
  async beforeStep(moment, messages, signal) {
    const turn = this.#emptyTurn
    if (!turn || turn.signal || messages.length) {
      await this.shakeIfDue(moment, messages, signal)
      return true
    }
    turn.signal = signal
    turn.line = await this.#run({ signal }).catch(error => this.#fail(error))
    return false
  }

  /** Returns whether the context has changed. */
  async shakeIfDue(moment, messages, signal) {
    const stored = this.#stored()
    // The core may be working out a figure, or be broken; only a reason justifies waiting for it.
    if (!stored && moment !== 'compaction' && (this.#core.busy || (this.#toldOfDeath && moment === 'step'))) return false
    const askedFor = stored && !stored.automatic
    if (this.#underWay && !askedFor) return false
    this.#underWay++
    const wait = { signal, over: false }
    const before = this.#session.surface.replaceGeneration
    const prompt = new HeldPrompt(this.#agent, messages)
    const work = this.#checkAndRun(moment, wait, prompt)
      .catch(error => this.#fail(error, { quietly: this.#toldOfDeath && !stored }))
      .then(line => this.#tell(line))
      .finally(() => this.#underWay--)
    await firstOf(work, signal, askedFor ? undefined : AUTOMATIC_MS)
    wait.over = true
    prompt.release(signal.aborted)
    return this.#session.surface.replaceGeneration !== before
  }

  /** Called inside each step, before its request is built. */
  inStep(turn, step) {
    const records = this.#forNextStep.splice(0)
    while (records.length) {
      const [prune, blank] = records.splice(0, 2)
      // A compaction may have come between.
      const { nodes } = this.#session.surface
      const start = nodes.indexOf(blank.surfaceOp.startSeq)
      if (start < 0 || blank.sourceEventSeqs.some((seq, index) => nodes[start + index] !== seq)) continue
      this.#append([prune, { ...blank, data: { ...blank.data, turn, step } }])
    }
  }

  /** The page folds a finished turn's rows away, so its line is given again below the answer. */
  afterTurn() {
    if (this.#lineOfTurn) this.#addRow(this.#lineOfTurn)
    this.#lineOfTurn = undefined
  }

  #tell(line) {
    if (!line?.text) return
    // A profile without a chat has only stderr.
    if (line.kind === 'error') console.error(`shake: ${line.text}`)
    if (this.#agent.status === 'running' && this.#lineOfTurn?.kind !== 'error') this.#lineOfTurn = line
    this.#addRow(line)
  }

  /** A row in the chat, of the kind that a command leaves. The model never sees it. */
  #addRow(line) {
    const commandId = `shake-${randomUUID()}`
    try {
      this.#session.append('command/run', { commandId, name: 'shake', source: { kind: 'user' } })
      this.#session.append('command/done', { commandId, ...line })
    } catch (error) {
      this.#ctx.logger.warn(`shake: ${error.message}`)
    }
  }

  async #checkAndRun(moment, wait, prompt) {
    const { due, text } = await this.ask({ op: 'check', moment })
    this.#tell(success(text))
    if (!due || wait.over) return undefined
    prompt.hold()
    return this.#run(wait)
  }

  async #run(wait) {
    for (let tries = 1; tries <= TRIES; tries++) {
      const { seq, records, text } = await this.ask({ op: 'run', records: true, inTurn: true })
      // A core that was cold is warm now, so only the second late answer in a row is a failure.
      const late = Boolean(wait.over) && !wait.signal.aborted
      if (late && this.#wasLate) break
      this.#wasLate = late
      if (late || wait.signal.aborted) return void await this.#defer()
      if (records.length && seq !== this.#session.seq) continue // The records name seqs.
      this.#append(records)
      this.#forNextStep.push(...records.at(-1)?.nextStep ?? [])
      // The shake is in force now, and the core can tell so from the log even if it misses this.
      if (seq !== undefined) await this.ask({ op: 'done' }).catch(() => {})
      return success(text)
    }
    throw new Late(this.#config.late)
  }

  async #defer() {
    return success((await this.ask({ op: 'defer', why: 'busy' })).text)
  }

  /** With no await, so that nothing comes between them. */
  #append(records) {
    for (const { type, data, surfaceOp, sourceEventSeqs } of records) {
      this.#session.append(type, data, { surfaceOp, sourceEventSeqs })
    }
  }

  /** Drop the request and turn automatic shakes off, so that the failure is not met again at every step. */
  async #fail(error, { quietly } = {}) {
    let text = error.message
    if (error instanceof Unanswered) {
      const stored = this.#stored()
      if (stored) giveUp(stored, text)
      if (!stored || stored.automatic) this.#core.ask({ op: 'done', log: this.#log(), error: text }).catch(() => {})
      this.#toldOfDeath = true
    } else if (error instanceof Late || this.#stored()) {
      text = await this.ask({ op: 'done', error: text }).then(answer => answer.text, () => text)
    }
    return quietly ? undefined : { kind: 'error', text }
  }

  #log() {
    return this.#ctx.sessionPersistence.locate(this.#session.header).path
  }

  #stored() {
    return storedRequest(this.#config.requests, this.#session.header.id, this.#log())
  }
}

class Late extends Error {}

/**
 * DSH has taken the prompt out of its inbox, and logs it only after our hook. While the core takes its time
 * the prompt goes back, so that neither a crash nor the stop button loses it.
 */
class HeldPrompt {
  #agent
  #messages
  #timer = setTimeout(() => this.hold(), PROMPT_AT_RISK_MS)
  #held = false

  constructor(agent, messages) {
    this.#agent = agent
    this.#messages = messages
  }

  hold() {
    if (this.#held) return
    this.#held = true
    this.#each(this.#messages.toReversed(), message => this.#agent.inbox.prepend('next-step', message))
  }

  release(stopped) {
    clearTimeout(this.#timer)
    if (this.#held) this.#each(this.#messages, message => this.#agent.inbox.remove(message.id))
    if (stopped) this.#each(this.#messages, message => this.#agent.session.append('user/message', message, { surfaceOp: 'append' }))
  }

  #each(messages, action) {
    try {
      messages.forEach(action)
    } catch (error) {
      console.error(`shake: ${error.message}`)
    }
  }
}

/** Waking an agent sends what waits in its inbox, and a subagent's last turn is its report. */
function canOpenEmptyTurn(agent) {
  const idle = agent.phase?.kind === 'idle' && !agent.inbox.hasPending
  return idle && Boolean(agent.wakeDriver) && agent.session.header.origin !== 'subagent'
}

function success(text) {
  return { kind: 'success', text }
}

/** Wait until the work ends, the user stops the turn, or the time is up. */
function firstOf(work, signal, milliseconds) {
  return new Promise(resolve => {
    const timer = milliseconds && setTimeout(finish, milliseconds)
    function finish() {
      clearTimeout(timer)
      signal.removeEventListener('abort', finish)
      resolve()
    }
    signal.addEventListener('abort', finish)
    work.then(finish, finish)
  })
}
