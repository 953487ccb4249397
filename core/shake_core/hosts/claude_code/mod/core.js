// The one core of this Claude Code process. It is started when first needed, and again after it has died.

import config from './config.js'

const PATIENCE_MS = 20_000
const FIRST_READING_MS = 120_000 // A figure may have to count a whole log.

let child // { token, answered, killedFor }
let queue = Promise.resolve()
let figures = 0

// Whether a question would have to wait for a figure.
export const isCounting = () => figures > 0

// Resolves to the core's answer, or rejects with the cause of its death. `details` is called only when the
// core is free, so that what it says of the session is not old by then.
export function ask($, op, details) {
  const isFigure = Number(op === 'figure')
  figures += isFigure
  const answer = queue
    .then(async () => askAgainIfStale($, { op, ...(await details()) }))
    .finally(() => (figures -= isFigure))
  queue = answer.catch(() => {})
  return answer
}

// SIGKILL, so that the core cannot write after its caller has given up on it.
export async function kill($) {
  if (!child) return
  child.killedFor = config.late
  await $.process.signal({ token: child.token, signal: 'SIGKILL', to: 'child' }).catch(() => {})
}

// A core that died while nobody needed it is replaced in silence. A run is never repeated.
async function askAgainIfStale($, question) {
  const old = child
  try {
    return await exchange($, question)
  } catch (error) {
    if (!old?.answered || old.killedFor || question.op === 'run') throw error
    return exchange($, question)
  }
}

async function exchange($, question) {
  const asked = (child ??= { ...(await $.process.open({ argv: config.command })) })
  const timer = $.clock.after(question.op === 'figure' ? FIRST_READING_MS : PATIENCE_MS, () => kill($))
  try {
    // If the core has gone, reading tells why.
    await $.process.send({ token: asked.token, text: `${JSON.stringify(question)}\n` }).catch(() => {})
    const answer = JSON.parse(await readLine($, asked.token))
    asked.answered = true
    return answer
  } catch (error) {
    child = undefined
    await $.process.close({ token: asked.token }).catch(() => {})
    throw new Error(asked.killedFor ?? error.message)
  } finally {
    timer.cancel()
  }
}

async function readLine($, token) {
  const output = { stdout: '', stderr: '' }
  while (!output.stdout.endsWith('\n')) {
    const { exit, stream, text } = await $.process.read({ token })
    if (exit) throw new Error(output.stderr.trim().split('\n').pop() || exit.signal || `exit ${exit.code}`)
    output[stream] += text
  }
  return output.stdout
}
