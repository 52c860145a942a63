// Agents, made the way the host's own front ends make them. The bundle and the sandbox's probe share this.

/** The host's objects have no published types that hold across its versions. @typedef {any} Context */
/** @typedef {{ provider: string, model: string }} Model */
/** @typedef {{ agent: any, dispose: () => Promise<void> }} Handle */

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
 * @param {Context} root
 * @param {{ sessionId: string, cwd: string | undefined, model?: Model | null, preset?: string | null }} wanted
 * @returns {Promise<Handle>}
 */
export async function createAgent(root, { sessionId, cwd, model, preset }) {
  const { meta, setup } = await composition(root, preset)
  const agentOptions = model ?? defaultModel(root) ?? {}
  return service(root, 'agents').create({ sessionId, meta: { cwd, ...meta }, agentOptions, setup })
}

/**
 * @param {Context} root
 * @param {string | null | undefined} preset
 */
export async function composition(root, preset) {
  const presets = root.get('agentPresets')
  if (!presets) return { meta: {}, setup: () => {} }
  const { id } = await presets.resolve(preset ?? undefined)
  return {
    meta: { agentPreset: id },
    setup: async (/** @type {Context} */ agentCtx) => void (await presets.mount(agentCtx, id)),
  }
}
