// Watches the plugin's own functions during a call. The host keeps only the message of what they throw.
import { isFromPlugin } from '../errors.mjs'
import { listen, service } from './cordis.mjs'

/** @import { Context } from './index.mjs' */

/** @typedef {{ thrown?: unknown, isRunning: boolean }} Watched */

/** Each is given the rest of its chain as its last argument. */
const TOOL_HOOKS = ['tools/pre-execute', 'tools/execute', 'tools/post-execute']

/** @type {WeakSet<object>} */
const watchedRoutes = new WeakSet()

/**
 * A definition that is frozen, or that the host does not hand out, stays unwatched.
 * @param {Context} root
 * @param {any} agent
 * @param {string[]} names Of tools, and of commands after their slash.
 * @returns {{ seen: Watched, stop: () => void }}
 */
export function watchHandlers(root, agent, names) {
  /** @type {Watched} */
  const seen = { isRunning: false }
  const stops = [...new Set(names)].flatMap(name => {
    if (name.startsWith('/')) return [watchRun(service(root, 'commands').find?.(agent, name.slice(1)), 'handler', seen)]
    const tool = service(root, 'tools').get?.(name, agent)
    return [watchRun(tool, 'execute', seen), watchRender(tool?.output, seen)]
  })
  stops.push(watchHooks(root, seen))
  return { seen, stop: () => stops.toReversed().forEach(stop => stop()) }
}

/**
 * @param {any} owner
 * @param {string} key
 * @param {(run: () => unknown) => unknown} around
 * @returns {() => void} Puts the function back.
 */
function wrap(owner, key, around) {
  const original = owner?.[key]
  if (typeof original !== 'function') return () => {}
  Reflect.set(owner, key, (/** @type {unknown[]} */ ...parameters) => around(() => original.apply(owner, parameters)))
  return () => void Reflect.set(owner, key, original)
}

/**
 * @param {any} definition
 * @param {string} key
 * @param {Watched} seen
 */
function watchRun(definition, key, seen) {
  return wrap(definition, key, async run => {
    seen.isRunning = true
    try {
      return await run()
    } catch (error) {
      seen.thrown = error
      throw error
    } finally {
      seen.isRunning = false
    }
  })
}

/**
 * @param {any} output
 * @param {Watched} seen
 */
function watchRender(output, seen) {
  return wrap(output, 'render', run => {
    try {
      return run()
    } catch (error) {
      seen.thrown = error
      throw error
    }
  })
}

/**
 * @param {Context} root
 * @param {Watched} seen
 */
function watchHooks(root, seen) {
  const around = async (/** @type {any[]} */ ...parameters) => {
    try {
      return await parameters.findLast(parameter => typeof parameter === 'function')?.()
    } catch (error) {
      if (isFromPlugin(error)) seen.thrown ??= error
      throw error
    }
  }
  return listen(root, Object.fromEntries(TOOL_HOOKS.map(event => [event, around])))
}

/**
 * Hears what the plugin's routes throw, which the host answers with a bare status. A route that is watched stays so.
 * @param {Context} root
 * @param {(error: unknown) => void} listener
 */
export function watchRoutes(root, listener) {
  const server = root.get('webServer')
  const routes = [server?.exact, server?.prefixes, root.get('connection')?.fetchRoutes].flatMap(table => [...(table?.values?.() ?? [])])
  for (const route of routes.filter(each => typeof each === 'object' && !watchedRoutes.has(each))) {
    watchedRoutes.add(route)
    wrap(route, 'handler' in route ? 'handler' : 'fetch', async run => {
      try {
        return await run()
      } catch (error) {
        if (isFromPlugin(error)) listener(error)
        throw error
      }
    })
  }
}
