// shake inside Claude Code. The core decides and writes the log; this picks the moments, and has the session
// read its log again. Claude Code allows that only between turns, and not from within a hook.

import {
  about, currentFigure, deathNotice, isDue, leafOf, revive, show, sizeOfLog, updateFigure,
} from './asking.js'
import config from './config.js'
import { isCounting, kill } from './core.js'
import { offerTools, serveTool } from './tools.js'

const POLL_MS = 500
const STUCK_POLL_MS = 5000
const DROP_MS = 300 // For a dropped prompt to be back in the box.
const HOLD_MS = 2000 // The longest that an automatic shake may keep a request waiting.
const EXPIRY_MARGIN_MS = 10_000 // The core goes by the reply's time, and Claude Code by the request's.
const MOST_REFUSALS = 6

let interactive = false
let turn // The id of the running turn.
let paused // When the turn was stopped for a shake, in place of a compaction. It has to go on afterwards.
let mayPause = true
let work // While prompts have to wait: { jobs, automatic, waitingSince, deadline, prompt }.
let unread // A change that the log has and the session has yet to read: { id, receipt, refusals }.
let reloading = false
let stuck = false // The request could not run, so no prompt waits for another try.
let seen = {} // What the last poll found: the session's id, and the expiry of its cache that was acted on.

export function register(on) {
  on('session.start', async ($, e, next) => {
    interactive = e.isInteractive
    await offerTools($)
    if (interactive) $.clock.after(0, () => poll($))
    return next(e)
  })

  on('command.run', { command: 'shake' }, ($, e, next) => {
    if (!interactive) return next(e) // The hook in settings.json schedules it.
    enqueue($, () => obey($, e.args))
    return {} // With any text, the command would enter the context.
  })

  on('prompt.submit', async ($, e, next) => {
    if (!interactive || e.turnId || e.origin.kind !== 'composer') return next(e)
    revive()
    const since = await $.clock.now()
    if (!work) await beforePrompt($)
    if (!work) return next(e)
    // Waiting in this hook would get the reload refused. A dropped prompt stays in the box.
    const isPlain = !e.attachments && !e.command && !/(^|\s)@\S/.test(e.text)
    work.prompt = isPlain ? e.text : undefined
    work.waitingSince ??= since
    await limitWait($)
    return { drop: isPlain ? config.words.held : config.words.again }
  })

  on('turn.start', ($, e, next) => {
    if (!e.agentId) turn = e.turnId
    return next(e)
  })

  on('turn.complete', ($, e, next) => {
    if (e.agentId) return next(e)
    turn = undefined
    if (interactive) $.clock.after(0, () => afterTurn($))
    return next(e)
  })

  on('session.compact', { trigger: 'auto' }, async ($, e, next) => {
    if (!interactive || e.agentId || !turn || !mayPause) return next(e)
    const since = await $.clock.now()
    if (!unread && !(await inTime($, isDue($, 'compaction')))) return next(e)
    paused = since
    mayPause = false
    await $.turn.abort({ turnId: turn })
    return { skip: config.words.instead }
  })

  // A reload is no exit and no start, so the user's hooks for those stay out of it, and so does ours.
  on('classic.SessionEnd', ($, e, next) => (reloading ? {} : next(e)))
  on('classic.SessionStart', ($, e, next) => (reloading ? {} : next(e)))

  // That server is for sessions without this mod. Holding it back spares a process and a second of start-up.
  on('mcp.connect', { server: 'shake-fallback' }, () => ({ deny: config.words.served }))
  on('tool.run', { tool: 'mcp__shake__shake_read' }, ($, e) => serveTool($, e))
  on('tool.run', { tool: 'mcp__shake__shake_find' }, ($, e) => serveTool($, e))

  on('ui.render', { component: 'SessionMode' }, ($, e, next) => {
    const figure = currentFigure()
    return next(figure ? { ...e, props: { ...e.props, modes: [...e.props.modes, `shake: ${figure}`] } } : e)
  })
}

// The moments

async function poll($) {
  try {
    if (turn || work || (await isAsking($))) return
    const id = await $.session.id()
    const expiry = (await $.session.usage()).promptCache?.expiresAt
    const isNew = id !== seen.id
    const hasExpired = expiry !== seen.expiry && expiry + EXPIRY_MARGIN_MS < (await $.clock.now())
    if (isNew || hasExpired) seen = { id, expiry: hasExpired ? expiry : undefined }
    if (await shakeIfDue($)) return
    if (isNew) await updateFigure($)
    if (isNew || hasExpired) await shakeIfDue($, 'prompt') // Ahead of the prompt, which then need not wait.
  } finally {
    $.clock.after(stuck && !unread ? STUCK_POLL_MS : POLL_MS, () => poll($))
  }
}

async function isAsking($) {
  return (await $.session.info()).state?.status === 'waiting'
}

// What the promise gives, or nothing if that takes longer than a request may wait.
function inTime($, promise) {
  return new Promise((resolve) => {
    const timer = $.clock.after(HOLD_MS, () => resolve())
    promise.then(resolve).finally(() => timer.cancel())
  })
}

async function beforePrompt($) {
  if (stuck) return
  if (isCounting() && !unread) {
    const files = await $.fs.list(config.requests).catch(() => [])
    if (!files.some(({ name }) => name.endsWith('.json'))) return
  }
  await inTime($, shakeIfDue($, 'prompt'))
}

async function afterTurn($) {
  if (paused) return enqueue($, () => shakeAndCarryOn($))
  mayPause = true
  if (!(await shakeIfDue($, 'turn-end'))) await updateFigure($)
}

// What the user has asked for comes first, and only then what the moment may make automatic.
async function shakeIfDue($, moment) {
  const isAskedFor = Boolean(unread) || (await isDue($, 'idle'))
  const due = isAskedFor || (moment && !turn && (await isDue($, moment)))
  if (due) enqueue($, async () => (stuck = !(await shake($, { automatic: !isAskedFor }))))
  else stuck = false
  return due
}

async function obey($, input) {
  revive()
  try {
    const answer = await about($, 'command', { input })
    if (answer.review) await review($, answer)
    else show($, answer)
    if (answer.due && turn) show($, await about($, 'defer', { why: 'turn' }))
    if (answer.due || (answer.review && (await isDue($, 'idle')))) stuck = !(await shake($, {}))
  } catch (error) {
    $.ui.log(deathNotice(error))
  }
}

async function review($, answer) {
  await $.process.run(answer.review, { terminal: true, env: config.environment }).catch(() => show($, answer))
}

async function shakeAndCarryOn($) {
  work.waitingSince = paused
  paused = undefined
  try {
    mayPause = await shake($, { automatic: true }) // If nothing came of it, Claude Code compacts after all.
  } finally {
    if (!turn) void $.prompt.submit({ text: config.carryOn })
  }
}

// Work, during which prompts wait

function enqueue($, job) {
  if (work) return void work.jobs.push(job)
  work = { jobs: [job] }
  $.clock.after(0, async () => {
    try {
      while (work.jobs.length) await work.jobs.shift()()
    } finally {
      await releasePrompt($)
    }
    if (!turn) await updateFigure($)
  })
}

async function limitWait($) {
  const now = await $.clock.now()
  if (work?.automatic && work.waitingSince) {
    work.deadline ??= $.clock.after(Math.max(work.waitingSince + HOLD_MS - now, 0), () => kill($))
  }
}

// The prompt that waited is sent, unless the user has taken it up again.
async function releasePrompt($) {
  const { prompt, jobs } = work
  try {
    if (prompt === undefined) return
    if (!(await $.prompt.read()).text) await $.clock.sleep(DROP_MS)
    if ((await $.prompt.read()).text.trim() !== prompt.trim()) return
    if (!(await $.prompt.fill({ text: '' })).isFilled) return
    void $.prompt.submit({ text: prompt, asUser: true }).catch(() => $.prompt.fill({ text: prompt }))
  } finally {
    work = undefined
    for (const job of jobs) enqueue($, job)
  }
}

// Shaking

// Runs the stored request, unless a turn has begun. It tells whether the session has read a change.
async function shake($, { automatic }) {
  // After a rewind to the very start, a reload would bring the whole conversation back.
  if (!(await leafOf($))) return void show($, await about($, 'defer', { why: 'turn' }).catch(() => ({})))
  const caughtUp = !turn && Boolean(unread) && (await reload($))
  if (!turn && !unread) await write($, automatic)
  return (!turn && Boolean(unread) && (await reload($))) || caughtUp
}

async function write($, automatic) {
  const id = await $.session.id()
  const size = await sizeOfLog($)
  work.automatic = automatic
  await limitWait($)
  const answer = await about($, 'run').catch((death) => ({ death }))
  work.deadline?.cancel()
  work.automatic = work.deadline = undefined
  if (answer.death) {
    const failure = await about($, 'done', { error: answer.death.message }).catch(() => ({}))
    answer.error = failure.text || deathNotice(answer.death)
  }
  // A core that has failed may have written first.
  const changed = answer.error ? size !== (await sizeOfLog($)) : answer.changed
  if (changed) unread = { id, receipt: answer.error || answer.text, refusals: 0 }
  else show($, answer)
}

async function reload($) {
  const { id, receipt } = unread
  if (id === (await $.session.id())) {
    const directory = await $.session.cwd()
    reloading = true
    const { skip } = await $.session.load({ id }).catch((error) => ({ skip: error.message }))
    reloading = false
    if (skip) return refused($, skip)
    await returnTo($, directory)
  }
  unread = undefined
  $.ui.log(receipt)
  return true
}

// A dialog or a turn passes, and the next poll tries again. Another mod's veto does not.
async function refused($, cause) {
  if (!turn && !(await isAsking($)) && ++unread.refusals >= MOST_REFUSALS) {
    $.ui.log(`${unread.receipt} ${config.words.unread.replace('{cause}', () => cause)}`)
    unread = undefined
  }
  return false
}

// A reload puts the agent's shell back in the project's folder.
async function returnTo($, directory) {
  if (directory === (await $.session.cwd())) return
  const command = `cd '${directory.replaceAll("'", "'\\''")}'`
  await $.tool.call({ tool: 'Bash', command }).catch(() => {})
  if (directory !== (await $.session.cwd())) $.ui.log(config.words.moved.replace('{folder}', () => directory))
}
