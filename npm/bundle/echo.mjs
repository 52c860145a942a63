// The row behind the Echo tab. With no bindings it listens to nothing, and starts nothing.
import { listMcpRows, onToolResult, rootOf } from '../lib/adapter/index.mjs'
import { askBinary } from './call.mjs'
import { offer } from './panels.mjs'

/** @import { Context } from '../lib/adapter/index.mjs' */

export const name = 'dsh-test-echo'

/**
 * @param {Context} ctx
 * @param {object | null} [settings] The binary reads them.
 */
export function apply(ctx, settings) {
  if (!settings || Object.keys(settings).length === 0) return void ctx.effect(() => offer('echo', async () => ({ cassettes: [] })))
  const root = rootOf(ctx)
  /** @type {Promise<unknown>} One at a time, so that they keep their order. */
  let noting = Promise.resolve()
  /** @type {Map<string, string>} By session, why its last call could not be noted. */
  const failures = new Map()
  ctx.effect(() => () => noting)
  ctx.effect(() => onToolResult(root, (call, args) => {
    if (!call.tool.startsWith('mcp__')) return
    const request = { op: 'noteCall', settings, call: { ...call, at: Date.now() }, arguments: args ?? null }
    noting = noting.then(() => askBinary(request)).catch(error => failures.set(call.session, error.message))
  }))
  ctx.effect(() => offer('echo', async ({ session }) => {
    await noting
    const view = await askBinary({ op: 'echo', settings, session: String(session), servers: listMcpRows(root) })
    return { .../** @type {object} */ (view), unnoted: failures.get(String(session)) }
  }))
  ctx.effect(() => offer('saveSnapshot', ({ id, replaces }) => askBinary({ op: 'saveSnapshot', settings, id: String(id), replaces: replaces === true })))
}
