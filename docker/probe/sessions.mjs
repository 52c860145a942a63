// The sessions that dsh-test opens, by id.
import { randomUUID } from 'node:crypto'
import { createAgent, messageIds, projectionFailure, resumeAgent, saveSession } from '../../npm/lib/adapter/index.mjs'

/** @import { Handle, Model } from '../../npm/lib/adapter/agents.mjs' */
/** @import { Context } from '../../npm/lib/adapter/index.mjs' */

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
 * @param {string | null} preset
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
 * @param {Context} root
 * @param {{ session: string, model: Model | null, preset: string | null }} request
 */
export async function reopen(root, { session, model, preset }) {
  const handle = await resumeAgent(root, { sessionId: session, model, preset })
  await handle.dispose()
}

/**
 * Opens a stored session, to go on in it.
 * @param {Context} root
 * @param {{ session: string, model: Model | null, preset: string | null }} request
 */
export async function resume(root, { session, model, preset }) {
  open.set(session, await resumeAgent(root, { sessionId: session, model, preset }))
}

/**
 * @param {Context} root
 * @param {{ session: string, model: Model | null, preset: string | null }} request
 */
export async function history(root, request) {
  const agent = await agentFor(root, request)
  return { messageIds: messageIds(agent), projectionFailure: projectionFailure(root, agent) }
}

/** @param {Context} root */
export async function closeSessions(root) {
  const handles = [...open.values()]
  open.clear()
  for (const handle of handles) {
    await saveSession(root, handle.agent)
    await handle.dispose()
  }
}
