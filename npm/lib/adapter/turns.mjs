// One turn of an agent, followed through the host's events.
import { randomUUID } from 'node:crypto'
import { describeError } from '../errors.mjs'
import { saveSession } from './agents.mjs'
import { having, isOurFault } from './capability.mjs'
import { listen } from './cordis.mjs'
import { onToolDecision } from './tools.mjs'

/** @import { Context } from './index.mjs' */
/** @import { ToolResult } from './tools.mjs' */

/**
 * @typedef {object} TurnRequest
 * @property {any} agent
 * @property {string} prompt
 * @property {AbortSignal} signal
 * @property {(callId: string, isDenied: boolean) => void} onDecision
 * @property {() => boolean} onApproval Returns the user's answer.
 * @property {(callId: string, result: ToolResult) => void} onResult
 */

/** @typedef {{ code: string | null, message: string, wasStopped: boolean }} TurnError */

/**
 * Sends a user's message and waits for the turn to end.
 * @param {Context} root
 * @param {TurnRequest} request
 * @returns {Promise<TurnError | null>} Why it did not complete.
 */
export async function takeTurn(root, { agent, prompt, signal, onDecision, onApproval, onResult }) {
  having('turn', 'agent', agent, 'whenIdle', 'followup', 'cancel')
  /** @type {any} */
  let ending
  /** @type {unknown} */
  let failure
  const stops = [
    onToolDecision(root, (id, decision) => {
      onDecision(id, decision?.kind === 'deny')
      return decision
    }),
    listen(root, {
      'tools/result': (execution, result) => void onResult(execution.callId, result),
      'approval/request': async () => (onApproval() ? 'allowed-once' : 'rejected'),
      'session/event': (session, event) => {
        if (session.id === agent.session.id && event.type === 'turn/end') ending ??= event.data.reason
      },
      'agent/error': event => {
        if (event.agent?.id === agent.id) failure ??= event.error
      },
    }),
  ]
  signal.addEventListener('abort', () => agent.cancel({ kind: 'user' }))
  try {
    await agent.whenIdle()
    agent.followup({ id: randomUUID(), role: 'user', content: [{ type: 'text', text: prompt }], source: { kind: 'user' } })
    await agent.whenIdle()
    await saveSession(root, agent)
  } catch (error) {
    if (isOurFault(error)) throw error
    failure ??= error
  } finally {
    stops.forEach(stop => stop())
  }
  if (failure === undefined && ending?.kind === 'completed') return null
  const unexplained = ending === undefined ? 'the host never said that it had ended' : `it ended as ${JSON.stringify(ending)}`
  const message = failure === undefined ? (ending?.error?.message ?? unexplained) : describeError(failure)
  return { code: ending?.error?.code ?? null, message, wasStopped: failure === undefined && ending !== undefined && !ending.error }
}
