// The loader's rows, and the fibers and services inside them.
import { describeError } from '../errors.mjs'
import { having, isOurFault, MissingCapability } from './capability.mjs'
import { service } from './cordis.mjs'

/** @import { Context } from './index.mjs' */

/**
 * @typedef {object} Look
 * @property {string} ownRow The id of the row that is looking.
 * @property {string[]} without Capabilities to leave unused.
 */

const STATES = ['pending', 'loading', 'active', 'failed', 'disposed', 'unloading']
const MAX_LOGGED_ERRORS = 20
const ABORTED = { aborted: true, rows: [], failedChildren: [], loggedErrors: [] }

/**
 * Waits for the loader, which also settles when rows have failed.
 * @param {Context} root
 * @param {Look} look
 */
export async function settle(root, look) {
  const loader = having('rows', 'loader', root.get('loader'), 'await', 'entries')
  if (!hasRow([...loader.entries()], look.ownRow)) throw new MissingCapability('rows', 'the loader does not list a row that is running')
  try {
    await loader.await()
  } catch {
    return ABORTED
  }
  return describeTree(root, look)
}

/**
 * @param {Context} root
 * @param {Look} look
 */
export async function describeTree(root, { ownRow, without }) {
  const entries = [...(root.get('loader')?.entries() ?? [])]
  // A host that gives up rolls back every row, ours too, and may then settle without an error.
  if (!hasRow(entries, ownRow)) return ABORTED
  const fibers = without.includes('fibers') ? [] : allFibers(root)
  const failed = fibers.filter(fiber => stateOf(fiber) === 'failed' && fiber.entry?.fiber?.uid !== fiber.uid)
  const [rows, failedChildren] = await Promise.all([
    Promise.all(entries.map(entry => describeRow(entry, fibers))),
    Promise.all(failed.map(async fiber => ({ row: rowOf(fiber), name: String(fiber.name), error: await errorOf(fiber) }))),
  ])
  return { aborted: false, rows, failedChildren, loggedErrors: without.includes('logs') ? [] : loggedErrors(root) }
}

/**
 * @param {Context} root
 * @returns {{ name: string, row: string | null }[]}
 */
export function listServices(root) {
  const store = root.reflect?.store
  if (!store) throw new MissingCapability('service-list', 'the host has no `reflect.store`')
  const provided = Object.getOwnPropertySymbols(store).map(key => store[key])
  return provided.map(({ name, fiber, ctx }) => ({ name: String(name), row: rowOf(fiber ?? ctx.fiber) }))
}

/**
 * @param {Context} root
 * @returns {{ serverName: unknown, args: unknown, url: unknown }[]} How each running row of DSH's MCP client reaches its server.
 */
export function listMcpRows(root) {
  const entries = [...having('rows', 'loader', root.get('loader'), 'entries').entries()]
  const configs = entries.filter(entry => !entry.disabled).map(entry => entry.fiber?.config ?? entry.options.config)
  return configs.filter(config => config?.serverName).map(({ serverName, args, url }) => ({ serverName, args, url }))
}

/**
 * Remembers the fibers, because the registry forgets each as its disposal starts.
 * @param {Context} root
 * @returns {() => string[]} Gives the rows that are still unloading, less those that only wait for another fiber.
 */
export function watchDisposal(root) {
  const watched = allFibers(root).map(fiber => ({ fiber, row: rowOf(fiber) }))
  return () => {
    const unloading = watched.filter(({ fiber }) => stateOf(fiber) === 'unloading')
    const parents = new Set(unloading.map(({ fiber }) => fiber.parent.fiber))
    const stuck = unloading.filter(({ fiber }) => !parents.has(fiber) && !waitsForDependents(fiber))
    return [...new Set(stuck.flatMap(({ row }) => row ?? []))]
  }
}

/**
 * Uses `entry.update`, because `loader.update` would rewrite the profile's files.
 * @param {Context} root
 * @param {string[]} rows
 * @param {boolean} disabled
 */
export async function setRowsDisabled(root, rows, disabled) {
  const loader = service(root, 'loader')
  const entries = [...loader.entries()].filter(entry => rows.includes(entry.options.id))
  const fibers = allFibers(root)
  await Promise.all(entries.map(entry => having('toggle', 'entry', entry, 'update').update({ disabled: disabled || null })))
  // Some loaders start a disposal without waiting for it.
  await Promise.allSettled(fibers.map(fiber => fiber.inertia))
  await loader.await()
}

/**
 * @param {any[]} entries
 * @param {string} id
 */
function hasRow(entries, id) {
  return entries.some(entry => entry.options.id === id)
}

/** @param {any} fiber */
function stateOf(fiber) {
  const state = STATES[fiber.state]
  if (!state) throw new MissingCapability('rows', `a fiber has the unknown state ${JSON.stringify(fiber.state)}`)
  return state
}

/**
 * The id of the row that started a fiber.
 * @param {any} fiber
 * @returns {string | null}
 */
function rowOf(fiber) {
  for (let current = fiber; current?.runtime; current = current.parent.fiber) {
    if (current.entry) return String(current.entry.options.id)
  }
  return null
}

/**
 * @param {Context} root
 * @returns {any[]}
 */
function allFibers(root) {
  return [...having('fibers', 'registry', root.registry, 'values').values()].flatMap(runtime => [...runtime.fibers])
}

/**
 * On hosts that list a fiber's `provisions`, a service unloads only after all that use it.
 * @param {any} fiber
 */
function waitsForDependents(fiber) {
  return [...(fiber.provisions ?? [])].some(provided => provided.dependents.size > 0)
}

/**
 * @param {any} entry
 * @param {any[]} fibers
 */
async function describeRow(entry, fibers) {
  const row = { id: String(entry.options.id), name: String(entry.options.name) }
  try {
    // This evaluates an expression from a patch, which can throw.
    if (entry.disabled) return { ...row, state: 'disabled' }
  } catch (error) {
    return { ...row, state: 'failed', error: describeError(error) }
  }
  const { fiber } = entry
  if (!fiber && entry._initTask) return { ...row, state: 'loading' }
  if (!fiber) return { ...row, state: 'unimported', error: await importError(entry) }
  const state = stateOf(fiber)
  if (state === 'failed') return { ...row, state, error: await errorOf(fiber) }
  if (state === 'pending') return { ...row, state, missing: Object.keys(fiber.inject).filter(name => fiber.ctx.get(name) === undefined) }
  return { ...row, state, hooks: fibers.some(inner => inner.entry === entry && hasHooks(inner)) }
}

/**
 * Whether a fiber has registered anything with a service, such as a listener or a prompt section.
 * @param {any} fiber
 */
function hasHooks(fiber) {
  /** @type {(effect: any) => boolean} */
  const isHook = ({ label, children }) => (/\(.*\)$/.test(label) && label !== 'ctx.plugin()') || children.some(isHook)
  return having('fibers', 'fiber', fiber, 'getEffects').getEffects().some(isHook)
}

/**
 * Hosts that carry on after a failed import keep no error. Importing again gives it.
 * @param {any} entry
 */
async function importError(entry) {
  try {
    await entry.parent.tree.import(entry.options.name)
    return 'its module exports no plugin: expected an `apply` function or a class'
  } catch (error) {
    if (isOurFault(error)) throw error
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
  const messages = having('logs', 'logger.buffer', root.logger?.buffer, 'filter')
  return messages
    .filter(message => message.type === 'error')
    .slice(-MAX_LOGGED_ERRORS)
    .map(message => ({ row: rowOf(message.fiber?.deref()), text: message.args.map(describeError).join(' ') }))
}
