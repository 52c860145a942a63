// The DSH bundle. It asks for approval and carries calls to the binary, which holds every other guard.
import { readFileSync } from 'node:fs'
import { callBinary } from './call.mjs'
import { hostVersion } from './host.mjs'

/** @import { Answer } from './call.mjs' */

/** The host's objects have no published types that hold across its versions. @typedef {any} Context */
/** @typedef {{ name: string, arguments: any, signal: AbortSignal, agent?: { session: { header: { cwd?: string } } } }} Execution */
/** @typedef {{ kind: 'allow' | 'deny' | 'ask', reason?: string }} Decision */

export const name = 'dsh-test'
export const inject = ['tools']

/** @param {string} file */
const read = file => readFileSync(new URL(file, import.meta.url), 'utf8').replaceAll('\r\n', '\n')

/** @type {{ name: string, description: string, inputSchema: object, outputSchema: object }} */
const tool = JSON.parse(read('tool.json'))

/** @param {Context} ctx */
export function apply(ctx) {
  const host = hostVersion()
  // First in line, so that no other listener can allow a call unasked.
  ctx.on('tools/pre-execute', askFirst, { prepend: true })
  ctx.tools.register({
    name: tool.name,
    description: host ? `${tool.description} The default host is ${host}.` : tool.description,
    parameters: tool.inputSchema,
    output: { schema: tool.outputSchema, render },
    execute: executor(ctx, host),
  })
  ctx.inject(['skills'], (/** @type {Context} */ scope) => void scope.skills.register(skill()))
}

/**
 * @param {Execution} execution
 * @param {() => Promise<Decision>} next
 * @returns {Promise<Decision>}
 */
async function askFirst(execution, next) {
  const decision = await next()
  if (execution.name !== tool.name || !execution.agent || decision.kind === 'deny') return decision
  const { confirm, ...details } = execution.arguments ?? {}
  // The binary refuses such a call, so there is nothing to ask.
  if (confirm !== true) return decision
  const reason = `Run a plugin's code and install scripts in Docker, and write reports to ${workspaceOf(execution)}.`
  return { kind: 'ask', reason: Object.keys(details).length > 0 ? `${reason} Arguments: ${JSON.stringify(details)}` : reason }
}

/**
 * Unloading the bundle cancels its calls, and waits for their containers to go.
 * @param {Context} ctx
 * @param {string | undefined} host
 * @returns {(args: unknown, execution: Execution) => Promise<Answer>}
 */
function executor(ctx, host) {
  const unloading = new AbortController()
  /** @type {Set<Promise<Answer>>} */
  const running = new Set()
  ctx.effect(() => async () => {
    unloading.abort()
    await Promise.allSettled(running)
  })
  return (args, execution) => {
    const signal = AbortSignal.any([execution.signal, unloading.signal])
    const call = callBinary(args, { workspace: workspaceOf(execution), host, signal })
    running.add(call)
    return call.finally(() => running.delete(call))
  }
}

/** @param {Execution} execution */
function workspaceOf({ agent }) {
  return agent?.session.header.cwd ?? process.cwd()
}

/**
 * @param {unknown} _arguments
 * @param {Answer} answer
 */
function render(_arguments, { summary, diagnostics }) {
  return [{ type: 'text', text: [summary, diagnostics].filter(Boolean).join('\n\n') }]
}

function skill() {
  const [, head = '', ...body] = read('SKILL.md').split(/^---\n/m)
  const field = (/** @type {string} */ key) => head.match(new RegExp(`^${key}: (.*)$`, 'm'))?.[1]
  return { name: field('name'), description: field('description'), source: 'runtime', content: body.join('---\n').trim() }
}
