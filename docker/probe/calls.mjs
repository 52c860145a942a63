// Tool calls, commands and whole turns, each under a deadline.
import * as host from '../../npm/lib/adapter/index.mjs'
import { describeError } from '../../npm/lib/errors.mjs'
import { cut } from '../../npm/lib/text.mjs'
import { TIMED_OUT, within } from '../common/waiting.mjs'
import { agentFor } from './sessions.mjs'

/** @import { Model } from '../../npm/lib/adapter/agents.mjs' */
/** @import { Context } from '../../npm/lib/adapter/index.mjs' */
/** @import { ToolResult } from '../../npm/lib/adapter/tools.mjs' */
/** @import { TurnError } from '../../npm/lib/adapter/turns.mjs' */

/** @typedef {{ session: string, model: Model | null, preset: string | null, timeoutMs: number }} Scope */
/** @typedef {{ isError: boolean, text: string, value: unknown }} Result */
/** @typedef {{ timedOut: boolean, result: Result | null, askedApproval: boolean, denied?: boolean, turnError: TurnError | null }} Call */

const MAX_RESULT_CHARACTERS = 512 * 1024

/**
 * Calls a tool in an agent's scope, outside any turn.
 * @param {Context} root
 * @param {Scope & { tool: string, arguments: object, callId: string }} request
 */
export function callTool(root, request) {
  return bounded(root, request, async (agent, signal, call) => {
    const { callId, tool: name } = request
    call.result = toolResult(await host.callTool(root, { callId, name, arguments: request.arguments, agent, signal }))
  })
}

/**
 * @param {Context} root
 * @param {Scope & { line: string }} request
 */
export function runCommand(root, request) {
  return bounded(root, request, async (agent, signal, call) => {
    const { isError, text } = await host.runCommand(root, { agent, line: request.line, signal })
    call.result = { isError, text: cut(text, MAX_RESULT_CHARACTERS), value: null }
  })
}

/**
 * The scripted endpoint answers the prompt with the call `callId`.
 * @param {Context} root
 * @param {Scope & { prompt: string, callId: string, approve: boolean }} request
 */
export function takeTurn(root, request) {
  return bounded(root, request, async (agent, signal, call) => {
    call.turnError = await host.takeTurn(root, {
      agent,
      signal,
      prompt: request.prompt,
      callId: request.callId,
      onDecision: isDenied => (call.denied = isDenied),
      onApproval: () => {
        call.askedApproval = true
        return request.approve
      },
      onResult: result => (call.result = toolResult(result)),
    })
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
    .catch(error => {
      if (host.isOurFault(error)) throw error
      call.result = { isError: true, text: describeError(error), value: null }
    })
  if ((await within(scope.timeoutMs, done)) !== TIMED_OUT) return call
  const atDeadline = { ...call, timedOut: true }
  cancel.abort()
  return atDeadline
}

/**
 * @param {ToolResult} result
 * @returns {Result}
 */
function toolResult({ isError, content, value, error }) {
  const text = (content ?? []).map(block => (block.type === 'text' ? block.text : `[${block.type}]`)).join('\n') || (error?.message ?? '')
  const fits = (JSON.stringify(value) ?? '').length <= MAX_RESULT_CHARACTERS
  return { isError: isError === true, text: cut(text, MAX_RESULT_CHARACTERS), value: fits ? (value ?? null) : null }
}
