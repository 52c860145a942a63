// The host's end of the bridge, in the bundle and in the sandbox's probe. It holds no policy: the binary does.
import { randomUUID } from 'node:crypto'
import { EventEmitter, once } from 'node:events'
import { callTool, createAgent, listTools, onToolDecision, onToolsChange, readImage } from './adapter/index.mjs'

/** @import { Handle } from './adapter/agents.mjs' */
/** @import { Context } from './adapter/index.mjs' */
/** @import { Decision, ToolResult } from './adapter/tools.mjs' */

/** The link drops a line of 8 MiB. */
const MAX_RESULT_BYTES = 6 * 1024 * 1024
const NOBODY_TO_ASK = 'the tool needs approval, and DSH can ask for that only during a turn of its own'

export class Toolbox {
  #root
  #cwd
  /** @type {Promise<Handle> | undefined} */
  #handle
  /** @type {Map<string, { cancel: AbortController, approves: boolean }>} */
  #calls = new Map()
  #revision = 0
  #changes = new EventEmitter()
  /** @type {(() => void)[]} */
  #stops

  /**
   * @param {Context} root
   * @param {string | undefined} cwd
   */
  constructor(root, cwd) {
    this.#root = root
    this.#cwd = cwd
    this.#stops = [
      onToolsChange(root, () => this.#changes.emit('change', ++this.#revision)),
      onToolDecision(root, (callId, decision) => this.#answerAsk(callId, decision)),
    ]
  }

  /** @param {{ preset: string | null }} request */
  async listTools({ preset }) {
    return listTools(this.#root, await this.#agent(preset))
  }

  /** @param {{ call: string, name: string, arguments: object, preset: string | null, approves: boolean, givesValue: boolean }} request */
  async runTool({ call, name, arguments: args, preset, approves, givesValue }) {
    const [callId, cancel] = [`mcp_${call}`, new AbortController()]
    this.#calls.set(callId, { cancel, approves })
    try {
      const execution = { callId, name, arguments: args, agent: await this.#agent(preset), signal: cancel.signal }
      const result = await callTool(this.#root, execution)
      return await this.#inMcpForm(givesValue ? result : { ...result, value: undefined })
    } finally {
      this.#calls.delete(callId)
    }
  }

  /** @param {{ call: string }} request */
  cancelTool({ call }) {
    this.#calls.get(`mcp_${call}`)?.cancel.abort()
  }

  /** @param {{ known: number | null }} request */
  async nextRevision({ known }) {
    if (known === this.#revision) await once(this.#changes, 'change')
    return this.#revision
  }

  cancelAll() {
    for (const { cancel } of this.#calls.values()) cancel.abort()
  }

  async close() {
    for (const stop of this.#stops) stop()
    this.cancelAll()
    await (await this.#handle?.catch(() => undefined))?.dispose()
  }

  /**
   * An agent of its own, so that no call enters a user's session. A failure to make one is not kept.
   * @param {string | null} preset
   */
  async #agent(preset) {
    this.#handle ??= createAgent(this.#root, { sessionId: `session-${randomUUID()}`, cwd: this.#cwd, preset }).catch(error => {
      this.#handle = undefined
      throw error
    })
    return (await this.#handle).agent
  }

  /**
   * Every other hook has decided by now. Only a question is answered here, and a denial stands.
   * @param {string} callId
   * @param {Decision | undefined} decision
   */
  #answerAsk(callId, decision) {
    const call = this.#calls.get(callId)
    if (!call || decision?.kind !== 'ask') return decision
    return call.approves ? { kind: 'allow' } : { kind: 'deny', reason: NOBODY_TO_ASK }
  }

  /** @param {ToolResult} result */
  async #inMcpForm({ isError, content = [], value, error }) {
    const blocks = await Promise.all(content.map(block => this.#block(block)))
    const isObject = typeof value === 'object' && value !== null && !Array.isArray(value)
    const result = {
      content: blocks.length === 0 && error ? [text(error.message)] : blocks,
      isError: isError === true,
      structuredContent: isObject ? value : undefined,
    }
    const fits = Buffer.byteLength(JSON.stringify(result)) <= MAX_RESULT_BYTES
    return fits ? result : { content: [text('the tool ran, and its result is over the limit of 6 MiB')], isError: true }
  }

  /** @param {any} block */
  async #block(block) {
    if (block.type !== 'image') return text(block.type === 'text' ? block.text : JSON.stringify(block))
    const { mimeType, bytes } = await readImage(this.#root, block)
    return { type: 'image', mimeType, data: Buffer.from(bytes).toString('base64') }
  }
}

/** @param {unknown} value */
function text(value) {
  return { type: 'text', text: String(value) }
}
