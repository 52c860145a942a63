// Tool calls, commands and whole turns, each under a deadline.
import * as host from '../../npm/lib/adapter/index.mjs'
import { describeError, isReworded } from '../../npm/lib/errors.mjs'
import { poll, TIMED_OUT, within } from '../common/waiting.mjs'
import { limited } from './limits.mjs'
import { agentFor } from './sessions.mjs'

/** @import { Model } from '../../npm/lib/adapter/agents.mjs' */
/** @import { Watched } from '../../npm/lib/adapter/handlers.mjs' */
/** @import { Context } from '../../npm/lib/adapter/index.mjs' */
/** @import { ToolResult } from '../../npm/lib/adapter/tools.mjs' */
/** @import { TurnError } from '../../npm/lib/adapter/turns.mjs' */

/** @typedef {{ session: string, model: Model | null, preset: string | null, timeoutMs: number, watched: string[] }} Scope */
/** @typedef {{ isError: boolean, text: string, value: unknown, isPartial?: boolean, code?: string }} Result */

/**
 * @typedef {object} Call
 * @property {boolean} timedOut
 * @property {Result | null} result
 * @property {boolean} askedApproval
 * @property {boolean} [denied]
 * @property {TurnError | null} turnError
 * @property {string} [thrown] By the watched tool or command, or by a hook, with its place.
 * @property {boolean} [isReworded] What it threw puts another error in the plugin's own words.
 * @property {boolean} [ignoresAbort] The watched one went on after it was cancelled.
 */

const ABORT_GRACE_MS = 1000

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
    call.result = { isError, ...limited(text) }
  })
}

/**
 * The scripted endpoint answers the prompt with the call `callId`.
 * @param {Context} root
 * @param {Scope & { prompt: string, callId: string, approve: boolean }} request
 */
export function takeTurn(root, request) {
  return bounded(root, request, async (agent, signal, call) => {
    call.turnError = await follow(root, { agent, signal, prompt: request.prompt }, [{ id: request.callId, approve: request.approve, call }], () => {})
  })
}

/**
 * A turn in which the scripted endpoint makes these calls, one after the other.
 * @param {Context} root
 * @param {Scope & { prompt: string, calls: { id: string, approve: boolean }[] }} request
 */
export async function converse(root, request) {
  const planned = request.calls.map(each => ({ ...each, call: blankCall() }))
  const turn = await bounded(root, request, async (agent, signal, whole, seen) => {
    whole.turnError = await follow(root, { agent, signal, prompt: request.prompt }, planned, call => {
      Object.assign(call, thrownFields(seen.thrown))
      delete seen.thrown
    })
  })
  return { turn, calls: planned.map(({ call }) => call) }
}

/**
 * Takes a turn, and fills in each call as it is decided and answered.
 * @param {Context} root
 * @param {{ agent: any, signal: AbortSignal, prompt: string }} turn
 * @param {{ id: string, approve: boolean, call: Call }[]} planned
 * @param {(call: Call) => void} onEnd
 */
function follow(root, turn, planned, onEnd) {
  return host.takeTurn(root, {
    ...turn,
    onDecision: (callId, isDenied) => planned.filter(({ id }) => id === callId).forEach(({ call }) => (call.denied = isDenied)),
    onApproval: () => {
      const current = planned.find(({ call }) => call.result === null) ?? planned.at(-1)
      if (current) current.call.askedApproval = true
      return current?.approve ?? false
    },
    onResult: (callId, result) => planned.filter(({ id }) => id === callId).forEach(({ call }) => onEnd(Object.assign(call, { result: toolResult(result) }))),
  })
}

/**
 * The call has no result if no compaction took place.
 * @param {Context} root
 * @param {Scope} request
 */
export function compact(root, request) {
  return bounded(root, request, async (agent, signal, call) => {
    const outcome = await host.compact(root, agent, signal)
    call.result = outcome && { isError: outcome.isError, ...limited(outcome.text) }
  })
}

/**
 * @param {Context} root
 * @param {Scope} scope
 * @param {(agent: any, signal: AbortSignal, call: Call, seen: Watched) => Promise<void>} work
 * @returns {Promise<Call>}
 */
async function bounded(root, scope, work) {
  const call = blankCall()
  const cancel = new AbortController()
  /** @type {ReturnType<typeof host.watchHandlers> | undefined} */
  let watch
  const done = agentFor(root, scope)
    .then(agent => {
      watch = host.watchHandlers(root, agent, scope.watched)
      return work(agent, cancel.signal, call, watch.seen)
    })
    .catch(error => {
      if (host.isOurFault(error)) throw error
      call.result = { isError: true, text: describeError(error), value: null }
    })
  const outcome = await within(scope.timeoutMs, done).finally(() => watch?.stop())
  if (outcome !== TIMED_OUT) return { ...call, ...thrownFields(watch?.seen.thrown) }
  const atDeadline = { ...call, timedOut: true }
  cancel.abort()
  return { ...atDeadline, ignoresAbort: await poll(ABORT_GRACE_MS, () => watch?.seen.isRunning ?? false, isRunning => !isRunning) }
}

/** @returns {Call} */
function blankCall() {
  return { timedOut: false, result: null, askedApproval: false, turnError: null }
}

/** @param {unknown} thrown */
function thrownFields(thrown) {
  return thrown === undefined ? {} : { thrown: describeError(thrown), isReworded: isReworded(thrown) }
}

/**
 * @param {ToolResult} result
 * @returns {Result}
 */
function toolResult({ isError, content, value, error }) {
  const text = (content ?? []).map(block => (block.type === 'text' ? block.text : `[${block.type}]`)).join('\n') || (error?.message ?? '')
  return { isError: isError === true, ...limited(text, value), ...(error?.info && { code: String(error.info.code) }) }
}
