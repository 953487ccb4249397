// shake's bridge for DeepSeek Harness. It has no rules of its own: it asks the Python core and appends what
// the core returns. `shake install dsh` copies it, so it must keep working with every later core.
import { execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

export const name = 'shake-bridge'
export const inject = ['sessions', 'sessionPersistence', 'tools']

const ATTEMPTS = 3

export function apply(ctx, { command: [program, ...prefix], requests, tool, timeoutMs = 60_000 }) {
  async function ask(session, question, signal) {
    if (!await ctx.sessions.flush(session)) throw new Error('DSH is not saving this session.')
    const log = ctx.sessionPersistence.locate(session.header).path
    const options = { signal, timeout: timeoutMs, killSignal: 'SIGKILL', maxBuffer: 1 << 29, windowsHide: true }
    const answer = JSON.parse(await new Promise((resolve, reject) => {
      const child = execFile(program, [...prefix, 'plugin'], options, (error, stdout, stderr) => {
        if (!error) return resolve(stdout)
        const cause = error.killed ? 'it took too long' : stderr.trim().split('\n').pop() || error.signal || error.code
        reject(new Error(`The shake core did not answer (${cause}); run \`shake install dsh\` if it has moved.`))
      })
      child.stdin.on('error', () => {})
      child.stdin.end(JSON.stringify({ protocol: 1, log, ...question }))
    }))
    if (answer.error) throw new Error(answer.error)
    return answer
  }

  function waiting(session) {
    const start = createHash('sha256').update(session.header.id).digest('hex').slice(0, 16)
    try {
      return readdirSync(requests).filter(file => file.startsWith(start) && file.endsWith('.json'))
    } catch {
      return []
    }
  }

  function report(error, files) {
    ctx.logger.warn(`shake: the scheduled shake failed, and the request goes out without it. ${error.message}`)
    for (const file of files) {
      try {
        writeFileSync(join(requests, file.replace(/json$/, 'failed')), error.message, { mode: 0o600 })
        rmSync(join(requests, file), { force: true })
      } catch (problem) {
        ctx.logger.warn(`shake: ${problem.message}`)
      }
    }
  }

  async function runPending(session, signal) {
    let files = waiting(session)
    if (!files.length) return
    let appended = false
    let failure
    try {
      for (let attempt = 1; ; attempt++) {
        const { seq, records, request } = await ask(session, { op: 'prepare' }, signal)
        files = request ? [request] : []
        if (records.length && seq !== session.seq) { // The log has grown, and the records name seqs.
          if (attempt < ATTEMPTS) continue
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
    if (failure) return report(failure, files)
    try {
      for (const file of files) rmSync(join(requests, file), { force: true })
    } catch (error) {
      ctx.logger.warn(`shake: ${error.message}`)
    }
  }

  ctx.on('agent/pre-step', async ({ agent, signal }, next) => {
    await runPending(agent.session, signal)
    return next()
  }, { prepend: true })

  function register(what, action) {
    try {
      action()
    } catch (error) { // Most likely the dsh-shake plugin has taken the name. The rest still works.
      ctx.logger.warn(`shake: could not register ${what}: ${error.message}`)
    }
  }

  register(tool.name, () => ctx.tools.register({
    ...tool,
    output: { schema: { type: 'object' }, render: (_, page) => [{ type: 'text', text: JSON.stringify(page) }] },
    isConcurrencySafe: () => true,
    execute: (args, { agent, signal }) => ask(agent.session, { op: 'read', args }, signal),
  }))

  ctx.inject(['commands'], scope => register('/shake', () => scope.commands.register({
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
