// The one route of the bundle's panels. Each row offers its own operations, so the page can tell a row that is off.
import { registerPageRoute } from '../lib/adapter/index.mjs'

/** @import { Context } from '../lib/adapter/index.mjs' */

/** @typedef {(request: Record<string, unknown>) => Promise<unknown>} Operation */

/** @type {Map<string, Operation>} */
const operations = new Map()

/**
 * @param {string} op
 * @param {Operation} operation
 * @returns {() => void} Withdraws it.
 */
export function offer(op, operation) {
  operations.set(op, operation)
  return () => void (operations.get(op) === operation && operations.delete(op))
}

/** @param {Context} ctx */
export function servePanels(ctx) {
  ctx.effect(() => registerPageRoute(ctx, '/api/dsh-test', async body => JSON.stringify(await answer(body))))
}

/** @param {string} body */
async function answer(body) {
  try {
    const request = JSON.parse(body)
    const operation = operations.get(request.op)
    return operation ? { value: await operation(request) } : { isOff: true }
  } catch (error) {
    return { error: /** @type {Error} */ (error).message }
  }
}
