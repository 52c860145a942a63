// Tool calls, commands and whole turns.
import { randomUUID } from 'node:crypto'
import { service } from '../../npm/lib/agent.mjs'
import { TIMED_OUT, within } from '../common/waiting.mjs'
import { describeError } from './errors.mjs'
import { agentFor } from './sessions.mjs'

/** @import { Context, Model } from '../../npm/lib/agent.mjs' */

/** @typedef {{ session: string, model: Model | null, preset: string | null, timeoutMs: number }} Scope */
/** @typedef {{ isError: boolean, text: string, value: unknown }} Result */
/** @typedef {{ timedOut: boolean, result: Result | null, askedApproval: boolean, denied?: boolean, turnError: TurnError | null }} Call */
/** @typedef {{ code: string | null, message: string }} TurnError */

const MAX_RESULT_CHARACTERS = 512 * 1024

/**
 * Calls a tool in an agent's scope, outside any turn.
 * @param {Context} root
 * @param {Scope & { tool: string, arguments: object, callId: string }} request
 */
export function callTool(root, request) {
  return bounded(root, request, async (agent, signal, call) => {
    const { callId, tool: name } = request
    call.result = toolResult(await service(root, 'tools').execute({ callId, name, arguments: request.arguments, agent, signal }))
  })
}

/**
 * @param {Context} root
 * @param {Scope & { line: string }} request
 */
export function runCommand(root, request) {
  return bounded(root, request, async (agent, signal, call) => {
    const commands = service(root, 'commands')
    // Older hosts take no attachments.
    const rest = commands.execute.length === 3 ? [signal] : [[], signal]
    const outcome = await commands.execute(agent, request.line, ...rest)
    if (outcome === undefined) throw new Error('there is no such command')
    const { kind, text = '' } = outcome.result
    call.result = { isError: kind !== 'success', text: String(text).slice(0, MAX_RESULT_CHARACTERS), value: null }
  })
}

/**
 * Sends a user's message and waits for the turn to end. The scripted endpoint answers with the call `callId`.
 * @param {Context} root
 * @param {Scope & { prompt: string, callId: string, approve: boolean }} request
 */
export function takeTurn(root, request) {
  return bounded(root, request, async (agent, signal, call) => {
    /** @type {any} */
    let ending
    /** @type {unknown} */
    let failure
    /** @type {Record<string, (...parameters: any[]) => unknown>} */
    const listeners = {
      'tools/pre-execute': async (execution, next) => {
        const decision = await next()
        if (execution.callId === request.callId) call.denied = decision?.kind === 'deny'
        return decision
      },
      'tools/result': (execution, result) => {
        if (execution.callId === request.callId) call.result = toolResult(result)
      },
      'approval/request': async () => {
        call.askedApproval = true
        return request.approve ? 'allowed-once' : 'rejected'
      },
      'session/event': (session, event) => {
        if (session.id === request.session && event.type === 'turn/end') ending ??= event.data.reason
      },
      'agent/error': event => {
        if (event.agent?.id === agent.id) failure ??= event.error
      },
    }
    const stops = Object.entries(listeners).map(([event, listener]) => root.on(event, listener, { global: true, prepend: true }))
    signal.addEventListener('abort', () => agent.cancel({ kind: 'user' }))
    try {
      await agent.whenIdle()
      const content = [{ type: 'text', text: request.prompt }]
      agent.followup({ id: randomUUID(), role: 'user', content, source: { kind: 'user' } })
      await agent.whenIdle()
      await service(root, 'sessions').flush(agent.session)
    } catch (error) {
      failure ??= error
    } finally {
      for (const stop of stops) stop()
    }
    if (failure !== undefined || ending?.kind !== 'completed') {
      const message = failure === undefined ? (ending?.error?.message ?? `it ended as ${JSON.stringify(ending)}`) : describeError(failure)
      call.turnError = { code: ending?.error?.code ?? null, message }
    }
  })
}

/**
 * @param {Context} root
 * @param {Scope} scope
 * @param {(agent: any, signal: AbortSignal, call: Call) => Promise<void>} work
 * @returns {Promise<Call>}
 */
async function bounded(root, scope, work) {
  /** @type {Call} */
  const call = { timedOut: false, result: null, askedApproval: false, turnError: null }
  const cancel = new AbortController()
  const done = agentFor(root, scope)
    .then(agent => work(agent, cancel.signal, call))
    .catch(error => void (call.result = { isError: true, text: describeError(error), value: null }))
  if ((await within(scope.timeoutMs, done)) !== TIMED_OUT) return call
  const atDeadline = { ...call, timedOut: true }
  cancel.abort()
  return atDeadline
}

/**
 * @param {any} result
 * @returns {Result}
 */
function toolResult({ isError, content, value, error }) {
  /** @type {any[]} */
  const blocks = content ?? []
  const text = blocks.map(block => (block.type === 'text' ? block.text : `[${block.type}]`)).join('\n') || (error?.message ?? '')
  const fits = (JSON.stringify(value) ?? '').length <= MAX_RESULT_CHARACTERS
  return { isError: isError === true, text: text.slice(0, MAX_RESULT_CHARACTERS), value: fits ? (value ?? null) : null }
}
