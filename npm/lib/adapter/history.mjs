// A session's history, read the way the web UI and compaction read it.
import { describeError } from '../errors.mjs'
import { having, isOurFault } from './capability.mjs'
import { listCommands, runCommand } from './commands.mjs'

/** @import { Context } from './index.mjs' */

/**
 * @param {any} agent
 * @returns {readonly any[]}
 */
function eventsOf(agent) {
  const { session } = agent
  return Array.isArray(session.events) ? session.events : having('history', 'session', session, 'snapshotEvents').snapshotEvents()
}

/**
 * @param {any} agent
 * @returns {string[]} Of the messages that the UI shows as input. One that replaces another is not among them.
 */
export function messageIds(agent) {
  return eventsOf(agent).filter(event => event.type === 'user/message' && event.surfaceOp === 'append').map(event => String(event.data.id))
}

/**
 * The UI is given these views of a session with its history, and one that throws keeps it from opening.
 * @param {Context} root
 * @param {any} agent
 * @returns {string | null} The error.
 */
export function projectionFailure(root, agent) {
  const projections = root.get('sessionProjections')
  try {
    if (projections) having('history', 'sessionProjections', projections, 'snapshot').snapshot(agent.session)
    return null
  } catch (error) {
    if (isOurFault(error)) throw error
    return describeError(error)
  }
}

/**
 * @param {Context} root
 * @param {any} agent
 * @param {AbortSignal} signal
 * @returns {Promise<{ isError: boolean, text: string } | null>} Null if no compaction took place.
 */
export async function compact(root, agent, signal) {
  if (!listCommands(root, agent).includes('compact')) return null
  const { text } = await runCommand(root, { agent, line: '/compact', signal })
  const ending = eventsOf(agent).findLast(event => event.type === 'compaction/end')?.data
  // The command's own text is the same for every cause.
  return ending ? { isError: ending.error !== undefined, text: String(ending.error ?? text) } : null
}
