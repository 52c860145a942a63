// Agents and their sessions, made the way the host's own front ends make them.
import { randomUUID } from 'node:crypto'

/** @import { Context } from './index.mjs' */

/** @typedef {{ provider: string, model: string }} Model */
/** @typedef {{ agent: any, dispose: () => Promise<void> }} Handle */

/** Not the working directory, which a plugin can change. */
export const workspace = process.env.DSH_TEST_WORKSPACE

/** @type {Map<string, Handle>} */
const open = new Map()

/**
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
 * @param {Context} root
 * @returns {Model | null}
 */
export function defaultModel(root) {
  const selection = root.get('agentDefaultModel')?.currentSelection()
  return selection ? { provider: selection.provider, model: selection.model } : null
}

/**
 * The agent of a session, created on first use.
 * @param {Context} root
 * @param {{ session: string, model: Model | null, preset: string | null }} request
 */
export async function agentFor(root, { session, model, preset }) {
  const handle = open.get(session) ?? (await create(root, session, model, preset ?? undefined))
  open.set(session, handle)
  return handle.agent
}

/**
 * Lends an agent that lasts for one look.
 * @template T
 * @param {Context} root
 * @param {string | undefined} preset
 * @param {(agent: any) => Promise<T>} look
 */
export async function withAgent(root, preset, look) {
  const handle = await create(root, `session-${randomUUID()}`, null, preset)
  try {
    return await look(handle.agent)
  } finally {
    await handle.dispose()
  }
}

/**
 * Loads a stored session as a user who returns to it would.
 * @param {Context} root
 * @param {{ session: string, model: Model | null, preset: string | null }} request
 */
export async function reopen(root, { session, model, preset }) {
  const { setup } = await composition(root, preset ?? undefined)
  const handle = await service(root, 'agents').resume({ resumeSessionId: session, agentOptions: model ?? {}, setup })
  await handle.dispose()
}

/** @param {Context} root */
export async function closeSessions(root) {
  const handles = [...open.values()]
  open.clear()
  for (const handle of handles) {
    await root.get('sessions')?.flush(handle.agent.session)
    await handle.dispose()
  }
}

/**
 * @param {Context} root
 * @param {string} sessionId
 * @param {Model | null} model
 * @param {string | undefined} preset
 * @returns {Promise<Handle>}
 */
async function create(root, sessionId, model, preset) {
  const { meta, setup } = await composition(root, preset)
  const agentOptions = model ?? defaultModel(root) ?? {}
  return service(root, 'agents').create({ sessionId, meta: { cwd: workspace, ...meta }, agentOptions, setup })
}

/**
 * @param {Context} root
 * @param {string | undefined} preset
 */
async function composition(root, preset) {
  const presets = root.get('agentPresets')
  if (!presets) return { meta: {}, setup: () => {} }
  const { id } = await presets.resolve(preset)
  return {
    meta: { agentPreset: id },
    setup: async (/** @type {Context} */ agentCtx) => void (await presets.mount(agentCtx, id)),
  }
}
