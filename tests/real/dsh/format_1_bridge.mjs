// shake's bridge for DeepSeek Harness. It has no rules of its own: it asks the Python core and appends what
// the core returns. `shake install dsh` copies it, so it must keep working with every later core.
import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

export const name = 'shake-bridge'
export const inject = ['sessions', 'sessionPersistence', 'tools']

const TRIES = 3

export function apply(ctx, { command: [program, ...prefix], requests, tool, timeoutMs = 60_000 }) {
  const logOf = session => ctx.sessionPersistence.locate(session.header).path

  // The stock profiles keep the logger's output in memory only, so it also goes to stderr.
  function warn(text) {
    ctx.logger.warn(`shake: ${text}`)
    console.error(`shake: ${text}`)
  }

  // For what must never fail the turn.
  function attempt(what, action) {
    try {
      action()
    } catch (error) {
      warn(`could not ${what}: ${error.message}`)
    }
  }

  async function ask(session, question, signal) {
    if (!await ctx.sessions.flush(session)) throw new Error('DSH is not saving this session.')
    const options = { signal, timeout: timeoutMs, killSignal: 'SIGKILL', maxBuffer: 1 << 29, windowsHide: true }
    const answer = JSON.parse(await new Promise((resolve, reject) => {
      const child = execFile(program, [...prefix, 'plugin'], options, (error, stdout, stderr) => {
        if (!error) return resolve(stdout)
        const cause = error.killed ? 'it took too long' : stderr.trim().split('\n').pop() || error.signal || error.code
        reject(new Error(`The shake core did not answer (${cause}); run \`shake install dsh\` if it has moved.`))
      })
      child.stdin.on('error', () => {})
      child.stdin.end(JSON.stringify({ protocol: 1, log: logOf(session), ...question }))
    }))
    if (answer.error) throw new Error(answer.error)
    return answer
  }

  // The file of this session's request. A copy of its log has the same id, and a request of its own.
  function waiting(session) {
    const start = createHash('sha256').update(session.header.id).digest('hex').slice(0, 16)
    const isOurs = file => {
      try {
        return realpathSync.native(JSON.parse(readFileSync(file, 'utf8')).log) === realpathSync.native(logOf(session))
      } catch {
        return false
      }
    }
    try {
      const names = readdirSync(requests).filter(name => name.startsWith(start) && name.endsWith('.json'))
      return names.map(name => join(requests, name)).find(isOurs)
    } catch {
      return undefined
    }
  }

  async function runPending(session, request, signal) {
    let appended = false
    let failure
    try {
      for (let tries = 1; ; tries++) {
        const { seq, records } = await ask(session, { op: 'prepare' }, signal)
        if (records.length && seq !== session.seq) { // The log has grown, and the records name seqs.
          if (tries < TRIES) continue
          throw new Error('The session kept changing while the shake was being prepared; schedule it again.')
        }
        for (const { type, data, surfaceOp, sourceEventSeqs } of records) { // No await: nothing may come between.
          appended = true
          if (surfaceOp) session.append(type, data, { surfaceOp, ...sourceEventSeqs && { sourceEventSeqs } })
          else session.append(type, data)
        }
        break
      }
    } catch (error) {
      if (signal.aborted) return // The user stopped the turn; the request waits for the next.
      failure = error
    }
    // Throwing here costs the user's prompt, so it is kept for records that may not be on disk.
    if (appended && !await ctx.sessions.flush(session)) throw new Error('shake: its records could not be saved.')
    if (failure) {
      warn(`the scheduled shake failed, and the request goes out without it. ${failure.message}`)
      attempt('report that', () => writeFileSync(request.replace(/json$/, 'failed'), failure.message, { mode: 0o600 }))
    }
    attempt('clear the request', () => rmSync(request, { force: true }))
  }

  ctx.on('agent/pre-step', async ({ agent, messages, signal }, next) => {
    const request = waiting(agent.session)
    if (!request) return next()
    // DSH has taken the prompt out of its inbox and logs it only after this hook. Put it back while the core
    // works, so that neither a crash nor the stop button loses it.
    attempt('hold the prompt', () => messages.toReversed().forEach(message => agent.inbox.prepend('next-step', message)))
    try {
      await runPending(agent.session, request, signal)
    } finally {
      attempt('release the prompt', () => messages.forEach(message => {
        agent.inbox.remove(message.id)
        if (signal.aborted) agent.session.append('user/message', message, { surfaceOp: 'append' })
      }))
    }
    return next()
  }, { prepend: true })

  // Registering fails if the dsh-shake plugin has taken the name. The rest still works.
  attempt(`register ${tool.name}`, () => ctx.tools.register({
    ...tool,
    output: { schema: { type: 'object' }, render: (_, page) => [{ type: 'text', text: JSON.stringify(page) }] },
    isConcurrencySafe: () => true,
    execute: (args, { agent, signal }) => ask(agent.session, { op: 'read', args }, signal),
  }))

  ctx.inject(['commands'], scope => attempt('register /shake', () => scope.commands.register({
    name: 'shake',
    description: 'Swap old bulk for placeholders before the next request.',
    input: { hint: '[deep | cancel]', attachments: true },
    async handler({ agent, rawInput, attachments, signal }) {
      try {
        const question = { op: 'command', input: rawInput, attachments: attachments?.length ?? 0 }
        return { kind: 'success', text: (await ask(agent.session, question, signal)).text }
      } catch (error) {
        return { kind: 'error', text: error.message }
      }
    },
  })))
}
