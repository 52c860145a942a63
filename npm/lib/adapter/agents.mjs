// Agents and their sessions, made the way the host's own front ends make them.
import { having } from './capability.mjs'
import { service } from './cordis.mjs'

/** @import { Context } from './index.mjs' */

/** @typedef {{ provider: string, model: string }} Model */
/** @typedef {{ agent: any, dispose: () => Promise<void> }} Handle */

/**
 * @param {Context} root
 * @returns {Model | null}
 */
export function defaultModel(root) {
  const models = root.get('agentDefaultModel')
  const selection = models && having('agents', 'agentDefaultModel', models, 'currentSelection').currentSelection()
  return selection ? { provider: selection.provider, model: selection.model } : null
}

/**
 * @param {Context} root
 * @param {{ sessionId: string, cwd: string | undefined, model?: Model | null, preset?: string | null }} wanted
 * @returns {Promise<Handle>}
 */
export async function createAgent(root, { sessionId, cwd, model, preset }) {
  const { meta, setup } = await composition(root, preset)
  const agentOptions = model ?? defaultModel(root) ?? {}
  return having('agents', 'agents', service(root, 'agents'), 'create').create({ sessionId, meta: { cwd, ...meta }, agentOptions, setup })
}

/**
 * Loads a stored session as a user who returns to it would.
 * @param {Context} root
 * @param {{ sessionId: string, model: Model | null, preset: string | null }} wanted
 * @returns {Promise<Handle>}
 */
export async function resumeAgent(root, { sessionId, model, preset }) {
  const { setup } = await composition(root, preset)
  return having('sessions', 'agents', service(root, 'agents'), 'resume').resume({ resumeSessionId: sessionId, agentOptions: model ?? {}, setup })
}

/**
 * @param {Context} root
 * @param {any} agent
 */
export async function saveSession(root, agent) {
  await having('sessions', 'sessions', service(root, 'sessions'), 'flush').flush(agent.session)
}

/**
 * @param {any} agent
 * @returns {string | undefined} The folder that its session was started in, if it has one.
 */
export function sessionFolder(agent) {
  return agent.session.header.cwd
}

/**
 * @param {Context} root
 * @returns {Promise<string[]>} Every preset but the default one.
 */
export async function otherPresets(root) {
  const presets = root.get('agentPresets')
  if (!presets) return []
  /** @type {{ id: string }[]} */
  const all = await having('agents', 'agentPresets', presets, 'list').list()
  return all.map(preset => preset.id).filter(id => id !== presets.defaultId)
}

/**
 * A profile with no presets, or with no default one, gives its agents the global tools.
 * @param {Context} root
 * @param {string | null | undefined} preset
 */
async function composition(root, preset) {
  const presets = root.get('agentPresets')
  if (!presets || (preset == null && presets.defaultId === undefined)) return { meta: {}, setup: () => {} }
  const { id } = await having('agents', 'agentPresets', presets, 'resolve', 'mount').resolve(preset ?? undefined)
  return {
    meta: { agentPreset: id },
    setup: async (/** @type {Context} */ agentCtx) => void (await presets.mount(agentCtx, id)),
  }
}
