// The file in which a session's request waits. The bridge looks at it only to know how long it may wait for
// the core, and to record a failure that the core cannot.
import { createHash } from 'node:crypto'
import { readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

export function storedRequest(folder, sessionId, log) {
  const start = createHash('sha256').update(sessionId).digest('hex').slice(0, 16)
  const names = orNothing(() => readdirSync(folder)) ?? []
  for (const name of names.filter(name => name.startsWith(start) && name.endsWith('.json'))) {
    const file = join(folder, name)
    const request = orNothing(() => JSON.parse(readFileSync(file, 'utf8')))
    // A copy of a log has the same id, and a request of its own.
    if (orNothing(() => realpathSync.native(request.log) === realpathSync.native(log))) {
      return { file, automatic: Boolean(request.automatic) }
    }
  }
}

export function giveUp({ file }, reason) {
  orNothing(() => writeFileSync(file.replace(/json$/, 'failed'), reason, { mode: 0o600 }))
  orNothing(() => rmSync(file))
}

function orNothing(action) {
  try {
    return action()
  } catch {
    return undefined
  }
}
