// Watches the plugin's own function behind a tool or a command. The host keeps only the message of what it throws.
import { service } from './cordis.mjs'

/** @import { Context } from './index.mjs' */

/** @typedef {{ thrown?: unknown, isRunning: boolean }} Watched */

/**
 * A definition that is frozen, or that the host does not hand out, stays unwatched.
 * @param {Context} root
 * @param {any} agent
 * @param {string} name A tool's, or a command's after its slash.
 * @returns {{ seen: Watched, stop: () => void }}
 */
export function watchHandler(root, agent, name) {
  const isCommand = name.startsWith('/')
  const definition = isCommand ? service(root, 'commands').find?.(agent, name.slice(1)) : service(root, 'tools').get?.(name, agent)
  const key = isCommand ? 'handler' : 'execute'
  const handler = definition?.[key]
  /** @type {Watched} */
  const seen = { isRunning: false }
  if (typeof handler !== 'function') return { seen, stop() {} }
  Reflect.set(definition, key, async (/** @type {unknown[]} */ ...parameters) => {
    seen.isRunning = true
    try {
      return await handler.apply(definition, parameters)
    } catch (error) {
      seen.thrown = error
      throw error
    } finally {
      seen.isRunning = false
    }
  })
  return { seen, stop: () => void Reflect.set(definition, key, handler) }
}
