// shake's bridge for DeepSeek Harness. It has no rules or wording of its own: it asks the Python core, and
// appends what the core returns. `shake install dsh` copies it, so it must keep working with every later core.
import { Core } from './core.mjs'
import { Shaker } from './shaker.mjs'
import { toolFor } from './tools.mjs'

export const name = 'shake-bridge'
export const inject = ['sessions', 'sessionPersistence', 'tools']

const WARM_UP_AFTER_MS = 1000

export function apply(ctx, config) {
  const core = new Core(config)
  const shakers = new WeakMap()
  function shakerOf(agent) {
    if (!shakers.has(agent)) shakers.set(agent, new Shaker(ctx, core, config, agent))
    return shakers.get(agent)
  }

  // For what must never keep DSH from starting, or fail a turn.
  function attempt(action) {
    try {
      return action()
    } catch (error) {
      console.error(`shake: ${error.message}`)
    }
  }

  attempt(() => core.start())
  ctx.effect(() => () => core.stop())

  // Prepended, so that both come before DSH's own compaction.
  ctx.on('agent/pre-step', async ({ agent, step, messages, signal }, next) => {
    const moment = attempt(() => isAboutToCompact(ctx, agent)) ? 'compaction' : step === 1 ? 'prompt' : 'step'
    const proceed = await shakerOf(agent).beforeStep(moment, messages, signal).catch(() => true)
    return proceed ? next() : { kind: 'reject' }
  }, { prepend: true })

  ctx.on('agent/request-error', async ({ agent, failure, signal }, next) => {
    const overflowed = failure.code === 'CONTEXT_WINDOW_EXCEEDED' && !signal.aborted
    const shaken = overflowed && await shakerOf(agent).shakeIfDue('compaction', [], signal).catch(() => false)
    return shaken ? { kind: 'retry' } : next()
  }, { prepend: true })

  ctx.on('agent/request', ({ agent, turn, step }, next) => {
    attempt(() => shakerOf(agent).inStep(turn, step))
    return next()
  })

  const figureOf = agent => shakerOf(agent).ask({ op: 'figure' }).then(({ text }) => text, () => '')

  ctx.on('agent/status', ({ agent, status }) => {
    if (status !== 'idle' || agent.session.header.origin === 'subagent') return
    shakerOf(agent).afterTurn()
    // The figure counts what is new in the log, so that the next shake and the review screen need not.
    setTimeout(() => agent.status === 'idle' && !core.busy && figureOf(agent), WARM_UP_AFTER_MS).unref()
  })

  // Registering fails if the dsh-shake plugin has taken the name. The rest still works.
  for (const tool of config.tools) attempt(() => ctx.tools.register(toolFor(ctx, tool, shakerOf)))

  ctx.inject(['commands'], scope => attempt(() => scope.commands.register({
    name: 'shake',
    description: config.description,
    input: { hint: config.hint, attachments: true },
    handler: ({ agent, rawInput, attachments }) => shakerOf(agent)
      .command(rawInput, attachments?.length ?? 0)
      .catch(error => ({ kind: 'error', text: error.message })),
  })))

  // For page.js. DSH lets only the signed-in owner through to such a route.
  ctx.inject(['connection', 'agents'], scope => attempt(() => scope.connection.fetch.register({
    path: '/api/shake.figure',
    methods: ['GET'],
    requestBody: 'buffered',
    async fetch(request) {
      const agent = scope.agents.get(new URL(request.url).searchParams.get('session'))
      return Response.json({ text: agent ? await figureOf(agent) : '' })
    },
  })))
}

/** DSH's own test, which it is about to make. */
function isAboutToCompact(ctx, agent) {
  const { session } = agent
  const settings = (ctx.get('agentPresets')?.serviceFor(agent, 'compaction') ?? ctx.get('compaction'))?.config
  const route = session.requestHeader()?.config
  const window = session.requestContext()?.contextWindow
  if (!settings?.auto || !route || !window) return false
  const own = settings.modelPolicies.find(({ provider, model }) => provider === route.provider && model === route.model)
  const { thresholdRatio, headroomTokens } = { ...settings, ...own }
  const threshold = Math.floor(Math.min(window * thresholdRatio, window - (route.maxTokens ?? 0) - headroomTokens))
  return threshold > 0 && ctx.get('tokenMeter').measure(session).totalTokens >= threshold
}
