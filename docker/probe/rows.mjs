// The state of each row and fiber.
import { describeError } from './errors.mjs'

/** @import { Context } from '../../npm/lib/agent.mjs' */

const STATES = ['pending', 'loading', 'active', 'failed', 'disposed', 'unloading']
const MAX_LOGGED_ERRORS = 20
const PROBE_MODULE = '/probe/index.mjs'

/**
 * Waits for the loader, which also settles when rows have failed.
 * @param {Context} root
 */
export async function settle(root) {
  const loader = root.get('loader')
  if (typeof loader?.await !== 'function' || typeof loader.entries !== 'function' || !root.registry?.values) {
    throw new Error('the host has no loader that reports on its rows')
  }
  try {
    await loader.await()
  } catch {
    return { aborted: true, rows: [], failedChildren: [], loggedErrors: [] }
  }
  return describeTree(root)
}

/** @param {Context} root */
export async function describeTree(root) {
  const loader = root.get('loader')
  const fibers = allFibers(root)
  const entries = [...(loader?.entries() ?? [])]
  // A host that gives up rolls back every row, the probe's too, and may then settle without an error.
  const aborted = !entries.some(entry => String(entry.options.name).endsWith(PROBE_MODULE))
  const rows = Promise.all(entries.map(entry => describeRow(entry, fibers)))
  const failedChildren = Promise.all(
    fibers
      .filter(fiber => STATES[fiber.state] === 'failed' && fiber.entry?.fiber?.uid !== fiber.uid)
      .map(async fiber => ({ row: rowOf(fiber), name: String(fiber.name), error: await errorOf(fiber) })),
  )
  return { aborted, rows: await rows, failedChildren: await failedChildren, loggedErrors: loggedErrors(root) }
}

/**
 * The id of the row that started a fiber.
 * @param {any} fiber
 * @returns {string | null}
 */
export function rowOf(fiber) {
  for (let current = fiber; current?.runtime; current = current.parent.fiber) {
    if (current.entry) return String(current.entry.options.id)
  }
  return null
}

/**
 * @param {Context} root
 * @returns {any[]}
 */
export function allFibers(root) {
  return [...root.registry.values()].flatMap(runtime => [...runtime.fibers])
}

/**
 * Remembers the fibers, because the registry forgets each as its disposal starts.
 * @param {Context} root
 */
export function watchDisposal(root) {
  return allFibers(root).map(fiber => ({ fiber, row: rowOf(fiber) }))
}

/**
 * @param {ReturnType<typeof watchDisposal>} watched
 * @returns {string[]} The rows that are still unloading, less those that only wait for a row inside them.
 */
export function unfinishedDisposals(watched) {
  const unloading = watched.filter(({ fiber }) => STATES[fiber.state] === 'unloading')
  const parents = new Set(unloading.map(({ fiber }) => fiber.parent.fiber))
  return [...new Set(unloading.flatMap(({ fiber, row }) => (parents.has(fiber) || row === null ? [] : [row])))]
}

/**
 * @param {any} entry
 * @param {any[]} fibers
 */
async function describeRow(entry, fibers) {
  const row = { id: String(entry.options.id), name: String(entry.options.name) }
  try {
    if (entry.disabled) return { ...row, state: 'disabled' }
    const { fiber } = entry
    if (!fiber && entry._initTask) return { ...row, state: 'loading' }
    // Hosts that carry on after a failed import keep no error; importing again gives it.
    if (!fiber) return { ...row, state: 'unimported', error: await importError(entry) }
    const state = STATES[fiber.state] ?? 'failed'
    if (state === 'failed') return { ...row, state, error: await errorOf(fiber) }
    if (state === 'pending') {
      return { ...row, state, missing: Object.keys(fiber.inject).filter(service => fiber.ctx.get(service) === undefined) }
    }
    return { ...row, state, hooks: fibers.some(inner => inner.entry === entry && hasHooks(inner)) }
  } catch (error) {
    return { ...row, state: 'failed', error: describeError(error) }
  }
}

/**
 * Whether a fiber has registered anything with a service, such as a listener or a prompt section.
 * @param {any} fiber
 */
function hasHooks(fiber) {
  /** @type {(effect: any) => boolean} */
  const isHook = ({ label, children }) => (/\(.*\)$/.test(label) && label !== 'ctx.plugin()') || children.some(isHook)
  return fiber.getEffects?.().some(isHook) ?? false
}

/** @param {any} entry */
async function importError(entry) {
  try {
    await entry.parent.tree.import(entry.options.name)
    return 'its module exports no plugin: expected an `apply` function or a class'
  } catch (error) {
    return describeError(error)
  }
}

/** @param {any} fiber */
function errorOf(fiber) {
  return fiber.await().then(() => 'no error was recorded', describeError)
}

/**
 * Errors that rows gave the host's logger, which prints none of them.
 * @param {Context} root
 */
function loggedErrors(root) {
  /** @type {any[]} */
  const messages = root.logger?.buffer ?? []
  return messages
    .filter(message => message.type === 'error')
    .slice(-MAX_LOGGED_ERRORS)
    .map(message => ({ row: rowOf(message.fiber?.deref()), text: message.args.map(describeError).join(' ') }))
}
