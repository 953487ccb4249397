// Asking the core about this session, and showing what it says.

import config from './config.js'
import { ask } from './core.js'

let dead = false // The core is left alone until the user next does something.
let figure = ''

export const currentFigure = () => figure

export function revive() {
  dead = false
}

// The core is told the last message because Claude Code logs messages late, and rewinds not at all.
export function about($, op, more = {}) {
  return ask($, op, async () => ({
    log: await logOf($),
    leaf: op === 'tool' || more.moment === 'idle' ? undefined : await leafOf($),
    ...more,
  }))
}

async function logOf($) {
  return (await $.session.info()).transcriptPath
}

export async function leafOf($) {
  return (await $.session.messages({ last: 1 }))[0]?.uuid
}

export async function sizeOfLog($) {
  return (await $.fs.stat(await logOf($)).catch(() => ({}))).size
}

export function show($, { text, error }) {
  if (error || text) $.ui.log(error || text)
}

export const deathNotice = (error) => config.dead.replace('{cause}', () => error.message)

export function mourn($, error) {
  if (figure !== config.words.down) $.ui.log(deathNotice(error))
  dead = true
  setFigure($, config.words.down)
}

export async function isDue($, moment) {
  if (dead) return false
  try {
    const answer = await about($, 'check', { moment })
    show($, answer)
    if (answer.error) dead = true
    return Boolean(answer.due)
  } catch (error) {
    mourn($, error)
    return false
  }
}

export async function updateFigure($) {
  if (dead) return
  try {
    setFigure($, (await about($, 'figure')).text ?? '')
  } catch (error) {
    mourn($, error)
  }
}

function setFigure($, text) {
  figure = text
  $.ui.invalidate('ui.render')
}
