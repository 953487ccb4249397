// shake's Python core: one process for as long as DSH runs, a line of JSON for each question and answer.
import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'

/** The core gave no answer, as opposed to answering with an error. */
export class Unanswered extends Error {}

export class Core {
  #config
  #child
  #waiting = new Map()
  #asked = 0

  constructor(config) {
    this.#config = config
  }

  /** It answers in order, so a new question would have to wait. */
  get busy() {
    return this.#waiting.size > 0
  }

  start() {
    if (this.#child) return
    const [program, ...args] = this.#config.command
    const child = this.#child = spawn(program, args, { windowsHide: true })
    let complaint = ''
    child.stderr.setEncoding('utf8').on('data', text => { complaint = (complaint + text).slice(-2000) })
    child.stdin.on('error', () => {}) // The `close` event tells why.
    child.on('error', error => this.#lose(child, error.message))
    child.on('close', (code, signal) => this.#lose(child, signal ?? (complaint.trim().split('\n').pop() || `exit ${code}`)))
    createInterface({ input: child.stdout }).on('line', line => this.#hear(child, line))
    // An idle core must not keep DSH from exiting. It ends by itself when its input closes.
    for (const handle of [child, child.stdin, child.stdout, child.stderr]) handle.unref?.()
  }

  stop() {
    this.#child?.stdin.end()
  }

  async ask(question) {
    this.start()
    const child = this.#child
    const id = ++this.#asked
    const timer = setTimeout(() => this.#lose(child, this.#config.late), this.#config.timeoutMs ?? 60_000)
    try {
      const answer = await new Promise((resolve, reject) => {
        this.#waiting.set(id, { resolve, reject })
        child.stdin.write(JSON.stringify({ id, ...question }) + '\n')
      })
      if (answer.error) throw new Error(answer.error)
      return answer
    } finally {
      clearTimeout(timer)
    }
  }

  #hear(child, line) {
    try {
      const answer = JSON.parse(line)
      this.#waiting.get(answer.id).resolve(answer)
      this.#waiting.delete(answer.id)
    } catch {
      this.#lose(child, line.slice(0, 100))
    }
  }

  /** Give this process up. The next question starts another. */
  #lose(child, cause) {
    if (child !== this.#child) return
    this.#child = undefined
    child.kill('SIGKILL')
    for (const { reject } of this.#waiting.values()) reject(new Unanswered(this.#config.dead.replace('{cause}', () => cause)))
    this.#waiting.clear()
  }
}
