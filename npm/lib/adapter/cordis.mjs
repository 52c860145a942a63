// The root context, its services and its events.
import { having, MissingCapability } from './capability.mjs'

/** @import { Context } from './index.mjs' */

/**
 * The symbol comes first, because hosts that have it throw when `root` is read.
 * @param {Context} ctx
 * @returns {Context}
 */
export function rootOf(ctx) {
  try {
    return having('root', 'root', ctx[Symbol.for('cordis.root')] ?? ctx.root, 'get', 'on', 'emit')
  } catch (error) {
    throw new MissingCapability('root', `a plugin's context does not lead to the root: ${/** @type {Error} */ (error).message}`)
  }
}

/**
 * A plugin's patch can take a service away, so its absence is a plain error.
 * @param {Context} root
 * @param {string} name
 * @returns {any}
 */
export function service(root, name) {
  const found = root.get(name)
  if (found === undefined) throw new Error(`the host has no \`${name}\` service`)
  return found
}

/**
 * Hears the events of every agent, before any other listener does.
 * @param {Context} root
 * @param {Record<string, (...parameters: any[]) => unknown>} listeners
 * @returns {() => void} Stops listening.
 */
export function listen(root, listeners) {
  const stops = Object.entries(listeners).map(([event, listener]) => root.on(event, listener, { global: true, prepend: true }))
  return () => stops.forEach(stop => stop())
}
