// The model's tools, served by the core.

import { about, mourn } from './asking.js'
import config from './config.js'

const TOOL_PREFIX = 'mcp__shake__'

// They are refused if shake's MCP server has their name, as after an upgrade of Claude Code. That is as good.
export async function offerTools($) {
  for (const { name, description, parameters } of config.tools) {
    const traits = { isDeferred: false, isReadOnly: true, isConcurrencySafe: true }
    await $.tool.register({ name, description, inputSchema: parameters, ...traits }).catch(() => {})
  }
}

export async function serveTool($, e) {
  const name = e.tool.slice(TOOL_PREFIX.length)
  const { properties } = config.tools.find((tool) => tool.name === name).parameters
  const args = Object.fromEntries(Object.keys(properties).map((key) => [key, e[key]]))
  let answer
  try {
    answer = await about($, 'tool', { name, args, images: true })
  } catch (error) {
    mourn($, error)
    return { deny: error.message }
  }
  const text = answer.error ?? answer.content.map((block) => block.text ?? '').join('')
  if (answer.error || answer.isError) return { deny: text }
  const content = answer.content.map(({ type, text, data, mimeType }) =>
    type === 'image' ? { type, source: { type: 'base64', media_type: mimeType, data } } : { type, text },
  )
  return { result: text, content }
}
