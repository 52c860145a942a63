// The sessions that the driver opens, by id.
import { randomUUID } from 'node:crypto'
import { composition, createAgent, service } from '../../npm/lib/agent.mjs'

/** @import { Context, Handle, Model } from '../../npm/lib/agent.mjs' */

/** Not the working directory, which a plugin can change. */
export const workspace = process.env.DSH_TEST_WORKSPACE

/** @type {Map<string, Handle>} */
const open = new Map()

/**
 * The agent of a session, created on first use.
 * @param {Context} root
 * @param {{ session: string, model: Model | null, preset: string | null }} request
 */
export async function agentFor(root, { session, model, preset }) {
  const handle = open.get(session) ?? (await createAgent(root, { sessionId: session, cwd: workspace, model, preset }))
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
  const handle = await createAgent(root, { sessionId: `session-${randomUUID()}`, cwd: workspace, preset })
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
  const { setup } = await composition(root, preset)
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
